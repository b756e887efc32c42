"""MTE's text token: CLIP on a learnable prefix and the description."""

from collections.abc import Sequence
from functools import cache

import torch
import torch.nn.functional as F
from open_clip.tokenizer import SimpleTokenizer
from open_clip.transformer import QuickGELU, Transformer
from torch import Tensor, nn

from ragtrack_core.model.config import ModelConfig

CONTEXT = 77
_PREFIX = "A sequence of a XX object: "
_LEARNED = slice(5, 7)
_START, _END = 49406, 49407
_tokenizer = cache(SimpleTokenizer)


def _word_pieces(text: str) -> list[int]:
    # A description that spells out a control token must not end the sentence early.
    return [piece for piece in _tokenizer().encode(text) if piece < _START]


def tokenize(texts: Sequence[str]) -> tuple[Tensor, Tensor]:
    """The pieces, and a mask of each text's end. Attention is causal, so they need no padding to the full context."""
    rows = [torch.tensor([_START, *_word_pieces(text)[: CONTEXT - 2], _END]) for text in texts]
    pieces = nn.utils.rnn.pad_sequence(rows, batch_first=True)
    return pieces, pieces == _END


def is_cut(description: str) -> bool:
    """Whether the description runs past CLIP's context."""
    return len(_word_pieces(_PREFIX + description)) > CONTEXT - 2


class ClipText(nn.Module):
    """CLIP's text tower under OpenAI's names, returning every position's projected output."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.token_embedding = nn.Embedding.from_pretrained(torch.empty(_END + 1, width).uniform_(-0.03, 0.03))
        self.positional_embedding = nn.Parameter(torch.zeros(CONTEXT, width))
        self.transformer = Transformer(width, depth, max(1, width // 64), act_layer=QuickGELU)
        self.ln_final = nn.LayerNorm(width)
        self.text_projection = nn.Parameter(torch.empty(width, width).uniform_(-0.07, 0.07))

    def forward(self, embedded: Tensor) -> Tensor:
        length = embedded.shape[1]
        causal = embedded.new_full((length, length), -torch.inf).triu(1)
        x = self.transformer(embedded + self.positional_embedding[:length], attn_mask=causal)
        return self.ln_final(x) @ self.text_projection


class TextEncoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.clip = ClipText(config.text_width, config.text_depth).requires_grad_(False)
        self.prefix = nn.Parameter(torch.zeros(2, config.text_width))
        self.position = nn.Parameter(torch.zeros(config.width)) if config.itpn else None
        self.proj = None if config.itpn else nn.Linear(config.text_width, config.width)

    def forward(self, descriptions: Sequence[str]) -> Tensor:
        """One token for each description: B x C."""
        pieces, ends = (
            t.to(self.prefix.device, non_blocking=True) for t in tokenize([_PREFIX + text for text in descriptions])
        )
        prefix = F.pad(self.prefix, (0, 0, _LEARNED.start, pieces.shape[1] - _LEARNED.stop))
        outputs = self.clip(self.clip.token_embedding(pieces) + prefix)
        feature = (outputs[:, _LEARNED].sum(1) + (outputs * ends[..., None]).sum(1)) / 3
        return feature + self.position if self.proj is None else self.proj(F.normalize(feature, dim=-1))
