"""ATF: select search tokens by attention, exchange channels between the modalities, and fuse."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ragtrack_core.model.config import REFERENCE_TOKENS, SEARCH_TOKENS, TEMPLATE_GRID, ModelConfig
from ragtrack_core.model.layers import Attended, Linear, attention_map, by_camera, quick_gelu, scaled_product


class TokenSelection(nn.Module):
    """Keeps the search tokens that reasoning, text, the templates' centres and the search attend to most."""

    rows: Tensor
    row_weights: Tensor
    head_start: Tensor

    def __init__(self, keep_ratio: float, heads: int) -> None:
        super().__init__()
        self.dropped = SEARCH_TOKENS - math.ceil(keep_ratio * SEARCH_TOKENS)
        centre = torch.zeros(TEMPLATE_GRID, TEMPLATE_GRID, device="cpu")
        centre[2:6, 2:6] = 1 / 32
        search = centre.new_full((SEARCH_TOKENS,), 1 / SEARCH_TOKENS)
        weights = torch.cat([centre.new_ones(2), centre.flatten().repeat(2), search])
        self.register_buffer("rows", weights.nonzero()[:, 0], persistent=False)
        self.register_buffer("row_weights", weights[self.rows].repeat(heads, 1), persistent=False)
        # More than all the attention there is, so that no reference token is dropped.
        head_start = F.pad(torch.zeros_like(search), (REFERENCE_TOKENS, 0), value=8 * heads)
        self.register_buffer("head_start", head_start, persistent=False)

    @torch.no_grad()
    def forward(self, attended: Attended) -> Tensor:
        """B x N x 1: the places of the tokens that are not kept."""
        query, key, attention = attended
        searched = key.shape[2] - REFERENCE_TOKENS
        rows = self.rows[: len(self.rows) - SEARCH_TOKENS + searched]
        attention = (
            attention_map(query.index_select(2, rows), key) if attention is None else attention.index_select(2, rows)
        )
        weights = self.row_weights[:, : rows.shape[0]].reshape(1, 1, -1).expand(attention.shape[0], -1, -1)
        received = torch.baddbmm(self.head_start[: key.shape[2]], weights, attention.flatten(1, 2))
        dropped = self.dropped * searched // SEARCH_TOKENS
        return received.topk(dropped, largest=False, sorted=False).indices.transpose(1, 2)


class Adapter(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.down = Linear(width, hidden)
        self.up = Linear(hidden, width)
        nn.init.zeros_(self.up.weight)
        nn.init.zeros_(self.up.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.up(quick_gelu(self.down(x)))


class TokenFusion(nn.Module):
    own_camera: Tensor
    other_camera: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.exchanged = int(config.exchange_ratio * config.width)
        self.select = TokenSelection(config.keep_ratio, config.heads)
        self.project_rgb = Linear(config.width, config.width, bias=False)
        self.project_thermal = Linear(config.width, config.width, bias=False)
        self.adapter = Adapter(config.width, config.adapter_width) if config.adapter_width else nn.Identity()
        is_thermal = torch.tensor([False, True], device="cpu")[:, None, None]
        self.register_buffer("own_camera", is_thermal.repeat(1, 1, 1, config.width), persistent=False)
        self.register_buffer("other_camera", ~self.own_camera, persistent=False)

    def forward(self, x: Tensor, cameras: int, attended: Attended, source: Tensor | None) -> tuple[Tensor, Tensor]:
        """`source` is B x 2 x 1 x C: whether each camera's channel is taken from thermal. Given an earlier choice of
        it, every token is kept. One camera stands in for both."""
        kept = x if source is not None else x.scatter(1, self.select(attended).expand(-1, -1, x.shape[2]), 0.0)
        kept = by_camera(kept, cameras)
        rgb, thermal = self.project_rgb(kept[:, 0]), self.project_thermal(kept[:, -1])
        if source is None:
            source = self._sources(rgb.detach(), thermal.detach())
        exchanged = torch.where(source[:, :cameras], thermal[:, None], rgb[:, None])
        return x + self.adapter(exchanged.flatten(0, 1)), source

    def _sources(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        # The column means of rgb' thermal, without that C x C matrix, whose sums would overflow in half precision.
        relevance = scaled_product(rgb.mean(-1)[:, None], thermal, 1 / (REFERENCE_TOKENS + SEARCH_TOKENS))
        swapped = relevance.topk(self.exchanged, sorted=False).indices[:, None].expand(-1, 2, -1, -1)
        other = self.other_camera[..., : self.exchanged].expand_as(swapped)
        return self.own_camera.expand(swapped.shape[0], -1, -1, -1).scatter(3, swapped, other)
