"""The frozen parts of `small`, read from the hub under our names."""

from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ragtrack_core import hub
from ragtrack_core.errors import WeightsError
from ragtrack_core.model.config import SEARCH_GRID, ModelConfig

Tensors = dict[str, Tensor]
_DINOV2_LINEARS = {
    "qkv": ["attention.attention.query", "attention.attention.key", "attention.attention.value"],
    "proj.linear": ["attention.output.dense"],
    "expand": ["mlp.fc1"],
    "reduce.linear": ["mlp.fc2"],
}


def read_safetensors(path: Path, wanted: Callable[[str], bool] = bool) -> tuple[Tensors, dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in filter(wanted, file.keys())}, file.metadata() or {}
    except (SafetensorError, OSError) as error:
        raise WeightsError(f"{path} is truncated or is not a safetensors file ({error})") from error


def is_clip_text(name: str) -> bool:
    return not name.startswith(("visual.", "logit_scale"))


def patch_matrix(kernel: Tensor) -> Tensor:
    """A patch convolution's kernel as the matrix that `Patches` applies."""
    return kernel.permute(0, 2, 3, 1).flatten(1)


def _block_linears(dino: Tensors, depth: int, kind: str) -> Tensors:
    return {
        f"encoder.blocks.{i}.{ours}.{kind}": torch.cat([dino[f"encoder.layer.{i}.{part}.{kind}"] for part in parts])
        for i in range(depth)
        for ours, parts in _DINOV2_LINEARS.items()
    }


def frozen_tensors(config: ModelConfig) -> Tensors:
    """What a weights file of this configuration leaves out."""
    tensors: Tensors = {}
    if config.lora_rank:
        tensors |= _block_linears(read_safetensors(hub.DINOV2.file())[0], config.depth, "weight")
    if config.stock_clip:
        clip, _ = read_safetensors(hub.CLIP.file(), is_clip_text)
        tensors |= {f"text.clip.{name}": tensor for name, tensor in clip.items()}
    return tensors


def dinov2_start(config: ModelConfig) -> Tensors:
    """DINOv2's values for the trained tensors that have one, to train `small` from its beginning."""
    dino, _ = read_safetensors(hub.DINOV2.file())
    position = dino["embeddings.position_embeddings"][0]
    grid = F.interpolate(position[1:].T.unflatten(1, (37, 37))[None], SEARCH_GRID, mode="bicubic")[0]
    tensors = _block_linears(dino, config.depth, "bias") | {
        "stem.layers.0.proj.weight": patch_matrix(dino["embeddings.patch_embeddings.projection.weight"]),
        "stem.layers.0.proj.bias": dino["embeddings.patch_embeddings.projection.bias"],
        "search_position": grid.flatten(1).T,
        "template_position": grid[:, 4:12, 4:12].flatten(1).T,
        "reasoning_token": dino["embeddings.cls_token"].flatten() + position[0],
    }
    for kind in ("weight", "bias"):
        tensors[f"encoder.norm.{kind}"] = dino[f"layernorm.{kind}"]
    for i in range(config.depth):
        for n, branch in ((1, "proj"), (2, "reduce")):
            tensors[f"encoder.blocks.{i}.{branch}.gamma"] = dino[f"encoder.layer.{i}.layer_scale{n}.lambda1"]
            for kind in ("weight", "bias"):
                tensors[f"encoder.blocks.{i}.norm{n}.{kind}"] = dino[f"encoder.layer.{i}.norm{n}.{kind}"]
    return tensors
