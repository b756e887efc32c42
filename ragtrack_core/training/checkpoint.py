"""A training run's state as one safetensors file, so that resuming runs no code and a kill leaves no half file."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import save_file

from ragtrack_core.errors import InputError
from ragtrack_core.files import replacing
from ragtrack_core.model.network import Network
from ragtrack_core.model.pretrained import Tensors, read_safetensors
from ragtrack_core.model.weights import stored_tensors
from ragtrack_core.training.recipe import Recipe

FORMAT, VERSION = "ragtrack-training", "1"
_FREE_TO_CHANGE = ("checkpoint_every", "validate_every", "accumulate")


def save(
    path: Path,
    step: int,
    seconds: float,
    recipe: Recipe,
    network: Network,
    average: Tensors,
    optimizer: torch.optim.Optimizer,
) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in stored_tensors(network).items()}
    tensors |= {f"average/{name}": tensor for name, tensor in average.items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": tensor for name, tensor in state.items()}
    metadata = {
        "format": FORMAT,
        "version": VERSION,
        "step": str(step),
        "seconds": str(seconds),
        "recipe": json.dumps(asdict(recipe)),
    }
    with replacing(path) as draft:
        save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, draft, metadata)


def restore(
    path: Path, recipe: Recipe, network: Network, average: Tensors, optimizer: torch.optim.Optimizer
) -> tuple[int, float]:
    """Returns the number of steps done, and the seconds that they took."""
    if not path.is_file():
        return 0, 0.0
    tensors, metadata = read_safetensors(path)
    if (metadata.get("format"), metadata.get("version")) != (FORMAT, VERSION):
        raise InputError(f"{path} is not a version {VERSION} training checkpoint")
    earlier = json.loads(metadata["recipe"])
    if changed := [
        k for k, value in asdict(recipe).items() if earlier.get(k, value) != value and k not in _FREE_TO_CHANGE
    ]:
        raise InputError(f"{path} was trained with another {' and '.join(changed)}; choose another --output folder")
    state: dict[int, Tensors] = {}
    live = {"network": stored_tensors(network), "average": average}
    for key, tensor in tensors.items():
        part, name = key.split("/", 1)
        if part == "optimizer":
            index, name = name.split("/")
            state.setdefault(int(index), {})[name] = tensor.clone()
        else:
            live[part][name].copy_(tensor)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return int(metadata["step"]), float(metadata.get("seconds", 0))
