"""Noticing that a target has turned in the image plane, and by how much."""

import math
from collections.abc import Generator

from ragtrack_core.result import Box
from ragtrack_core.runtime.engine import Answer, Query
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.evidence import Knowledge
from ragtrack_core.tracking.eyes import Eyes, Glance
from ragtrack_core.tracking.roll import Roll
from ragtrack_core.tracking.thresholds import Thresholds

_MOST_STEPS = 4
_RETRY_SECONDS, _RETRY_SCORE = 0.3, 0.8
"""After a try in vain, the next waits this long, or for the score to fall to this share."""
_LIKENESS_WORTH, _FURTHER_GAIN = 2.0, 0.15
"""Once turned, score and likeness are added up. Another roll has to gain this much; upright may lose as much."""
_CHECKS_TO_SETTLE = 4
Glancing = Generator[Query, Answer, Glance]


def _score(glance: Glance) -> float:
    return glance.sightings[0].score


class Turning:
    def __init__(self, eyes: Eyes, known: Knowledge, limits: Thresholds) -> None:
        self._eyes, self._known, self._limits = eyes, known, limits
        self._tried_at, self._tried_score, self._checks = -math.inf, 0.0, 0

    @property
    def is_settled(self) -> bool:
        """Until then no template may be cut, since one at a wrong roll would confirm that roll."""
        return not self._eyes.roll.steps or self._checks >= _CHECKS_TO_SETTLE

    def best_of(self, glance: Glance, frame: Frame, around: Box, grid: int, hurried: bool) -> Glancing:
        """This glance, or one at another roll that shows the target plainly better. Seeking that takes three passes."""
        score, usual, roll, limits = _score(glance), self._known.usual_score, self._eyes.roll, self._limits
        is_due = frame.time - self._tried_at > _RETRY_SECONDS
        if not hurried and score < limits.turn_below * usual and (is_due or score < _RETRY_SCORE * self._tried_score):
            other = yield from self._climb(frame, around, grid)
            gain, likeness = self._gains(other, glance)
            is_better = gain > limits.turn_score and likeness > limits.turn_likeness
        elif roll.steps and is_due:
            tried = (Roll(), roll.further(1), Roll(), roll.further(-1))[self._checks % _CHECKS_TO_SETTLE]
            other, is_better = (yield from self._eyes.glance(frame, around, grid, roll=tried)), False
            self._checks += 1
        else:
            return glance
        if roll.steps:
            gain, likeness = self._gains(other, glance)
            is_better |= gain + _LIKENESS_WORTH * likeness > (
                _FURTHER_GAIN if other.sightings[0].roll.steps else -_FURTHER_GAIN
            )
        if is_better:
            self._checks = 0
            return other
        self._tried_at, self._tried_score = frame.time, score
        return glance

    def _climb(self, frame: Frame, around: Box, grid: int) -> Glancing:
        """The better of the two next rolls, and on that way for as long as the score rises."""

        def at(steps: int) -> Glancing:
            return self._eyes.glance(frame, around, grid, roll=self._eyes.roll.further(steps))

        sides = {-1: (yield from at(-1)), 1: (yield from at(1))}
        best = sides[way := max(sides, key=lambda way: _score(sides[way]))]
        for steps in range(2, _MOST_STEPS + 1):
            if _score(further := (yield from at(steps * way))) < _score(best):
                break
            best = further
        return best

    def _gains(self, other: Glance, glance: Glance) -> tuple[float, float]:
        new, old = (self._known.identity.pose_likeness(one.sightings[0].signature) for one in (other, glance))
        return (_score(other) - _score(glance)) / self._known.usual_score, new - old
