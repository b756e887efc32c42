"""What one search has found."""

from typing import NamedTuple

from ragtrack_core.language.views import thumbnail
from ragtrack_core.result import Candidate
from ragtrack_core.sensors.drawing import jpeg
from ragtrack_core.sensors.frame import Frame

_MOST_SHOWN = 8


class Findings(NamedTuple):
    """Of one search. Its frame is held, so that a target can still start on any of the candidates."""

    stamp: int = 0
    candidates: tuple[Candidate, ...] = ()
    pictures: tuple[bytes, ...] = ()
    """A small JPEG of each."""

    @classmethod
    def of(cls, frame: Frame, stamp: int, candidates: list[Candidate]) -> "Findings":
        shown = tuple(candidates[:_MOST_SHOWN])
        return cls(stamp, shown, tuple(jpeg(thumbnail(frame, one.box)) for one in shown))
