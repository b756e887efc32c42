"""The authors' tensor names and shapes, converted to ours."""

from dataclasses import replace

import torch
from torch import Tensor

from ragtrack_core.model.config import BASE, ModelConfig
from ragtrack_core.model.pretrained import Tensors, is_clip_text, patch_matrix

_AFFINE = ("weight", "bias")
_BATCH_NORM = (*_AFFINE, "running_mean", "running_var")
_TOWERS = ("ctr", "size", "offset")


def _sources() -> dict[str, list[str]]:
    """Each of our tensors, and those of theirs that it concatenates."""
    names = {
        "text.prefix": ["backbone.rgb_text_adap"],
        "template_position": ["backbone.pos_embed_z"],
        "search_position": ["backbone.pos_embed_x"],
    }

    def layer(ours: str, *theirs: str, kinds: tuple[str, ...] = _AFFINE) -> None:
        names.update({f"{ours}.{kind}": [f"{name}.{kind}" for name in theirs] for kind in kinds})

    def matrix(ours: str, *theirs: str) -> None:
        layer(ours, *theirs, kinds=("weight",))

    def cross_attention(ours: str, theirs: str) -> None:
        matrix(f"{ours}.query", f"{theirs}.q_linear")
        matrix(f"{ours}.key_value", f"{theirs}.k_linear", f"{theirs}.v_linear")
        layer(f"{ours}.proj", f"{theirs}.proj")

    def conv_block(ours: str, *theirs: str) -> None:
        layer(f"{ours}.conv", *(f"{name}.0" for name in theirs))
        layer(f"{ours}.norm", *(f"{name}.1" for name in theirs), kinds=_BATCH_NORM)

    layer("stem.layers.0.proj", "backbone.patch_embed.proj")
    for stage in (0, 1):
        for i in range(3):
            ours, theirs = f"stem.layers.{1 + 5 * stage + i}", f"backbone.blocks.{4 * stage + i}"
            for a, b in (("norm", "norm2"), ("expand", "mlp.fc1"), ("inner_norm", "mlp.ffn_ln"), ("reduce", "mlp.fc2")):
                layer(f"{ours}.{a}", f"{theirs}.{b}")
        layer(f"stem.layers.{4 + 5 * stage}", f"backbone.blocks.{3 + 4 * stage}.norm")
        layer(f"stem.layers.{5 + 5 * stage}.proj", f"backbone.blocks.{3 + 4 * stage}.reduction")
    for i in range(BASE.depth):
        ours, theirs = f"encoder.blocks.{i}", f"backbone.blocks.{8 + i}"
        matrix(f"{ours}.qkv", *(f"{theirs}.attn.{part}_proj" for part in "qkv"))
        names[f"{ours}.qkv.bias"] = [f"{theirs}.attn.{part}_bias" for part in "qkv"]
        names[f"{ours}.proj.gamma"], names[f"{ours}.reduce.gamma"] = [f"{theirs}.gamma_1"], [f"{theirs}.gamma_2"]
        layer(f"{ours}.expand", f"{theirs}.mlp.w1", f"{theirs}.mlp.w2")
        layer(f"{ours}.inner_norm", f"{theirs}.mlp.ffn_ln")
        for a, b in (("norm1", "norm1"), ("norm2", "norm2"), ("proj.linear", "attn.proj"), ("reduce.linear", "mlp.w3")):
            layer(f"{ours}.{a}", f"{theirs}.{b}")
    layer("encoder.norm", "backbone.norm")
    for i in range(len(BASE.fusion_layers)):
        matrix(f"encoder.fusions.{i}.project_rgb", f"backbone.ACE.{i}.W_Q")
        matrix(f"encoder.fusions.{i}.project_thermal", f"backbone.ACE.{i}.W_K")
        for way in ("down", "up"):
            layer(f"encoder.fusions.{i}.adapter.{way}", f"backbone.MCI.{i}.adapter_{way}")
    matrix("reasoning.guide.0", "prompt.fc.0")
    cross_attention("reasoning.retrieve", "text_strengthen_r")
    for i, modality in enumerate("rx"):
        cross_attention(f"reasoning.augment.{i}.attention", f"CSS_strengthen_{modality}")
        layer(f"reasoning.augment.{i}.expand", f"CSS_process_{modality}.fc1")
        layer(f"reasoning.augment.{i}.reduce", f"CSS_process_{modality}.fc2")
    conv_block("head.fuse", "decode_fuse_search")
    for i in range(4):
        conv_block(f"head.towers.{i}", *(f"box_head.conv{i + 1}_{tower}" for tower in _TOWERS))
    for i, tower in enumerate(_TOWERS):
        layer(f"head.outputs.{i}", f"box_head.conv5_{tower}")
    return names


def _reshaped(ours: str, tensor: Tensor) -> Tensor:
    if ours.endswith("_position"):
        return tensor[0]
    return patch_matrix(tensor) if tensor.ndim == 4 and not ours.endswith("conv.weight") else tensor


def convert(theirs: Tensors) -> tuple[ModelConfig, Tensors]:
    """Whatever `theirs` holds of the network; their pretraining file has only a part."""
    no_key_bias = {
        name.replace("q_bias", "k_bias"): torch.zeros_like(bias) for name, bias in theirs.items() if "q_bias" in name
    }
    theirs = theirs | no_key_bias
    ours = {
        name: _reshaped(name, torch.cat([theirs[part] for part in parts]))
        for name, parts in _sources().items()
        if all(part in theirs for part in parts)
    }
    for name, tensor in theirs.items():
        if name.startswith("backbone.model_clip.") and is_clip_text(inner := name.split(".", 2)[2]):
            ours[f"text.clip.{inner}"] = tensor
    if (positions := theirs.get("backbone.description_patch_pos_embed.embed.weight")) is not None:
        ours["text.position"] = positions[0]
    if (guide := theirs.get("prompt.fc.2.weight")) is not None:
        ours["reasoning.guide.2.weight"] = guide[: BASE.width]
    if "backbone.temporal_token" in theirs and "backbone.temporal_pos_embed" in theirs:
        ours["reasoning_token"] = (theirs["backbone.temporal_token"] + theirs["backbone.temporal_pos_embed"]).flatten()
    # Adapters that the authors' code discarded never had a gradient, so their biases are still exactly zero.
    biases = [tensor for name, tensor in ours.items() if ".adapter." in name and name.endswith("bias")]
    if biases and not any(bias.any() for bias in biases):
        return replace(BASE, adapter_width=0), {name: t for name, t in ours.items() if ".adapter." not in name}
    return BASE, ours
