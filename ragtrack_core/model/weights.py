"""Loading and saving a network: our versioned safetensors, or the authors' checkpoint."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from ragtrack_core.errors import WeightsError
from ragtrack_core.files import cache_folder, replacing
from ragtrack_core.model import authors
from ragtrack_core.model.config import ModelConfig
from ragtrack_core.model.layers import LoraLinear, Unfilled
from ragtrack_core.model.network import Network
from ragtrack_core.model.pretrained import Tensors, frozen_tensors, read_safetensors
from ragtrack_core.model.torch_file import read_state_dict

FORMAT, VERSION = "ragtrack-weights", "1"


def named_file(name: str) -> Path:
    return Path(__file__).with_name("small.safetensors") if name == "small" else cache_folder() / "base.safetensors"


def locate(model: str | Path) -> Path:
    path = named_file(str(model)) if model in ("small", "base") else Path(model).expanduser()
    if path.is_file():
        return path
    if model == "base":
        raise WeightsError(
            f"{path} does not exist: `base` needs the authors' checkpoint, linked from github.com/IdolLab/RAGTrack. "
            "Pass its path as the model, or install it with `ragtrack convert CHECKPOINT`."
        )
    raise WeightsError(f"{path} is not a file; the model is `small`, `base` or the path of a weights file")


def read_tensors(path: Path) -> tuple[ModelConfig, Tensors]:
    with path.open("rb") as file:
        is_torch_file = file.read(4) == b"PK\x03\x04"
    if is_torch_file:
        try:
            return authors.convert(read_state_dict(path))
        except (RuntimeError, IndexError) as error:
            raise WeightsError(f"{path} has the authors' names but other shapes ({error})") from error
    tensors, metadata = read_safetensors(path)
    if metadata.get("format") != FORMAT:
        raise WeightsError(f"{path} is a safetensors file, but not of ragtrack weights")
    if metadata.get("version") != VERSION:
        raise WeightsError(f"{path} has format version {metadata.get('version')}; this release reads {VERSION}")
    try:
        fields = json.loads(metadata["config"])
        fields.update({name: tuple(fields[name]) for name in ("fusion_layers", "head_widths")})
        return ModelConfig(**fields), tensors
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise WeightsError(f"{path} has a damaged configuration ({error})") from error


def load_network(model: str | Path, ablation: dict[str, Any] | None = None) -> Network:
    """The network in float32 on the CPU, with every tensor from a file: nothing is left at a random value."""
    path = locate(model)
    config, tensors = read_tensors(path)
    if broken := [name for name, tensor in tensors.items() if not tensor.float().sum().isfinite()]:
        raise WeightsError(f"{path} holds NaN or infinity in {broken[0]}")
    with torch.device("meta"), Unfilled():
        network = Network(config.ablated(ablation or {}))
    tensors |= frozen_tensors(config)
    state = {}
    for name, expected in network.state_dict().items():
        if name.endswith("num_batches_tracked"):
            state[name] = torch.tensor(0)
        elif name not in tensors:
            raise WeightsError(f"{path} is not a whole RAGTrack `{config.name}` network: it lacks {name}")
        elif tensors[name].shape != expected.shape:
            raise WeightsError(f"{path}: {name} is {list(tensors[name].shape)}, not {list(expected.shape)}")
        else:
            state[name] = tensors[name].float()
    network.load_state_dict(state, assign=True)
    return network.eval()


def stored_tensors(network: Network) -> Tensors:
    """The network's tensors, less those that the hub supplies."""
    frozen = tuple(f"{name}.weight" for name, module in network.named_modules() if isinstance(module, LoraLinear))
    frozen += ("text.clip.",) if network.config.stock_clip else ()
    return {
        name: tensor
        for name, tensor in network.state_dict().items()
        if tensor.is_floating_point() and not name.startswith(frozen)
    }


def save_network(network: Network, path: Path, dtype: torch.dtype = torch.float32) -> None:
    tensors = {name: t.to("cpu", dtype, copy=True).contiguous() for name, t in stored_tensors(network).items()}
    metadata = {"format": FORMAT, "version": VERSION, "config": json.dumps(asdict(network.config))}
    with replacing(path) as draft:
        save_file(tensors, draft, metadata)
        draft.chmod(0o644)
