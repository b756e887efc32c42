"""How the whole picture moved from one frame to the next: by optical flow, and by TF where that knows."""

from collections.abc import Callable

import cv2
import numpy as np

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, Size, grey
from ragtrack_core.tracking.flow import Moment, Shift, followed, lattice

_SCENE_SIDE = 160
_LEAST_POINTS = 10
_SHIFT_KEPT = 0.8
_ON_SCENE = lattice(7, 5, 0.85) + np.float32(0.5)
_LEAST_TURN, _FAST_TURN = 0.005, 0.03
"""In image widths a frame. Below the first TF says nothing, since it may not know of every joint."""
Mapping = Callable[[np.ndarray], np.ndarray]


def _turning(before: Frame, after: Frame) -> Mapping | None:
    """Where the camera's rotation takes complex points of the frame; NaN for those that it cannot place."""
    lens, size = after.lens, after.size
    if (
        lens is None
        or before.orientation is None
        or after.orientation is None
        or (before.lens, before.size) != (lens, size)
    ):
        return None
    rotation = lens.turn @ after.orientation.T @ before.orientation @ lens.turn.T

    def mapping(points: np.ndarray) -> np.ndarray:
        rays = lens.rays(np.column_stack([points.real, points.imag]), size)
        return lens.pixels(rays @ rotation.T, size) @ [1, 1j]

    return mapping


def _fitted(mapping: Mapping, size: Size) -> Shift | None:
    points = _ON_SCENE * size @ [1, 1j]
    moved = mapping(points)
    if (known := ~np.isnan(moved)).sum() < _LEAST_POINTS or np.abs(moved - points)[known].max() < _LEAST_TURN * size[0]:
        return None
    # A rotation does not change the scale, whatever it does to the picture's edges.
    points, moved = points[known], moved[known]
    turn = complex(np.vdot(points - points.mean(), moved - moved.mean()))
    return Shift(turn / abs(turn), complex(moved.mean() - turn / abs(turn) * points.mean()))


class CameraMotion:
    def __init__(self) -> None:
        self._previous: dict[tuple[str, Size], np.ndarray] = {}
        self._before: Frame | None = None
        self._last, self._followed_tf = Shift(), False

    def moment(self, frame: Frame) -> Moment:
        """The frame with the scene's shift. Where blur or an even picture hides that, the last one dies away."""
        middle, measured = complex(*frame.size) / 2, self._measured(frame)
        mapping, self._before = _turning(self._before, frame) if self._before else None, frame
        if mapping is None or (known := _fitted(mapping, frame.size)) is None:
            still = (
                Shift() if mapping and self._followed_tf else Shift(1, _SHIFT_KEPT * (self._last.of(middle) - middle))
            )
            self._last, self._followed_tf = measured or still, False
            return Moment(frame, self._last)

        def bend(point: complex) -> complex:
            return complex(np.nan_to_num(mapping(np.array([point]))[0] - known.of(point)))

        # Flow also sees the camera travel, which cancels the turn in an orbit. Only a fast turn makes it lose its grip.
        turned, flowed = known.of(middle) - middle, measured.of(middle) - middle if measured else 0
        has_slipped = abs(turned) > _FAST_TURN * frame.size[0] and abs(flowed - turned) > abs(flowed)
        self._last = measured if measured and not has_slipped else known
        self._followed_tf = True
        return Moment(frame, self._last, bend)

    def _measured(self, frame: Frame) -> Shift | None:
        width, _ = size = frame.reduced_size(_SCENE_SIDE)
        previous, self._previous = self._previous, {}
        points = (_ON_SCENE * size).astype(np.float32)
        for camera in frame.views if min(size) >= 16 else ():
            key, picture = (camera, frame.size), grey(frame.views[camera].averaged(Box(0, 0, *frame.size), size))
            self._previous[key] = picture
            if key not in previous:
                break
            before, after = followed(previous[key], picture, points)
            if len(before) >= _LEAST_POINTS:
                matrix, agree = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=0.7, maxIters=60)
                if matrix is not None and agree.sum() >= _LEAST_POINTS:
                    turn, offset = complex(*matrix[:, 0]), complex(*matrix[:, 2]) * frame.size[0] / width
                    return Shift(turn, offset) if abs(turn - 1) < 0.3 else None
        return None
