"""Where to look for a lost target, a bounded number of places at a time."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, Size
from ragtrack_core.tracking.references import Template

_ZOOMS = (1.0, 0.7, 1.4)
_PATCH_SIDE = 10
_MOST_PIXELS = 320 * 240
_MOST_TILES_ACROSS = 13
_TRIED_PLACES = 12
_NEARNESS = 0.1
"""The correlation that a match loses by being a whole image away from where the target should be."""


def inside(box: Box, size: Size) -> Box:
    """The nearest box of the same size whose centre is in the image."""
    x, y = (min(max(0, at), extent) for at, extent in zip(box.centre, size, strict=True))
    return Box.around(x, y, box.w, box.h)


def _tiles(last: Box, size: Size) -> Iterator[Box]:
    """The whole frame over and over, from the last position outwards, at a new scale each time round."""
    while True:
        for zoom in _ZOOMS:
            like = last.grown(1.2 * zoom)
            stride = max(3 * like.side, max(size) / _MOST_TILES_ACROSS / 3)
            counts = [math.ceil(extent / stride) for extent in size]
            axes = [(np.arange(count) + 0.5) * extent / count for count, extent in zip(counts, size, strict=True)]
            centres = [(x, y) for x in axes[0].tolist() for y in axes[1].tolist()]
            for centre in sorted(centres, key=lambda centre: math.dist(centre, last.centre)):
                yield Box.around(*centre, like.w, like.h)


def _correlation(frame: Frame, template: Template, like: Box, scale: float) -> np.ndarray | None:
    """Of the target in a template with every place in the frame, at this scale."""
    size = max(1, round(frame.size[0] * scale)), max(1, round(frame.size[1] * scale))
    small = max(3, round(like.w * scale)), max(3, round(like.h * scale))
    cameras = [camera for camera in frame.views if camera in template.crops]
    if not cameras or small[0] > size[0] or small[1] > size[1]:
        return None
    scenes, patches = [], []
    for camera in cameras:
        crop, channels = template.crops[camera], slice(3 if camera == "rgb" else 1)
        x, y = (int(len(crop) * max(0, 1 - 1.1 * share) / 2) for share in template.size)
        patch = cv2.resize(crop[y : len(crop) - y, x : len(crop) - x], small, interpolation=cv2.INTER_AREA)
        scenes.append(frame.views[camera].averaged(Box(0, 0, *frame.size), size)[..., channels])
        patches.append(patch[..., channels])
    return cv2.matchTemplate(np.dstack(scenes), np.dstack(patches), cv2.TM_CCOEFF_NORMED)


class Search:
    def __init__(self, last: Box, size: Size) -> None:
        self._turn = 0
        self._tiles = _tiles(inside(last, size), size)
        self._tried: deque[Box] = deque(maxlen=_TRIED_PLACES)

    def wide(self, expected: Box) -> Box:
        """By turns where the target should be, and the next tile of a sweep."""
        self._turn += 1
        return expected if self._turn % 2 else next(self._tiles)

    def matches(
        self, frame: Frame, templates: list[Template], expected: Box, count: int, avoid: Sequence[Box] = ()
    ) -> list[Box]:
        """The best places not tried lately; each turn takes another of the templates, and another scale."""
        template, zoom = templates[self._turn % len(templates)], _ZOOMS[self._turn // 2 % len(_ZOOMS)]
        aspect = math.sqrt(template.size[0] / template.size[1])
        like = Box(0, 0, zoom * expected.side * aspect, zoom * expected.side / aspect)
        scale = min(_PATCH_SIDE / like.side, math.sqrt(_MOST_PIXELS / (frame.size[0] * frame.size[1])), 1)
        if (match := _correlation(frame, template, like, scale)) is None:
            return []
        x, y = ((np.arange(n) / scale + extent / 2) for n, extent in zip(match.shape[::-1], like[2:], strict=True))
        match -= _NEARNESS * np.hypot(x - expected.centre[0], y[:, None] - expected.centre[1]) / max(frame.size)

        def rule_out(box: Box) -> None:
            rows, columns = (
                np.searchsorted(axis, [at - box.side, at + box.side])
                for axis, at in zip((y, x), box.centre[::-1], strict=True)
            )
            match[slice(*rows), slice(*columns)] = -1

        for box in (*self._tried, *avoid):
            rule_out(box)
        places = []
        for _ in range(count):
            column, row = cv2.minMaxLoc(match)[3]
            places.append(Box.around(x[column], y[row], like.w, like.h))
            rule_out(places[-1])
        self._tried.extend(places)
        return places
