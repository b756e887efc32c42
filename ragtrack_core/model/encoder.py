"""MTE: the transformer that both modalities share."""

from functools import partial

from torch import Tensor, nn

from ragtrack_core.model.config import ModelConfig
from ragtrack_core.model.fusion import TokenFusion
from ragtrack_core.model.layers import (
    Attended,
    Attention,
    GatedLinear,
    Linear,
    LoraLinear,
    ScaledResidual,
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

    def forward(self, x: Tensor) -> tuple[Tensor, Attended]:
        heads, attended = self.attention(*split_heads(self.qkv(self.norm1(x)), 3 * self.heads).chunk(3, 1))
        x = self.proj(merge_heads(heads), residual=x)
        if self.inner_norm is None:
            return self.reduce(self.expand(self.norm2(x), gelu=True), residual=x), attended
        return self.reduce(self.inner_norm(self.expand(self.norm2(x))), residual=x), attended


class Encoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.fusion_layers = sorted(config.fusion_layers)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.depth))
        self.fusions = nn.ModuleList(TokenFusion(config) for _ in config.fusion_layers)
        self.norm = layer_norm(config.width)

    def forward(self, x: Tensor) -> Tensor:
        """x: 2B x N x C, each target's RGB tokens followed by its thermal ones."""
        for layer, block in enumerate(self.blocks, 1):
            x, attended = block(x)
            if layer in self.fusion_layers:
                x = self.fusions[self.fusion_layers.index(layer)](x, attended)
        return self.norm(x)
