"""CRM: the knowledge base of text tokens, retrieval from it, and the reasoning token."""

import torch
from torch import Tensor, nn

from ragtrack_core.model.config import TEMPLATE_TOKENS, ModelConfig
from ragtrack_core.model.layers import CrossAttention, Linear, scaled_product

_EMPTY = -1e4
"""Added to an empty slot's similarity and attention. Half precision holds it."""


class KnowledgeBase(nn.Module):
    """Empty slots are rows of zeros at the end, so that the state has one shape from the first frame on."""

    orders: Tensor
    penalties: Tensor

    def __init__(self, size: int, top_k: int) -> None:
        super().__init__()
        self.top_k, slots = top_k, list(range(size))
        # For each count of entries, and for a known or a new text: where each slot comes from. The text is at `size`.
        orders = [[slots, [size if slot == count else slot for slot in slots]] for count in slots]
        orders += [[slots, [0, *slots[2:], size][:size]]]
        orders[0][0] = orders[0][1]
        emptiness = [
            [[float(count <= slot < size) for slot in order] for order in both] for count, both in enumerate(orders)
        ]
        self.register_buffer("orders", torch.tensor(orders, device="cpu"), persistent=False)
        self.register_buffer("penalties", _EMPTY * torch.tensor(emptiness, device="cpu"), persistent=False)

    def forward(self, knowledge: Tensor, text: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Append text: B x 1 x C to knowledge: B x K x C if it is new; when full, the second oldest leaves.

        Also returns the entries most like the text, and for each whether it is empty, as a bias for attention.
        """
        both = torch.cat([knowledge, text.to(knowledge.dtype)], 1)
        lengths = torch.linalg.vector_norm(both, dim=-1, keepdim=True)
        # An epsilon that half precision can hold, for runtimes that lower everything to it.
        directions = both / lengths.clamp(min=1e-4)
        similarity = (directions * directions[:, -1:]).sum(-1)  # A product of matrices would be rounded under autocast.
        count = (lengths[:, :-1, 0] > 0).sum(1)
        case = count, (similarity[:, :-1].sum(1) < count).long()
        order, penalty = self.orders[case], self.penalties[case]
        knowledge = both.gather(1, order[..., None].expand(-1, -1, both.shape[2]))
        nearest = (similarity.gather(1, order) + penalty).topk(self.top_k).indices
        return (
            knowledge,
            knowledge.gather(1, nearest[..., None].expand(-1, -1, both.shape[2])),
            penalty[:, : self.top_k],
        )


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
    pooling: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.guide = nn.Sequential(
            Linear(4 * config.width, config.guide_width, bias=False),
            nn.ReLU(),
            Linear(config.guide_width, config.width, bias=False),
            nn.Sigmoid(),
        )
        pooling = torch.block_diag(*(torch.full((1, n), 1 / n, device="cpu") for n in (1, 1, *[TEMPLATE_TOKENS] * 2)))
        self.register_buffer("pooling", pooling[None], persistent=False)
        self.knowledge = KnowledgeBase(config.knowledge_size, config.top_k)
        self.retrieve = CrossAttention(config.width, config.heads)
        self.augment = nn.ModuleList(Augmentation(config) for _ in range(2 if config.itpn else 1))

    def forward(self, references: Tensor, search: Tensor, knowledge: Tensor) -> tuple[Tensor, Tensor]:
        """Encoded tokens, each 2B x N x C. Returns the gated search tokens, and the next memory."""
        # The reasoning token, the text, and each template's mean.
        pooled = self.pooling.expand(references.shape[0], -1, -1) @ references
        reasoning = self.guide(pooled.flatten(1)[:, None])
        if self.config.use_reasoning:
            knowledge, retrieved, empty = self.knowledge(knowledge, references[:, 1:2])
            search = self.retrieve(search, retrieved.to(search.dtype), empty)
        else:
            reasoning = torch.zeros_like(reasoning)
        step = len(self.augment)
        queries = [augment(reasoning[i::step], search[i::step]) for i, augment in enumerate(self.augment)]
        query = queries[0] if step == 1 else torch.stack(queries, 1).flatten(0, 1)
        # Divided by the width to stay inside half precision; the head restores the authors' scale.
        gate = scaled_product(search, query.transpose(1, 2), 1 / self.config.width)
        gated = search * gate if self.config.itpn else torch.addcmul(search, search, gate)
        return gated, torch.cat([reasoning.to(knowledge.dtype), knowledge], 1)
