"""RAGTrack: references and a search crop in; the head's maps and the next memory out."""

import torch
from torch import Tensor, nn

from ragtrack_core.model.config import (
    REFERENCE_TOKENS,
    SEARCH_GRID,
    SEARCH_TOKENS,
    TEMPLATE_GRID,
    TEMPLATE_TOKENS,
    ModelConfig,
)
from ragtrack_core.model.encoder import Encoder
from ragtrack_core.model.head import CentreHead
from ragtrack_core.model.layers import by_camera
from ragtrack_core.model.reasoning import ContextReasoning
from ragtrack_core.model.stem import Stem
from ragtrack_core.model.text import TextEncoder


def _embedding(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-0.03, 0.03))


class TokenKinds(nn.Module):
    """What `small` is told about each token, and how much it hears of the last reasoning token."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.slots = _embedding(2, 1, width)
        self.inside = _embedding(width)
        self.thermal = _embedding(1, width)
        self.reasoning_gain = nn.Parameter(torch.zeros(width))

    def modality(self) -> Tensor:
        return torch.stack([torch.zeros_like(self.thermal), self.thermal])

    def box(self, size: Tensor) -> Tensor:
        """Marks each template cell by the share of it that the centred target covers."""
        distance = (torch.arange(TEMPLATE_GRID, device=size.device) - (TEMPLATE_GRID - 1) / 2).abs()
        cover = (size[..., None] * TEMPLATE_GRID / 2 - distance + 0.5).clamp(0, 1).to(self.inside.dtype)
        return (cover[:, 1, :, None] * cover[:, 0, None]).flatten(1)[:, None, :, None] * self.inside


class Network(nn.Module):
    """Tensors lead with B x 2: targets, then RGB and thermal. The network keeps no state of its own."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.text = TextEncoder(config)
        self.stem = Stem(config)
        self.template_position = _embedding(TEMPLATE_TOKENS, config.width)
        self.search_position = _embedding(SEARCH_TOKENS, config.width)
        self.reasoning_token = _embedding(config.width)
        self.kinds = None if config.itpn else TokenKinds(config.width)
        self.encoder = Encoder(config)
        self.reasoning = ContextReasoning(config)
        self.head = CentreHead(config)

    def embed_template(self, crops: Tensor, size: Tensor) -> Tensor:
        """crops: B x 2 x S x S x 3; size: B x 2, the target's share of the crop -> B x 2 x 64 x C"""
        tokens = self._embed(crops, self.template_position)
        return tokens if self.kinds is None else tokens + self.kinds.box(size)

    def join_references(self, text: Tensor, first: Tensor, latest: Tensor) -> Tensor:
        """text: B x C and two embedded templates -> B x 2 x 129 x C"""
        if self.kinds is not None:
            first, latest = first + self.kinds.slots[0], latest + self.kinds.slots[1]
        return torch.cat([text.to(first)[:, None, None].expand(-1, 2, -1, -1), first, latest], 2)

    def empty_memory(self, targets: int = 1) -> Tensor:
        """B x 2 x (1 + K) x C in float32: the carried reasoning token, then the knowledge base."""
        shape = (targets, 2, 1 + self.config.knowledge_size, self.config.width)
        return torch.zeros(shape, device=self.reasoning_token.device)

    def forward(self, search: Tensor, references: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        maps, _, memory = self.step(search, references, memory)
        return maps, memory

    def step(self, search: Tensor, references: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        """A full pass that no light one will follow."""
        return self.full_pass(search, references, memory)[:3]

    def full_pass(self, search: Tensor, references: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        """The maps, the search tokens' features and the next memory, then the context that light passes need.

        `search` may hold one camera, whose tokens then stand in for the other's, and may be the central cells alone.
        """
        carried = memory[:, :, :1] if self.kinds is None else memory[:, :, :1] * self.kinds.reasoning_gain
        known = torch.cat([(self.reasoning_token + carried).to(references.dtype), references], 2)
        tokens, grid = self._embed_search(search)
        encoded = self.encoder(torch.cat([known[:, : search.shape[1]], tokens], 2))
        known, found = encoded.tokens[:, :, :REFERENCE_TOKENS], encoded.tokens[:, :, REFERENCE_TOKENS:]
        maps, memory = self._locate(known, found, memory, grid)
        return maps, _features(encoded.early[:, :, REFERENCE_TOKENS:], found), memory, known, *encoded.context

    def light_pass(self, search: Tensor, memory: Tensor, known: Tensor, *context: Tensor) -> tuple[Tensor, Tensor]:
        """The maps and features of a search crop's central cells, against the references as a full pass left them."""
        tokens, grid = self._embed_search(search)
        encoded = self.encoder(tokens, context)
        return self._locate(known, encoded.tokens, memory, grid)[0], _features(encoded.early, encoded.tokens)

    def _embed_search(self, search: Tensor) -> tuple[Tensor, int]:
        """The tokens, and how many there are across."""
        grid = search.shape[2] // self.config.patch
        margin = (SEARCH_GRID - grid) // 2
        positions = self.search_position.reshape(SEARCH_GRID, SEARCH_GRID, -1)
        return self._embed(search, positions[margin : margin + grid, margin : margin + grid].flatten(0, 1)), grid

    def _locate(self, known: Tensor, found: Tensor, memory: Tensor, grid: int) -> tuple[Tensor, Tensor]:
        known, found = (tokens.expand(-1, 2, -1, -1).flatten(0, 1) for tokens in (known, found))
        gated, memory = self.reasoning(known, found, memory[:, :, 1:].flatten(0, 1))
        return self.head(gated, grid), by_camera(memory.detach(), 2)

    def _embed(self, crops: Tensor, position: Tensor) -> Tensor:
        tokens = self.stem(crops, position.dtype) + position
        return tokens if self.kinds is None else tokens + self.kinds.modality()[: crops.shape[1]]


def _features(early: Tensor, late: Tensor) -> Tensor:
    """B x cameras x N x 2C"""
    return torch.cat([early, late], -1)
