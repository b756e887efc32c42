"""Where to look for a lost target, a bounded number of places on each frame."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Size
from ragtrack_core.tracking.crops import Candidate


def _sweep(last: Box, size: Size) -> Iterator[Box]:
    """The whole frame over and over, from the last position outwards, at a new scale each time round."""
    while True:
        for zoom in (1.15, 0.7, 1.8):
            like = Box.around(*last.centre, last.w * zoom, last.h * zoom)
            stride = max(3 * like.side, math.sqrt(size[0] * size[1]) / 40)
            counts = [math.ceil(extent / stride) for extent in size]
            axes = [(np.arange(count) + 0.5) * extent / count for count, extent in zip(counts, size, strict=True)]
            centres = [(x, y) for x in axes[0].tolist() for y in axes[1].tolist()]
            for centre in sorted(centres, key=lambda centre: math.dist(centre, last.centre)):
                yield Box.around(*centre, like.w, like.h)


class Search:
    def __init__(self, last: Box, size: Size) -> None:
        self.turn = 0
        self._last = last
        self._sweep = _sweep(last, size)
        self._visited: deque[Box] = deque(maxlen=6)

    def next_place(self) -> Box:
        """By turns the last position, where a hidden target tends to return, and the sweep's next."""
        return self._last if self.turn % 3 == 0 else next(self._sweep)

    def choose(self, proposals: list[Candidate], impostors: list[Box]) -> Box:
        """The best proposal not tried lately. Near ones are preferred, within a reach that grows with each turn."""
        reach = self._last.side * (4 + self.turn**2 / 4)
        self.turn += 1
        tried = [*self._visited, *impostors]
        fresh = [one for one in proposals if all(math.dist(one.box.centre, box.centre) > box.side for box in tried)]
        if not fresh:
            return next(self._sweep)
        best = max(fresh, key=lambda one: one.score - 0.15 * math.dist(one.box.centre, self._last.centre) / reach)
        self._visited.append(best.box)
        return best.box
