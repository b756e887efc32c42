"""What a user asks to be followed, and where that turns out to be."""

from collections.abc import Iterable
from typing import NamedTuple

from ragtrack_core.errors import InputError
from ragtrack_core.language.choice import LEAST_CONFIDENCE
from ragtrack_core.language.request import checked_text
from ragtrack_core.result import Box


class Wish(NamedTuple):
    """Beside a box or a point, a text only describes. Alone, it is searched for."""

    text: str = ""
    box: Iterable[float] | None = None
    point: Iterable[float] | None = None
    least_confidence: float = LEAST_CONFIDENCE

    @property
    def is_search(self) -> bool:
        return self.box is None and self.point is None

    def checked(self) -> "Wish":
        text = checked_text(self.text or "")
        if self.is_search and not text:
            raise InputError("the request is empty: give a box, a point or a text")
        if self.box is not None and self.point is not None:
            raise InputError("give a box or a point, not both")
        return self._replace(text=text)


class Start(NamedTuple):
    box: Box
    text: str
    confidence: float = 1.0
