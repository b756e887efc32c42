"""ATF: select search tokens by attention, exchange channels between the modalities, and fuse."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ragtrack_core.model.config import REFERENCE_TOKENS, SEARCH_TOKENS, TEMPLATE_GRID, ModelConfig
from ragtrack_core.model.layers import Attended, Linear, attention_map, by_camera


def highest(values: Tensor, count: int) -> Tensor:
    """A mask of the `count` largest values along the last dimension."""
    return torch.zeros_like(values).scatter(-1, values.topk(count, sorted=False).indices, 1.0) > 0


class TokenSelection(nn.Module):
    """Keeps the search tokens that reasoning, text, the templates' centres and the search attend to most."""

    rows: Tensor
    row_weights: Tensor

    def __init__(self, keep_ratio: float) -> None:
        super().__init__()
        self.keep = math.ceil(keep_ratio * SEARCH_TOKENS)
        centre = torch.zeros(TEMPLATE_GRID, TEMPLATE_GRID, device="cpu")
        centre[2:6, 2:6] = 1 / 32
        search = centre.new_full((SEARCH_TOKENS,), 1 / SEARCH_TOKENS)
        weights = torch.cat([centre.new_ones(2), centre.flatten().repeat(2), search])
        self.register_buffer("rows", weights.nonzero()[:, 0], persistent=False)
        self.register_buffer("row_weights", weights[None], persistent=False)

    def forward(self, attended: Attended) -> Tensor:
        query, key, attention = attended
        weights = self.row_weights
        if attention is None:
            attention = attention_map(query.detach().index_select(2, self.rows), key.detach())
            weights = weights.index_select(1, self.rows)
        received = (weights.to(attention.dtype) @ attention).float().sum((1, 2))
        return highest(received[:, -SEARCH_TOKENS:], self.keep)


class Adapter(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.down = Linear(width, hidden)
        self.up = Linear(hidden, width)
        nn.init.zeros_(self.up.weight)
        nn.init.zeros_(self.up.bias)

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        return self.up(x * torch.sigmoid(1.702 * x))


class TokenFusion(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.exchanged = int(config.exchange_ratio * config.width)
        self.select = TokenSelection(config.keep_ratio)
        self.project_rgb = Linear(config.width, config.width, bias=False)
        self.project_thermal = Linear(config.width, config.width, bias=False)
        self.adapter = Adapter(config.width, config.adapter_width) if config.adapter_width else nn.Identity()

    def forward(self, x: Tensor, cameras: int, attended: Attended, swap: Tensor | None) -> tuple[Tensor, Tensor]:
        """Given an earlier choice of channels to swap, every token is kept. One camera stands in for both."""
        kept = x
        if swap is None:
            kept = x * F.pad(self.select(attended).to(x.dtype), (REFERENCE_TOKENS, 0), value=1)[..., None]
        kept = by_camera(kept, cameras)
        rgb, thermal = self.project_rgb(kept[:, 0]), self.project_thermal(kept[:, -1])
        if swap is None:
            # The column means of rgb' thermal, without that C x C matrix; in float32, as half would overflow.
            relevance = (rgb.detach().float().mean(-1, keepdim=True) * thermal.detach()).mean(1)
            swap = highest(relevance, self.exchanged)[:, None].to(rgb.dtype)
        # Arithmetic selects exactly here, and is several times faster than torch.where on a CPU.
        leave = 1 - swap
        exchanged = torch.stack([swap * thermal + leave * rgb, swap * rgb + leave * thermal], 1)
        return x + self.adapter(exchanged[:, :cameras].flatten(0, 1)), swap
