"""The centre head: a score, a size and an offset for every cell of the search crop."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from ragtrack_core.model.config import ModelConfig
from ragtrack_core.model.layers import ConvBlock, by_camera


class CentreHead(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        fused, *widths = config.head_widths
        self.fuse = ConvBlock(2 * config.width, fused, config.fuse_kernel, gain=config.width if config.itpn else 1)
        # The three towers run side by side, as groups of one convolution.
        self.towers = nn.Sequential(
            ConvBlock(fused, 3 * widths[0]),
            *(ConvBlock(3 * inputs, 3 * outputs, groups=3) for inputs, outputs in pairwise(widths)),
        )
        self.outputs = nn.ModuleList(nn.Linear(widths[-1], channels) for channels in (1, 2, 2))
        for output, prior in zip(self.outputs, (-3.0, -1.1, 0.5), strict=True):
            nn.init.constant_(output.get_parameter("bias"), prior)

    def forward(self, search: Tensor, grid: int) -> Tensor:
        """search: 2B x grid² x C -> B x grid x grid x 5 in float32: score, width, height, x offset, y offset."""
        both = by_camera(search, 2).transpose(1, 2).reshape(-1, grid, grid, 2 * search.shape[2])
        towers = self.towers(self.fuse(both.permute(0, 3, 1, 2))).permute(0, 2, 3, 1).float().chunk(3, -1)
        with torch.autocast("cuda" if search.is_cuda else "cpu", enabled=False):
            score, size, offset = (output(x) for output, x in zip(self.outputs, towers, strict=True))
        return torch.cat([torch.cat([score, size], -1).sigmoid().clamp(1e-4, 1 - 1e-4), offset], -1)
