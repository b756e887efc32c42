"""OpenCV's CSRT behind the tracker's interface, as a baseline. It sees RGB, or thermal where there is none."""

from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.result import Box, Result, State
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.sensors.rig import Image, Rig


class Csrt:
    def __init__(self) -> None:
        if not hasattr(cv2, "TrackerCSRT"):
            raise InputError("this OpenCV has no CSRT; install opencv-contrib-python-headless")
        self.frame: Frame | None = None
        self.results: list[Result] = []
        self._rig = Rig(screened=False)
        self._tracker: Any = cv2.TrackerCSRT.create()

    def sibling(self) -> "Csrt":
        return Csrt()

    def add(self, rgb: Image, thermal: Image, box: Iterable[float] | None, text: str | None) -> Result:
        if box is None:
            raise InputError("CSRT needs a first box")
        picture = self._picture(rgb, thermal)
        first = Box.checked(box, picture.shape[1::-1])
        self._tracker.init(picture, tuple(map(round, first.clipped(picture.shape[1::-1], 3))))
        self.results = [Result(first, 1.0, State.TRACKING, "1")]
        return self.results[0]

    def update_together(self, trackers: Sequence["Csrt"], inputs: Sequence[tuple[Image, Image, float | None]]) -> None:
        for one, (rgb, thermal, _) in zip(trackers, inputs, strict=True):
            found, box = one._tracker.update(one._picture(rgb, thermal))
            lost = Result(one.results[0].box, 0.0, State.LOST, "1")
            one.results = [Result(Box(*box), 1.0, State.TRACKING, "1") if found else lost]

    def _picture(self, rgb: Image, thermal: Image) -> np.ndarray:
        self.frame = self._rig.frame(rgb, thermal)
        return cv2.cvtColor(self.frame.picture(next(iter(self.frame.views))), cv2.COLOR_RGB2BGR)
