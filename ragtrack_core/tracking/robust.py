"""The default loop: it doubts, says when the target is lost, searches, and takes back only the same one."""

import math
from collections import deque
from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ragtrack_core.result import Box, State
from ragtrack_core.runtime.engine import Answer, Engine, Query
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.appearance import Appearance, Likeness
from ragtrack_core.tracking.crops import SEARCH_FACTOR, TEMPLATE_FACTOR, Candidate, cut, paint_out, peaks, square
from ragtrack_core.tracking.references import Template
from ragtrack_core.tracking.search import Search
from ragtrack_core.tracking.target import UPDATE_INTERVAL, UPDATE_THRESHOLD, Following, Target

_LEAST_SIZE = 4
_LEAST_SCORE = 0.25
_CONVINCING = 1.5
_LOST_ABOVE_DOUBT = 8
_RENEWAL_OVERDUE = 20
_IMPOSTOR_FRAMES = 30


class _Sighting(NamedTuple):
    box: Box
    score: float
    memory: Tensor
    cameras: list[str]


def _size_change(box: Box, other: Box) -> float:
    return abs(math.log(box.w / other.w)) + abs(math.log(box.h / other.h))


def _distance(box: Box, other: Box) -> float:
    """In sides of the other box."""
    return math.dist(box.centre, other.centre) / other.side


def _cameras(frame: Frame, box: Box) -> list[str]:
    return [camera for camera, view in frame.views.items() if view.sees(box)] or list(frame.views)


class RobustTarget(Target):
    def __init__(self, engine: Engine, frame: Frame, box: Box, text: str = "", id: str = "1") -> None:
        box = box.clipped(frame.size, 1)
        super().__init__(engine, frame, box, text, id)
        self._appearance = Appearance(frame, box)
        self._last_seen = self._guess = box
        self._velocity = np.zeros(2)
        self._usual_score = 0.6
        self._doubt = 0.0
        self._anchored_at = self._learned_at = self._renewed_at = 0
        self._anchor_agreed = False
        self._impostors: deque[tuple[int, Box]] = deque(maxlen=4)
        self._search: Search | None = None
        self._suspect: Box | None = None
        self._evidence: list[float] = []

    def _rescale(self, x: float, y: float) -> None:
        super()._rescale(x, y)
        self._last_seen, self._guess = self._last_seen.scaled(x, y), self._guess.scaled(x, y)
        self._velocity *= x, y
        self._search = self._suspect = None
        self._impostors.clear()

    def _template(self, frame: Frame, box: Box) -> Template:
        region = square(box.centre, TEMPLATE_FACTOR * box.side)
        crops = cut(frame, _cameras(frame, box), region, self.config.template_size)
        return Template(crops, (box.w / region.w, box.h / region.h))

    def _follow(self, frame: Frame) -> Following:
        if not frame.views:
            self._miss(0.0, [])
        elif self.result.seen:
            yield from self._track(frame)
        else:
            yield from self._recover(frame)

    def _track(self, frame: Frame) -> Following:
        """A template renewed from its predecessor's answer drifts onto the background. So every fifth frame is asked
        with the first template alone, and only that answer is learned, unless none has been sure for long."""
        expected, references = self._expected(), self.references
        anchored = frame.fresh and self.frames - self._anchored_at >= UPDATE_INTERVAL
        found, *others = yield from self._look(frame, expected, anchored)
        if anchored:
            self._anchored_at = self.frames
            self._anchor_agreed = found.score > 0.3 and found.box.iou(expected) > 0.5
            if found.score < 0.45 and references.latest is not references.first:
                (found, *others), anchored = (yield from self._look(frame, expected)), False
        steady = _distance(found.box, expected) < 0.5 and _size_change(found.box, expected) < 0.6
        unbroken = self._appearance.continuity(frame, found.cameras, found.box) > 0.5
        if steady and unbroken and found.score > max(_LEAST_SCORE, 0.7 * self._usual_score):
            overdue = self._anchor_agreed and self.frames - self._renewed_at >= _RENEWAL_OVERDUE
            sure = frame.fresh and found.score > UPDATE_THRESHOLD
            self._accept(frame, found, renew=sure and (anchored or (overdue and self._weigh(frame, found) > 0)))
        else:
            self._settle_nearby(frame, [found, *others], expected)

    def _settle_nearby(self, frame: Frame, sightings: list[_Sighting], expected: Box) -> None:
        """Take the first sighting that passes for the target. Failing that, move the guess with a faint one."""
        faint = None
        for found in (one for one in sightings[:3] if one.score > 0.1):
            distance, likeness = _distance(found.box, expected), self._compare(frame, found)
            if likeness.is_another and distance > 0.25:
                continue
            # Being where the target just was counts for much, and less and less as doubt grows.
            prior = 3.5 * max(0, 1 - distance / 2.5) / (1 + self._doubt)
            evidence = likeness.evidence(found.score / self._usual_score) + prior
            # A jump may be to a neighbour, so it has to convince without that.
            jumped = _distance(found.box, self._last_seen) > 0.8 + math.hypot(*self._velocity) / expected.side
            needed = _CONVINCING + prior if jumped else min(_CONVINCING, 0.5 * self._doubt - 0.5)
            if found.score > _LEAST_SCORE and likeness.own > 0.38 and evidence > needed:
                self._accept(frame, found)
                return
            if distance < 2.5 and evidence > (-7 if distance < 0.6 else -2):
                faint = faint or found
        if faint:
            self._guess = self._eased(faint).clipped(frame.size, _LEAST_SIZE)
        self._miss(sightings[0].score, sightings[0].cameras, 0.3 if faint else 1)

    def _recover(self, frame: Frame) -> Following:
        """Two crops a frame at most. A find away from the target's last place has to hold for three frames."""
        search = self._search = self._search or Search(self._last_seen, frame.size)
        nearby = self.result.state is State.UNCERTAIN
        if nearby:
            self._settle_nearby(frame, (yield from self._look(frame, self._expected())), self._expected())
            if self.result.seen:
                return
        if self._suspect:
            places = [self._suspect]
        else:
            self._evidence = []
            proposals = self._appearance.propose(frame, self._last_seen, search.turn)
            places = [*([] if nearby else [search.next_place()]), search.choose(proposals, self._known_impostors())]
        best, evidence = None, -1.0
        for place in places:
            sightings = yield from self._look(frame, place, anywhere=self._suspect is None)
            for found in sightings[:2]:
                if found.score > 0.3 and (weight := self._weigh(frame, found)) > evidence:
                    best, evidence = found, weight
        self._evidence.append(evidence)
        self._suspect = best.box if best and len(self._evidence) < 6 else None
        if best and len(self._evidence) >= 3 and sum(self._evidence[-3:]) > 2.5 * _CONVINCING:
            self._accept(frame, best)
        elif not nearby:
            self._miss(0.0, sightings[0].cameras)

    def _look(
        self, frame: Frame, around: Box, anchored: bool = False, anywhere: bool = False
    ) -> Generator[Query, Answer, list[_Sighting]]:
        """The peaks of one crop, likeliest first. Known look-alikes are hidden, or they would draw the network."""
        first, cameras = self.references.first, _cameras(frame, around)
        cameras = [camera for camera in cameras if camera in first.crops] or cameras
        region = square(around.centre, SEARCH_FACTOR * around.side)
        crops = cut(frame, cameras, region, self.config.search_size)
        for impostor in self._known_impostors():
            if anywhere or not impostor.overlap(around):
                paint_out(crops, region, impostor)
        maps, memory = yield self.references.query(crops, first if anchored else None)

        def likelihood(peak: Candidate) -> float:
            far = 0 if anywhere else _distance(peak.box, around) / 1.2
            return peak.score / (1 + far**2) / (1 + _size_change(peak.box, around))

        sightings = []
        for box, score in sorted(peaks(maps, region, 0.05), key=likelihood, reverse=True):
            in_view = box.overlap(Box(0, 0, *frame.size)) > 0.2 * box.w * box.h
            sightings.append(_Sighting(box.clipped(frame.size, _LEAST_SIZE), score * in_view, memory, cameras))
        return sightings

    def _compare(self, frame: Frame, found: _Sighting) -> Likeness:
        likeness = self._appearance.compare(frame, found.cameras, found.box)
        if found.score > 0.4 and likeness.is_another:
            self._impostors.append((self.frames, found.box))
        return likeness

    def _weigh(self, frame: Frame, found: _Sighting) -> float:
        return self._compare(frame, found).evidence(found.score / self._usual_score)

    def _known_impostors(self) -> list[Box]:
        return [box for frame, box in self._impostors if self.frames - frame < _IMPOSTOR_FRAMES]

    def _expected(self) -> Box:
        x, y = self._guess.centre + 0.5 * self._velocity
        return Box.around(x, y, self._guess.w, self._guess.h)

    def _eased(self, found: _Sighting) -> Box:
        """The size follows a sighting only in part, and less if it is weak or the change is as small as jitter."""
        trust = min(1, 2 * found.score) * min(1, 0.5 + 2 * _size_change(found.box, self._guess))
        last, new = self._guess, found.box
        return Box.around(*new.centre, last.w + trust * (new.w - last.w), last.h + trust * (new.h - last.h))

    def _accept(self, frame: Frame, found: _Sighting, renew: bool = False) -> None:
        box = self._eased(found).clipped(frame.size, _LEAST_SIZE)
        step = np.subtract(box.centre, self._guess.centre) if self.result.seen else 0
        self._velocity += 0.5 * (step - self._velocity)
        self._usual_score += 0.1 * (max(found.score, 0.45) - self._usual_score)
        self._last_seen = self._guess = box
        self._doubt, self._search, self._suspect = 0, None, None
        self.references.memory = found.memory
        if renew:
            self._anchor_agreed, self._renewed_at = False, self.frames
            self.references.renew(self._template(frame, box))
        if frame.fresh and found.score > 0.9 * self._usual_score and self.frames - self._learned_at >= UPDATE_INTERVAL:
            self._learned_at = self.frames
            self._appearance.learn(frame, box)
        self._report(box, found.score, State.TRACKING, found.cameras, renew)

    def _miss(self, score: float, cameras: list[str], doubt: float = 1) -> None:
        self._doubt += doubt
        self._velocity *= 0.7
        self._anchor_agreed = False
        if self._doubt > _LOST_ABOVE_DOUBT:
            self._report(self._last_seen, 0.0, State.LOST, cameras)
        else:
            self._report(self._guess, min(score, _LEAST_SCORE), State.UNCERTAIN, cameras)
