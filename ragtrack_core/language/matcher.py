"""SigLIP, as the judge of whether a picture shows what a text says."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor

from ragtrack_core import hub
from ragtrack_core.language.kinds import with_article
from ragtrack_core.language.parts import Definition, Part, Texts
from ragtrack_core.language.pretrained import load_model

SIZE, GRID, WIDTH = 160, 10, 768
"""Half the cost of its own 224 pixels, and as good at colours on crops of this size."""
_CONTEXT, _END = 64, 1
_SCALE, _BIAS = 117.3, -12.9


class MatcherImage(Definition):
    source = hub.MATCHER

    def __init__(self) -> None:
        super().__init__()
        self.tower = load_model("SiglipModel", self.source, attn_implementation="eager").vision_model

    def examples(self) -> dict[str, Tensor]:
        return {"pictures": torch.zeros(1, SIZE, SIZE, 3, dtype=torch.uint8)}

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        output = self.tower(pictures.permute(0, 3, 1, 2).float() / 127.5 - 1, interpolate_pos_encoding=True)
        return F.normalize(output.pooler_output, dim=-1), output.last_hidden_state


class MatcherText(Definition):
    source = hub.MATCHER
    stays_loaded = False

    def __init__(self) -> None:
        super().__init__()
        self.tower = load_model("SiglipModel", self.source, attn_implementation="eager").text_model

    def examples(self) -> dict[str, Tensor]:
        return {"pieces": torch.ones(1, _CONTEXT, dtype=torch.long)}

    def forward(self, pieces: Tensor) -> tuple[Tensor]:
        return (F.normalize(self.tower(pieces).pooler_output, dim=-1),)


class Glimpse(NamedTuple):
    embedding: np.ndarray
    tokens: np.ndarray
    """One for each cell of the grid."""


class Matcher:
    def __init__(self, device: torch.device, threads: int, usual: Sequence[str]) -> None:
        self._tokenizer = Tokenizer.from_file(str(hub.MATCHER.folder() / "tokenizer.json"))
        self._image = Part(MatcherImage, device, threads)
        self._texts = Texts(Part(MatcherText, device, threads), self._tokenize, usual)

    def see(self, pictures: Sequence[np.ndarray]) -> list[Glimpse]:
        return list(map(Glimpse, *self._image(np.stack(pictures))))

    def logits(self, glimpse: Glimpse, things: Sequence[str]) -> np.ndarray:
        """For things such as "red car". A difference of 1 is odds of e to 1."""
        return _SCALE * self._texts(things) @ glimpse.embedding + _BIAS

    def similarities(self, thing: str, others: Sequence[str]) -> np.ndarray:
        return self._texts(others) @ self._texts([thing])[0]

    def _tokenize(self, thing: str) -> list[int]:
        text = f"a photo of {with_article(thing)}".replace("-", " ")
        pieces = [piece for piece in self._tokenizer.encode(text).ids if piece != _END][: _CONTEXT - 1]
        return pieces + [_END] * (_CONTEXT - len(pieces))
