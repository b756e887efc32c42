"""A tracker whose answers take as long as on a robot, by a cost model, so that live runs repeat exactly."""

import math
from unittest.mock import patch

from ragtrack_core import Tracker
from ragtrack_core.model.config import REFERENCE_TOKENS

SECONDS_A_TOKEN, SECONDS_A_PASS = 0.14e-3, 2e-3
"""Of `small` in int8 on one Zen 5 core."""
FRAME_SECONDS = 3e-3


class DelayedTracker(Tracker):
    slowness = 1.0
    _pending, _due_at, _free_at, _warned_at = None, 0.0, 0.0, math.inf

    def update(self, rgb, thermal=None, time=None):
        frame = self.rig.frame(rgb, thermal, time)
        (target,) = self.loop.targets.values()
        while True:
            self.deliver_by(frame.time, target)
            if self._free_at >= frame.time or not target.has_news():
                break
            self.begin(target, max(self._free_at, target.frame.time + FRAME_SECONDS))
        target.motion.align()
        self.loop.advance(frame)
        return target.result

    def deliver_by(self, time, target):
        if self._warned_at < time:
            target.doubt()
            self._warned_at = math.inf
        if self._pending and self._due_at < time:
            target.accept(*self._pending, late=True)
            self._pending = None

    def begin(self, target, start):
        """Returns when the network is free again."""

        def now():
            return start + self.slowness * sum(self._cost(call.args[0][0]) for call in step.call_args_list)

        def warn():
            self._warned_at = now()

        def deliver(verdicts):
            self._pending, self._due_at = (look, *verdicts), now()

        look = target.look(warn)
        with patch.object(self.engine, "step", wraps=self.engine.step) as step:
            self.answerer.answer([look], deliver)
        self._free_at = now()
        return self._free_at

    def _cost(self, query):
        tokens = (query.crops.shape[1] // self.engine.config.patch) ** 2 + REFERENCE_TOKENS * (not query.context)
        return SECONDS_A_PASS + SECONDS_A_TOKEN * tokens * len(query.crops)
