"""MTE's text token: CLIP on a learnable prefix and the description."""

import html
from collections import OrderedDict
from collections.abc import Sequence
from functools import cache

import ftfy
import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor, nn

from ragtrack_core import hub
from ragtrack_core.model.config import ModelConfig
from ragtrack_core.model.layers import merge_heads, quick_gelu, split_heads

CONTEXT = 77
_PREFIX = "A sequence of a XX object: "
_LEARNED = slice(5, 7)
_START, _END = 49406, 49407


@cache
def _tokenizer() -> Tokenizer:
    return Tokenizer.from_file(str(hub.CLIP_WORDS.file()))


def _word_pieces(text: str) -> list[int]:
    """Cleaned as CLIP's training texts were. One that spells out a control token must not end the sentence early."""
    return [piece for piece in _tokenizer().encode(html.unescape(ftfy.fix_text(text))).ids if piece < _START]


def tokenize(texts: Sequence[str]) -> tuple[Tensor, Tensor]:
    """The pieces, and a mask of each text's end. Attention is causal, so they need no padding to the full context."""
    rows = [torch.tensor([_START, *_word_pieces(text)[: CONTEXT - 2], _END]) for text in texts]
    pieces = nn.utils.rnn.pad_sequence(rows, batch_first=True)
    return pieces, pieces == _END


def is_cut(description: str) -> bool:
    """Whether the description runs past CLIP's context."""
    return len(_word_pieces(_PREFIX + description)) > CONTEXT - 2


class ClipBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = nn.MultiheadAttention(width, max(1, width // 64))
        self.mlp = nn.ModuleDict({"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)})

    def forward(self, x: Tensor) -> Tensor:
        projected = F.linear(self.ln_1(x), self.attn.in_proj_weight, self.attn.in_proj_bias)
        query, key, value = split_heads(projected, 3 * self.attn.num_heads).chunk(3, 1)
        x = x + self.attn.out_proj(merge_heads(F.scaled_dot_product_attention(query, key, value, is_causal=True)))
        return x + self.mlp["c_proj"](quick_gelu(self.mlp["c_fc"](self.ln_2(x))))


class ClipText(nn.Module):
    """CLIP's text tower under OpenAI's names, returning every position's projected output."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.token_embedding = nn.Embedding.from_pretrained(torch.empty(_END + 1, width).uniform_(-0.03, 0.03))
        self.positional_embedding = nn.Parameter(torch.zeros(CONTEXT, width))
        self.transformer: nn.Module = nn.Sequential(
            OrderedDict(resblocks=nn.Sequential(*(ClipBlock(width) for _ in range(depth))))
        )
        self.ln_final = nn.LayerNorm(width)
        self.text_projection = nn.Parameter(torch.empty(width, width).uniform_(-0.07, 0.07))

    def forward(self, embedded: Tensor) -> Tensor:
        x = self.transformer(embedded + self.positional_embedding[: embedded.shape[1]])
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
