"""MTE: the transformer that both modalities share."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ragtrack_core.model.config import REFERENCE_TOKENS, ModelConfig
from ragtrack_core.model.fusion import TokenFusion
from ragtrack_core.model.layers import (
    Attended,
    Attention,
    GatedLinear,
    Linear,
    LoraLinear,
    ScaledResidual,
    by_camera,
    layer_norm,
    merge_heads,
    split_heads,
)


class Block(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        linear = partial(LoraLinear, rank=config.lora_rank) if config.lora_rank else Linear
        self.heads = config.heads
        self.norm1 = layer_norm(config.width)
        self.qkv = linear(config.width, 3 * config.width)
        self.attention = Attention()
        self.proj = ScaledResidual(linear(config.width, config.width))
        self.norm2 = layer_norm(config.width)
        self.expand = (
            GatedLinear(config.width, 2 * config.mlp_width) if config.itpn else linear(config.width, config.mlp_width)
        )
        self.inner_norm = layer_norm(config.mlp_width) if config.itpn else None
        self.reduce = ScaledResidual(linear(config.mlp_width, config.width))

    def forward(self, x: Tensor, past: Tensor | None = None) -> tuple[Tensor, Attended, Tensor]:
        """`past` holds the keys and values of tokens that are not in x. Also returns those of x."""
        query, own = split_heads(self.qkv(self.norm1(x)), 3 * self.heads).split([self.heads, 2 * self.heads], 1)
        key, value = (own if past is None else torch.cat([past, own], 2)).split(self.heads, 1)
        heads, attended = self.attention(query, key, value)
        x = self.proj(merge_heads(heads), residual=x)
        if self.inner_norm is None:
            return self.reduce(self.expand(self.norm2(x), gelu=True), residual=x), attended, own
        return self.reduce(self.inner_norm(self.expand(self.norm2(x))), residual=x), attended, own


class Encoded(NamedTuple):
    tokens: Tensor
    early: Tensor
    """The tokens a quarter of the way in, where they say more of looks than of likeness to the templates."""
    context: list[Tensor]
    """In the order of use: each block's keys and values of the reference tokens, and each ATF's channel choice."""


class Encoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.fusion_layers = sorted(config.fusion_layers)
        self.early_layer = config.depth // 4
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.depth))
        self.fusions = nn.ModuleList(TokenFusion(config) for _ in config.fusion_layers)
        self.norm = layer_norm(config.width)

    def forward(self, x: Tensor, context: Sequence[Tensor] = ()) -> Encoded:
        """x: B x cameras x N x C. With an earlier pass's context, x holds search tokens alone."""
        cameras, earlier, made = x.shape[1], iter(context), []
        x = early = x.flatten(0, 1)
        for layer, block in enumerate(self.blocks, 1):
            x, attended, keys_and_values = block(x, next(earlier, None))
            made.append(keys_and_values[:, :, :REFERENCE_TOKENS])
            if layer in self.fusion_layers:
                fusion = self.fusions[self.fusion_layers.index(layer)]
                x, source = fusion(x, cameras, attended, next(earlier, None))
                made.append(source)
            if layer == self.early_layer:
                early = x
        return Encoded(by_camera(self.norm(x), cameras), by_camera(early, cameras), made)
