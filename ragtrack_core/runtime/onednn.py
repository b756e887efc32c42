"""Linear layers on oneDNN's kernels: weights packed once, GELU and the residual fused into the product."""

import platform

import torch
from torch import Tensor, nn

from ragtrack_core.model.layers import Attended, Attention, GatedLinear, attention_map
from ragtrack_core.runtime.fold import replace_modules

_TYPICAL_ROWS = 772


class PackedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _TYPICAL_ROWS)
        self.bias = bias

    def forward(self, x: Tensor, gelu: bool = False, residual: Tensor | None = None) -> Tensor:
        return self.then(x, "gelu" if gelu else "none") if residual is None else self.combined(x, "add", residual)

    def then(self, x: Tensor, activation: str) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, activation, [], "none")

    def combined(self, x: Tensor, operation: str, other: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.binary(x, other.contiguous(), self.weight, self.bias, operation)


class PackedGatedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.gate, self.values = map(PackedLinear, weight.chunk(2), bias.chunk(2))

    def forward(self, x: Tensor) -> Tensor:
        return self.values.combined(x, "mul", self.gate.then(x, "swish"))


class ProductAttention(nn.Module):
    """Two oneDNN products around a softmax; in bfloat16 on a CPU they take half the fused kernel's time."""

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Attended]:
        # Softmax ignores the keys' mean, and without it the logits are small enough for bfloat16 to hold.
        attention = attention_map(query, key - key[:, :, ::8].mean(2, keepdim=True))
        return attention @ value, Attended(query, key, attention)


def _packed(layer: nn.Module) -> nn.Module | None:
    if not isinstance(layer, nn.Linear):
        return None
    return (PackedGatedLinear if isinstance(layer, GatedLinear) else PackedLinear)(layer.weight, layer.bias)


def _applies(module: nn.Module) -> torch.dtype | None:
    """The module's precision, if it is on an x86 CPU that has these kernels for it."""
    weight = next(layer.weight for layer in module.modules() if isinstance(layer, nn.Linear))
    if weight.device.type != "cpu" or platform.machine() not in ("x86_64", "AMD64"):
        return None
    supported = weight.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return weight.dtype if supported or weight.dtype == torch.float32 else None


def choose_attention(module: nn.Module, autocast: torch.dtype | None = None) -> None:
    if (dtype := _applies(module)) and (autocast or dtype) == torch.bfloat16:
        replace_modules(module, lambda layer: ProductAttention() if isinstance(layer, Attention) else None)


def pack(module: nn.Module) -> None:
    """Rewrite a module in place. It can then no longer be trained, saved or exported."""
    # Below AVX-512, packed weights are slower than plain ones.
    if _applies(module) and torch.backends.cpu.get_cpu_capability() == "AVX512":
        replace_modules(module, _packed)
