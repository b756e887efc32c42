"""A target that turns in the image plane. The network is shown the picture turned back, with the target upright."""

import cmath
import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame

STEPS = 12
"""In a whole turn. The network itself copes with what lies between."""
_SQUARENESS = 1.6
"""Of the shape that is taken to fill a box: 1 for a rectangle, and 2 for an ellipse."""


class Roll(NamedTuple):
    steps: int = 0
    """Clockwise in the image."""

    @property
    def turn(self) -> complex:
        return cmath.rect(1, 2 * math.pi * self.steps / STEPS)

    def further(self, steps: int) -> "Roll":
        return Roll((self.steps + steps + STEPS // 2) % STEPS - STEPS // 2)

    def undone(self, frame: Frame, pivot: tuple[float, float]) -> Frame:
        if not self.steps:
            return frame
        matrix = np.eye(3)
        matrix[:2] = cv2.getRotationMatrix2D((pivot[0] - 0.5, pivot[1] - 0.5), -360 * self.steps / STEPS, 1)
        views = {
            camera: replace(view, from_frame=matrix if view.from_frame is None else view.from_frame @ matrix)
            for camera, view in frame.views.items()
        }
        return replace(frame, views=views)

    def applied(self, box: Box, pivot: tuple[float, float]) -> Box:
        """From the picture that is turned back to the real one."""
        if not self.steps:
            return box
        centre = complex(*pivot) + self.turn * (complex(*box.centre) - complex(*pivot))
        mixing = np.abs([[self.turn.real, self.turn.imag], [self.turn.imag, self.turn.real]])
        return Box.around(centre.real, centre.imag, *np.linalg.norm(mixing * box[2:], _SQUARENESS, 1).tolist())

    def upright(self, box: Box, like: Box) -> Box:
        """The box of this shape that, once turned, is as large as the given one."""
        if not self.steps:
            return box
        return Box.around(*box.centre, like.w, like.h).grown(box.side / self.applied(like, like.centre).side)
