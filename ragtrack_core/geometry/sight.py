"""A box as directions in its camera's optical frame: x right, y down, z forward."""

import math
from typing import NamedTuple

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.result import Box
from ragtrack_core.sensors.lens import Lens

_CUT_PIXELS = 2
"""A box this close to the image's edge may go on beyond it."""
_EDGE_NORMALS = np.array([[-1, 0], [0, -1], [1, 0], [0, 1]])
_USUAL_SHAPE = 0.3
_FROM_ABOVE = 0.35
"""The cosine of the depression from which a target's two ends merge with its middle."""


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / (math.sqrt(vector @ vector) or 1)


class Upright(NamedTuple):
    """The two ends of the axis of something that stands in a box."""

    foot: np.ndarray
    head: np.ndarray
    width: float
    """In radians."""
    foot_is_cut: bool
    head_is_cut: bool


class Sight:
    def __init__(self, box: Box, lens: Lens) -> None:
        self.box, self.lens = box, lens
        if not (all(map(math.isfinite, box)) and min(box.w, box.h) > 0 and box.share_in(lens.size)):
            raise InputError("the box is outside CameraInfo's {:g}x{:g} image".format(*lens.size))
        points = np.add(box.centre, [[0, 0], [1, 0], [0, 1]])
        rays = lens.rays(points, lens.size)
        if not math.dist(lens.pixels(rays[:1], lens.size)[0], box.centre) < 1:
            raise InputError("CameraInfo's distortion cannot be undone at the box; calibrate out to the corners")
        self.ray, *beside = rays @ lens.turn
        self._steps = np.array(beside) - self.ray
        self.pixel = float(np.linalg.norm(self._steps, axis=1).mean())
        """In radians, here."""
        gaps = box.x, box.y, lens.size[0] - box.x - box.w, lens.size[1] - box.y - box.h
        self._cuts = _EDGE_NORMALS[np.less(gaps, _CUT_PIXELS)]

    @property
    def is_cut(self) -> bool:
        return bool(len(self._cuts))

    def upright(self, up: np.ndarray) -> Upright:
        """`up` is in the optical frame, so the camera may be on its side. From above, the foot is under the middle."""
        box, sine = self.box, abs(float(self.ray @ up))
        down = unit(np.linalg.solve(self._steps @ self._steps.T, self._steps @ (self.ray * (self.ray @ up) - up)))
        x, y = np.maximum(np.abs(down), 1e-9)
        # The box is that of a leaning rectangle. At 45 degrees it cannot show the shape, so a usual one counts too.
        equations = np.array([[x, y], [y, x], [-x * y * _USUAL_SHAPE / 2, x * y / 2]])
        across = max(0.0, float(np.linalg.solve(equations.T @ equations, equations.T @ [box.w, box.h, 0])[1]))
        along = (box.w - across * y) / x if x > y else (box.h - across * x) / y
        # Seen from higher up, part of the box's length is the target's footprint.
        reach = max(0, along - across * sine**3) / 2 * min(1, math.sqrt(max(0, 1 - sine**2)) / _FROM_ABOVE)
        to_foot = np.clip(reach * down, (-box.w / 2, -box.h / 2), (box.w / 2, box.h / 2))
        foot, head = self.lens.rays(np.add(box.centre, [to_foot, -to_foot]), self.lens.size) @ self.lens.turn
        outward = self._cuts @ down
        return Upright(foot, head, across * self.pixel, bool((outward > 0.7).any()), bool((outward < -0.7).any()))
