"""Bringing a target that started on an earlier frame up to the newest."""

import time

import cv2
import numpy as np

from ragtrack_core.live.history import History
from ragtrack_core.tracking.target import Target

_LEAST_GAP, _DUE_GAP = 0.19, 4.0
"""Seconds of footage after a stop before another may be made, and before one is due however well flow follows."""
_LAST_STRETCH = 0.5
"""This close to the newest frame, a look is better spent on that."""
_LEAST_SPEED = 3.0
"""Stops lie at least this many times as far apart as they take, so that it gains on the camera."""
_NEWEST_SHARE = 0.3
"""The last stop's share in the mean of what they take."""
_ALIKE = 0.8
"""Below this correlation with its picture at the last stop, the box may have slipped or been covered."""
_PICTURE = 12, 12
_ALIGN_GAP = 0.09
"""Seconds of footage between alignments, each of which takes as long as flow does for two frames."""
_SLICE_SECONDS = 0.001
"""The longest that a camera's frame has to wait for this."""


def _pictures(target: Target) -> dict[str, np.ndarray]:
    """Of the part in view: the black beyond the image's edge would make any two alike."""
    frame = target.frame
    box = target.motion.estimate.box.clipped(frame.size, 1)
    return {camera: frame.views[camera].averaged(box, _PICTURE) for camera in frame.seeing(box)}


class CatchUp:
    """Flow takes it through every frame. It stops for the network only where flow's word is not enough."""

    def __init__(self, target: Target, newest: float) -> None:
        self.target, self.at_stop = target, False
        target.behind = newest > target.frame.time
        self._stop_seconds, self._stopped_at = 0.0, newest
        self._aligned_at = target.frame.time
        self._set_off()

    def answered(self, newest: float) -> None:
        self._stop_seconds += _NEWEST_SHARE * (newest - self._stopped_at - self._stop_seconds)
        self.at_stop = False
        self._set_off()

    def proceed(self, history: History) -> None:
        deadline, target = time.monotonic() + _SLICE_SECONDS, self.target
        while target.behind and not self.at_stop and time.monotonic() < deadline:
            if moment := history.following(target.frame.time):
                target.advance(moment)
            if target.frame.time - self._aligned_at > _ALIGN_GAP:
                self._aligned_at = target.frame.time
                target.motion.align()
            self._stopped_at = newest = history.at(0).time
            target.behind = newest > target.frame.time
            self.at_stop = newest - target.frame.time > _LAST_STRETCH and self._needs_look()

    def _set_off(self) -> None:
        self._left_at, self._seen = self.target.frame.time, _pictures(self.target)

    def _needs_look(self) -> bool:
        frame = self.target.frame
        gap = frame.time - self._left_at
        if not frame.views or gap < max(_LEAST_GAP, _LEAST_SPEED * self._stop_seconds):
            return False
        return gap >= _DUE_GAP or not self.target.motion.following or self._likeness() < _ALIKE

    def _likeness(self) -> float:
        now, before = _pictures(self.target), self._seen
        matches = (cv2.matchTemplate(now[one], before[one], cv2.TM_CCOEFF_NORMED) for one in now.keys() & before)
        return max((match.item() for match in matches), default=0)
