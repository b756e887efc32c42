"""What the tracker says about a target."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from ragtrack_core.errors import InputError


class Box(NamedTuple):
    """The top-left corner and the size, in RGB pixels."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def around(cls, x: float, y: float, w: float, h: float) -> "Box":
        return cls(float(x - w / 2), float(y - h / 2), float(w), float(h))

    @classmethod
    def checked(cls, values: Iterable[float], size: tuple[int, int]) -> "Box":
        """A user's box, refused unless it is sound and at least a quarter of it is in an image of this size."""
        try:
            box = cls(*map(float, values))
        except (TypeError, ValueError) as error:
            raise InputError(f"a box is four numbers, x, y, w and h, not {values!r:.80}") from error
        shown = "the box (x={:g}, y={:g}, w={:g}, h={:g})".format(*box)
        if not all(map(math.isfinite, box)):
            raise InputError(f"{shown} holds NaN or infinity")
        if min(box.w, box.h) < 1:
            raise InputError(f"{shown} has a negative size or one below a pixel")
        if box.share_in(size) < 1 / 4:
            raise InputError(f"{shown} is outside the {size[0]}x{size[1]} image")
        return box

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.w / 2, self.y + self.h / 2

    @property
    def side(self) -> float:
        """The side of a square of the same area."""
        return math.sqrt(self.w * self.h)

    def overlap(self, other: "Box") -> float:
        width = min(self.x + self.w, other.x + other.w) - max(self.x, other.x)
        height = min(self.y + self.h, other.y + other.h) - max(self.y, other.y)
        return max(width, 0) * max(height, 0)

    def share_in(self, size: tuple[float, float]) -> float:
        """The share of it that is inside an image of this size."""
        return self.overlap(Box(0, 0, *size)) / max(self.w * self.h, 1e-9)

    def iou(self, other: "Box") -> float:
        shared = self.overlap(other)
        return shared / (self.w * self.h + other.w * other.h - shared) if shared else 0.0

    def grown(self, factor: float) -> "Box":
        return Box.around(*self.centre, self.w * factor, self.h * factor)

    def scaled(self, x: float, y: float) -> "Box":
        return Box(self.x * x, self.y * y, self.w * x, self.h * y)

    def clipped(self, size: tuple[int, int], least: float) -> "Box":
        """The part inside an image of this size, at least `least` pixels each way."""
        x, y = min(max(0.0, self.x), size[0] - least), min(max(0.0, self.y), size[1] - least)
        right, bottom = min(self.x + self.w, size[0]), min(self.y + self.h, size[1])
        return Box(x, y, max(least, right - x), max(least, bottom - y))


def checked_point(values: Iterable[float], size: tuple[int, int]) -> tuple[float, float]:
    try:
        x, y = map(float, values)
    except (TypeError, ValueError) as error:
        raise InputError(f"a point is two numbers, x and y, not {values!r:.80}") from error
    if not (0 <= x <= size[0] and 0 <= y <= size[1]):
        raise InputError(f"the point (x={x:g}, y={y:g}) is outside the {size[0]}x{size[1]} image")
    return x, y


class Candidate(NamedTuple):
    """Something that a text may mean."""

    box: Box
    confidence: float
    """The probability that every word of the text holds for it."""
    doubt: str = ""
    """The words that hold least."""


class State(str, Enum):
    IDLE = "idle"
    TRACKING = "tracking"
    UNCERTAIN = "uncertain"
    LOST = "lost"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class Result:
    box: Box = Box(0, 0, 0, 0)
    """A best guess while uncertain; the last box while lost."""
    score: float = 0.0
    state: State = State.IDLE
    id: str = ""
    text: str = ""
    cameras: tuple[str, ...] = ()
    renewed: bool = False
    """The frame was confident enough to become a reference, which makes it worth describing."""
    velocity: tuple[float, float] = (0.0, 0.0)
    """Of the box in the image, in pixels a second."""
    answer_age: float = 0.0
    """Seconds from the last frame that the network has answered to this one."""
    edge: str = ""
    """`left`, `right`, `top` or `bottom`, once the target has left the image there."""
    confidence: float = 1.0
    """That the target was what its text asked for; 1 when it was given by a box or a point."""

    @property
    def seen(self) -> bool:
        return self.state is State.TRACKING
