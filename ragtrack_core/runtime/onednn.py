"""Linear layers on oneDNN's kernels: weights packed once, GELU and the residual fused into the product."""

import torch
from torch import Tensor, nn

from ragtrack_core.model.layers import Attention, Linear, attention_map
from ragtrack_core.model.network import Network
from ragtrack_core.runtime.fold import replace_modules

_TYPICAL_ROWS = 772


class PackedLinear(nn.Module):
    def __init__(self, linear: Linear) -> None:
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
        return attention_map(query, key) @ value


def pack(network: Network) -> None:
    replace_modules(network, lambda module: PackedLinear(module) if isinstance(module, Linear) else None)
    if network.search_position.dtype == torch.bfloat16:
        replace_modules(network, lambda module: ProductAttention() if isinstance(module, Attention) else None)
