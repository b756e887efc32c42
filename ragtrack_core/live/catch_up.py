"""Bringing a target that started on an earlier frame up to the newest."""

import math
import time

from ragtrack_core.live.history import History
from ragtrack_core.tracking.target import BACKED_SECONDS, Target

_FEW_STOPS, _SHORT_LAG, _STOP_SECONDS = 3, 3.0, 0.2
"""A short lag gets a few stops, to be over soon. Over a longer one, flow alone would lose the target."""
_SLICE_SECONDS = 0.001
"""The longest that a camera's frame has to wait for this."""


class CatchUp:
    """Flow takes it through every frame. It stops for the network at a few, evenly spaced, of which the last is
    recent enough to back a box on the newest."""

    def __init__(self, target: Target, newest: float) -> None:
        self.target, lag = target, newest - target.frame.time
        count = min(_FEW_STOPS, math.floor(2 * lag / BACKED_SECONDS))
        count += math.floor(max(0, lag - _SHORT_LAG) / _STOP_SECONDS)
        self._stops = [target.frame.time + lag * (stop + 1) / count for stop in range(count)]
        target.behind = lag > 0

    @property
    def at_stop(self) -> bool:
        return bool(self._stops and self.target.frame.views) and self.target.frame.time >= self._stops[0] - 1e-6

    def answered(self) -> None:
        while self.at_stop:
            del self._stops[0]

    def proceed(self, history: History) -> None:
        deadline = time.monotonic() + _SLICE_SECONDS
        while self.target.behind and not self.at_stop and time.monotonic() < deadline:
            if moment := history.following(self.target.frame.time):
                self.target.advance(moment)
            self.target.behind = history.following(self.target.frame.time) is not None
