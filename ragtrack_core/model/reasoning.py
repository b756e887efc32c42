"""CRM: the knowledge base of text tokens, retrieval from it, and the reasoning token."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ragtrack_core.model.config import TEMPLATE_TOKENS, ModelConfig
from ragtrack_core.model.layers import CrossAttention, Linear


def occupied(knowledge: Tensor) -> Tensor:
    """Empty slots are rows of zeros, so that the state has one shape from the first frame on."""
    return knowledge.abs().sum(-1) > 0


def similarity(text: Tensor, knowledge: Tensor) -> Tensor:
    # An epsilon that half precision can hold, for runtimes that lower everything to it.
    return (F.normalize(text, dim=-1, eps=1e-4) * F.normalize(knowledge, dim=-1, eps=1e-4)).sum(-1)


def remember(knowledge: Tensor, text: Tensor) -> Tensor:
    """Append text: B x 1 x C to knowledge: B x K x C if it is new; when full, the second oldest leaves."""
    size = knowledge.shape[1]
    count = occupied(knowledge).sum(1, keepdim=True)
    novel = similarity(text, knowledge).sum(1, keepdim=True) / count.clamp(min=1) < 1
    slot = torch.arange(size, device=knowledge.device) == count
    appended = torch.where(slot[..., None], text, knowledge)
    shifted = torch.cat([knowledge[:, :1], knowledge[:, 2:], text], 1)[:, :size]
    return torch.where(novel[..., None], torch.where((count == size)[..., None], shifted, appended), knowledge)


class Augmentation(nn.Module):
    """Equation 13: the reasoning token reads the search tokens and becomes the query that gates them."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.attention = CrossAttention(config.width, config.heads)
        self.expand = Linear(config.width, config.reasoning_mlp_width)
        self.reduce = Linear(config.reasoning_mlp_width, config.width)

    def forward(self, reasoning: Tensor, search: Tensor) -> Tensor:
        query = self.attention(reasoning, search)
        return self.reduce(self.expand(query, gelu=True), residual=query)


class ContextReasoning(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.guide = nn.Sequential(
            Linear(4 * config.width, config.guide_width, bias=False),
            nn.ReLU(),
            Linear(config.guide_width, config.width, bias=False),
            nn.Sigmoid(),
        )
        self.retrieve = CrossAttention(config.width, config.heads)
        self.augment = nn.ModuleList(Augmentation(config) for _ in range(2 if config.itpn else 1))

    def forward(self, references: Tensor, search: Tensor, knowledge: Tensor) -> tuple[Tensor, Tensor]:
        """Encoded tokens, each 2B x N x C. Returns the gated search tokens, and the next memory."""
        reasoning, text, first, latest = references.split([1, 1, TEMPLATE_TOKENS, TEMPLATE_TOKENS], 1)
        reasoning = self.guide(torch.cat([reasoning, text, first.mean(1, True), latest.mean(1, True)], -1))
        if self.config.use_reasoning:
            knowledge = remember(knowledge, text.float())
            closeness = similarity(text.float(), knowledge).masked_fill(~occupied(knowledge), -2)
            closeness, nearest = closeness.topk(self.config.top_k)
            retrieved = knowledge.gather(1, nearest[..., None].expand(-1, -1, knowledge.shape[-1]))
            search = self.retrieve(search, retrieved.to(search.dtype), closeness > -2)
        else:
            reasoning = torch.zeros_like(reasoning)
        step = len(self.augment)
        queries = [augment(reasoning[i::step], search[i::step]) for i, augment in enumerate(self.augment)]
        # Divided by the width to stay inside half precision; the head restores the authors' scale.
        gate = search @ (torch.stack(queries, 1).flatten(0, 1) / self.config.width).transpose(1, 2)
        return search * (gate if self.config.itpn else 1 + gate), torch.cat([reasoning.float(), knowledge], 1)
