"""Layers that several modules share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

QUICK_GELU_SLOPE = 1.702


class Unfilled(TorchFunctionMode):
    """Skips random initial values. On the meta device they would import SymPy, which takes 35 MB."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__.endswith(("uniform_", "normal_")):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})


def quick_gelu(x: Tensor) -> Tensor:
    return F.silu(QUICK_GELU_SLOPE * x) / QUICK_GELU_SLOPE


def layer_norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, eps=1e-6)


def by_camera(x: Tensor, cameras: int) -> Tensor:
    """(B cameras) x N x C -> B x cameras x N x C"""
    return x.reshape(-1, cameras, x.shape[1], x.shape[2])


def split_heads(x: Tensor, heads: int) -> Tensor:
    """B x N x C -> B x heads x N x C/heads"""
    return x.reshape(x.shape[0], x.shape[1], heads, -1).transpose(1, 2)


def merge_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def scaled_product(left: Tensor, right: Tensor, scale: float) -> Tensor:
    """Of two batches of matrices, in one operation that scales before it rounds."""
    if torch.jit.is_tracing():  # ONNX has no such operation, and would add the unused first argument.
        return (left * scale) @ right
    return torch.baddbmm(left[:, :, :1], left, right, beta=0, alpha=scale)


def attention_map(query: Tensor, key: Tensor) -> Tensor:
    logits = scaled_product(query.flatten(0, 1), key.flatten(0, 1).transpose(1, 2), query.shape[-1] ** -0.5)
    return logits.softmax(-1).reshape(-1, query.shape[1], query.shape[2], key.shape[2])


class Attended(NamedTuple):
    query: Tensor
    key: Tensor
    map: Tensor | None = None
    """The attention map, where computing the output happened to make it."""


class Attention(nn.Module):
    """Fused attention, as a module so that a runtime may replace it."""

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Attended]:
        return F.scaled_dot_product_attention(query, key, value), Attended(query, key)


class Linear(nn.Linear):
    """A linear layer that can end in GELU and add a residual, so that a runtime may fuse them."""

    def effective_weight(self) -> Tensor:
        return self.weight

    def product(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)

    def forward(self, x: Tensor, gelu: bool = False, residual: Tensor | None = None) -> Tensor:
        x = self.product(x)
        x = F.gelu(x) if gelu else x
        return x if residual is None else residual + x


class GatedLinear(nn.Linear):
    """SwiGLU: one half of the outputs, through SiLU, times the other."""

    def forward(self, x: Tensor) -> Tensor:
        gate, values = super().forward(x).chunk(2, -1)
        return F.silu(gate) * values


class LoraLinear(Linear):
    """A frozen weight plus a trained low-rank update."""

    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__(inputs, outputs)
        self.weight.requires_grad_(False)
        self.down = nn.Parameter(torch.empty(rank, inputs).uniform_(-1, 1).mul_((3 / inputs) ** 0.5))
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    def effective_weight(self) -> Tensor:
        return self.weight + self.up @ self.down

    def product(self, x: Tensor) -> Tensor:
        """In factors, so that training needs no gradient of the whole matrix."""
        rows = x.flatten(0, -2)
        frozen = super().product(rows)
        return frozen.addmm_(F.linear(rows, self.down), self.up.T.to(frozen.dtype)).unflatten(0, x.shape[:-1])


class ScaledResidual(nn.Module):
    """residual + gamma * linear(x): the end of a block's branch, with its layer scale."""

    def __init__(self, linear: Linear) -> None:
        super().__init__()
        self.linear = linear
        self.gamma = nn.Parameter(torch.ones(linear.out_features))

    def forward(self, x: Tensor, residual: Tensor) -> Tensor:
        return residual + self.gamma * self.linear(x)


class ConvBlock(nn.Module):
    """Convolution, batch norm and ReLU on `gain` times the input."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, groups: int = 1, gain: int = 1) -> None:
        super().__init__()
        self.gain = gain
        self.conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.norm(self.conv(x * self.gain)))


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = Linear(width, width, bias=False)
        self.key_value = Linear(width, 2 * width, bias=False)
        self.proj = Linear(width, width)

    def forward(self, x: Tensor, context: Tensor, hidden: Tensor | None = None) -> Tensor:
        """x: B x N x C plus what it reads from context: B x M x C. hidden: B x M is added to the logits."""
        key, value = split_heads(self.key_value(context), 2 * self.heads).chunk(2, 1)
        query = split_heads(self.query(x), self.heads)
        mask = None if hidden is None else hidden[:, None, None]
        return self.proj(merge_heads(F.scaled_dot_product_attention(query, key, value, mask)), residual=x)
