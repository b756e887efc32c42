"""A tracker whose answers take as long as on a robot, by a cost model, so that live runs repeat exactly."""

from unittest.mock import patch

from ragtrack_core import Tracker
from ragtrack_core.model.config import REFERENCE_TOKENS

SECONDS_A_TOKEN, SECONDS_A_PASS = 0.16e-3, 2e-3
"""Of `small` in int8 on one Zen 5 core."""
FRAME_SECONDS = 3e-3


class DelayedTracker(Tracker):
    slowness = 1.0
    _pending, _free_at = None, 0.0

    def update(self, rgb, thermal=None, time=None):
        frame = self.rig.frame(rgb, thermal, time)
        (target,) = self.loop.targets.values()
        while self._free_at < frame.time:
            if self._pending:
                target.accept(*self._pending, late=True)
                self._pending = None
            if not target.has_news():
                break
            look = target.look()
            with patch.object(self.engine, "step", wraps=self.engine.step) as step:
                self._pending = look, *self.answerer.answer([look])
            seconds = sum(self._cost(call.args[0][0]) for call in step.call_args_list)
            self._free_at = max(self._free_at, target.frame.time + FRAME_SECONDS) + self.slowness * seconds
        self.loop.advance(frame)
        return target.result

    def _cost(self, query):
        tokens = (query.crops.shape[1] // self.engine.config.patch) ** 2 + REFERENCE_TOKENS * (not query.context)
        return SECONDS_A_PASS + SECONDS_A_TOKEN * tokens * len(query.crops)
