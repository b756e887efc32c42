"""Rewrites a trained network for inference: the same function in fewer, larger operations."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ragtrack_core.model.fusion import Adapter
from ragtrack_core.model.layers import QUICK_GELU_SLOPE, ConvBlock, Linear, LoraLinear, ScaledResidual, Unfilled
from ragtrack_core.model.network import Network


def replace_modules(root: nn.Module, replacement: Callable[[nn.Module], nn.Module | None]) -> None:
    for name, child in list(root.named_children()):
        if (new := replacement(child)) is None:
            replace_modules(child, replacement)
        else:
            setattr(root, name, new)


def _linear(weight: Tensor, bias: Tensor) -> Linear:
    with Unfilled():
        layer = Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(bias)
    return layer


def _folded(module: nn.Module) -> nn.Module | None:
    if isinstance(module, ScaledResidual):
        return _linear(module.gamma[:, None] * module.linear.effective_weight(), module.gamma * module.linear.bias)
    if isinstance(module, LoraLinear):
        return _linear(module.effective_weight(), module.bias)
    if isinstance(module, Adapter):
        down, up, slope = module.down, module.up, QUICK_GELU_SLOPE
        return nn.Sequential(
            _linear(slope * down.weight, slope * down.bias), nn.SiLU(), _linear(up.weight / slope, up.bias)
        )
    if isinstance(module, ConvBlock):
        conv = fuse_conv_bn_eval(module.conv, module.norm)
        conv.weight.data = (conv.weight * module.gain).contiguous(memory_format=torch.channels_last)
        return nn.Sequential(conv, nn.ReLU())
    return None


@torch.no_grad()
def fold(network: Network, device: torch.device, dtype: torch.dtype) -> Network:
    """Fold LoRA, layer scale and batch norm in place, then move to the device and precision.

    The text tower stays on the CPU, where it cannot hold up a frame; it and the output layers stay in float32.
    """
    replace_modules(network.eval(), _folded)
    moved = {
        name: parameter.to(device, torch.float32 if name.startswith("head.outputs") else dtype)
        for name, parameter in network.requires_grad_(False).named_parameters()
        if not name.startswith("text.")
    }
    network.load_state_dict(moved, strict=False, assign=True)
    for module in network.modules():
        for name, buffer in module.named_buffers(recurse=False):
            is_of_tokens = buffer.is_floating_point() and module is not network.stem
            setattr(module, name, buffer.to(device, dtype if is_of_tokens else buffer.dtype))
    return network


class Method(nn.Module):
    """One of the network's methods as a module, which is what exporters take."""

    def __init__(self, network: Network, name: str) -> None:
        super().__init__()
        self.network, self._name = network, name
        self.eval()

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return getattr(self.network, self._name)(*inputs)
