"""How far a run has got, by its steps or by the clock, and the learning rate there."""

import math
import time

from ragtrack_core.training.recipe import Recipe

_LONGEST_WARM_UP = 0.05
"""Of a timed run."""


class Schedule:
    def __init__(self, recipe: Recipe, seconds_before: float, started: float) -> None:
        self._recipe, self._origin = recipe, started - seconds_before

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._origin

    def done(self, step: int) -> float:
        """The share of the run."""
        return self.seconds / (60 * self._recipe.minutes) if self._recipe.minutes else step / self._recipe.steps

    def rate_factor(self, step: int, done: float) -> float:
        recipe, done = self._recipe, min(done, 1)
        decay = (
            (0.1 if done >= 0.5 else 1) if recipe.schedule == "step" else 0.02 + 0.49 * (1 + math.cos(math.pi * done))
        )
        warm = (step + 1) / max(1, recipe.warmup_steps)
        if recipe.minutes:
            # Reading the data may have taken the first of the time, so a few steps always warm up.
            warm = max(warm, min(done / _LONGEST_WARM_UP, (step + 1) / 10))
        return decay * min(1, warm)
