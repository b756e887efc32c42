"""Linear layers on oneDNN's kernels: weights packed once, GELU and the residual fused into the product."""

import platform

import torch
from torch import Tensor, nn

from ragtrack_core.model.layers import Attention, attention_map
from ragtrack_core.runtime.fold import replace_modules

_TYPICAL_ROWS = 772


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.contiguous(), _TYPICAL_ROWS)
        self.bias = linear.bias

    def forward(self, x: Tensor, gelu: bool = False, residual: Tensor | None = None) -> Tensor:
        if residual is not None:
            return torch.ops.mkldnn._linear_pointwise.binary(x, residual.contiguous(), self.weight, self.bias, "add")
        activation, algorithm = ("gelu", "none") if gelu else ("none", "")
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, activation, [], algorithm)


class ProductAttention(nn.Module):
    """Two oneDNN products around a softmax; in bfloat16 on a CPU they take half the fused kernel's time."""

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        # Softmax ignores the keys' mean, and without it the logits are small enough for bfloat16 to hold.
        return attention_map(query, key - key.mean(2, keepdim=True)) @ value


def pack(module: nn.Module) -> None:
    """Rewrite a module in place if it is on an x86 CPU. It can then no longer be trained, saved or exported."""
    weight = next(layer.weight for layer in module.modules() if isinstance(layer, nn.Linear))
    if weight.device.type != "cpu" or weight.dtype == torch.float16 or platform.machine() not in ("x86_64", "AMD64"):
        return
    if weight.dtype == torch.bfloat16:
        if not torch.ops.mkldnn._is_mkldnn_bf16_supported():
            return
        replace_modules(module, lambda layer: ProductAttention() if isinstance(layer, Attention) else None)
    replace_modules(module, lambda layer: PackedLinear(layer) if isinstance(layer, nn.Linear) else None)
