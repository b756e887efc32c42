"""The default loop: it doubts, says when the target is lost, searches, and takes back only the same one."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ragtrack_core.result import Box, State
from ragtrack_core.runtime.engine import Answer, Engine, Query
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.appearance import Appearance
from ragtrack_core.tracking.crops import SEARCH_FACTOR, TEMPLATE_FACTOR, Candidate, cut, paint_out, peaks, square
from ragtrack_core.tracking.references import Template
from ragtrack_core.tracking.search import Search
from ragtrack_core.tracking.target import UPDATE_INTERVAL, Following, Target

K = dict(
    vel=0.5,
    sigma=1.2,
    keep=0.25,
    sizepen=1.0,
    agree=0.3,
    lost=8,
    thr=0.65,
    fine=0.45,
    proof=2.5,
    near=-1.0,
    stale=15,
    t2=0.0,
    turn=0,
    aw=0,
)
_LEAST_SIZE = 4


class _Sighting(NamedTuple):
    box: Box
    score: float
    memory: Tensor
    cameras: list[str]


_Looking = Generator[Query, Answer, list[_Sighting]]


def _size_change(box: Box, other: Box) -> float:
    return abs(math.log(box.w / other.w)) + abs(math.log(box.h / other.h))


def _distance(box: Box, other: Box) -> float:
    """In sides of the other box."""
    return math.dist(box.centre, other.centre) / other.side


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
        self._search: Search | None = None
        self._suspect: Box | None = None
        self._evidence: list[float] = []
        self.log = []

    def _rescale(self, x: float, y: float) -> None:
        super()._rescale(x, y)
        self._last_seen, self._guess = self._last_seen.scaled(x, y), self._guess.scaled(x, y)
        self._velocity *= x, y
        self._search = self._suspect = None

    def _cameras(self, frame: Frame, box: Box) -> list[str]:
        return [camera for camera, view in frame.views.items() if view.sees(box)] or list(frame.views)

    def _template(self, frame: Frame, box: Box) -> Template:
        region = square(box.centre, TEMPLATE_FACTOR * box.side)
        crops = cut(frame, self._cameras(frame, box), region, self.config.template_size)
        return Template(crops, (box.w / region.w, box.h / region.h))

    def _look(self, frame: Frame, around: Box, anchored: bool = False, anywhere: bool = False) -> _Looking:
        """The peaks of one crop, likeliest first. `anchored` asks with the first template alone."""
        cameras = self._cameras(frame, around)
        cameras = [camera for camera in cameras if camera in self.references.first.crops] or cameras
        region = square(around.centre, SEARCH_FACTOR * around.side)
        crops = cut(frame, cameras, region, self.config.search_size)
        for impostor in self._search.impostors() if self._search else ():
            paint_out(crops, region, impostor)
        maps, memory = yield self.references.query(crops, self.references.first if anchored else None)

        def likelihood(peak: Candidate) -> float:
            far = 0 if anywhere else _distance(peak.box, around) / K["sigma"]
            return peak.score / (1 + far**2) / (1 + K["sizepen"] * _size_change(peak.box, around))

        return [
            _Sighting(
                box.clipped(frame.size, _LEAST_SIZE),
                score * (box.overlap(Box(0, 0, *frame.size)) > 0.2 * box.w * box.h),
                memory,
                cameras,
            )
            for box, score in sorted(peaks(maps, region, 0.05), key=likelihood, reverse=True)
        ]

    def _follow(self, frame: Frame) -> Following:
        if not frame.views:
            self._miss(0.0, [])
        elif self.result.seen:
            yield from self._track(frame)
        else:
            yield from self._recover(frame)

    def _expected(self) -> Box:
        return Box.around(*(self._guess.centre + K["vel"] * self._velocity), self._guess.w, self._guess.h)

    def _track(self, frame: Frame) -> Following:
        expected = self._expected()
        anchored = frame.fresh and self.frames - self._anchored_at >= UPDATE_INTERVAL
        found, *others = yield from self._look(frame, expected, anchored)
        if anchored:
            self._anchored_at = self.frames
            self._anchor_agreed = found.score > K["agree"] and found.box.iou(expected) > 0.5
            if found.score < K["fine"] and self.references.latest is not self.references.first:
                (found, *others), anchored = (yield from self._look(frame, expected)), False
        steady = _distance(found.box, expected) < 0.5 and _size_change(found.box, expected) < 0.6
        if steady and found.score > max(K["keep"], 0.7 * self._usual_score):
            overdue = self._anchor_agreed and self.frames - self._renewed_at >= K["stale"] and found.score > K["thr"]
            self._accept(frame, found, may_renew=anchored or (overdue and self._weigh(frame, found) > K["t2"]))
        else:
            self._settle_nearby(frame, [found, *others], expected)

    def _settle_nearby(self, frame: Frame, sightings: list[_Sighting], expected: Box) -> None:
        """Take the first sighting that passes for the target. Failing that, move the guess with a faint one."""
        faint = None
        for found in sightings[:3]:
            distance = _distance(found.box, expected)
            if found.score > 0.1 and (evidence := self._weigh(frame, found)) > -4.5:
                # Staying where the target was is evidence too, which fades as doubt grows.
                prior = 2.5 * max(0, 1 - distance / 0.6) / (1 + self._doubt)
                if found.score > K["keep"] and evidence + prior > K["near"] + min(2, 0.4 * self._doubt):
                    self._accept(frame, found, may_renew=False)
                    return
                faint = faint or (found if distance < 0.6 and evidence > -3 else None)
        if faint:
            self._guess = self._eased(faint)
        self._miss(sightings[0].score, sightings[0].cameras, 0.3 if faint else 1)

    def _recover(self, frame: Frame) -> Following:
        """Two crops a frame: where the target was or the sweep has got to, and the most promising place."""
        search = self._search = self._search or Search(self._last_seen, frame.size)
        search.next_frame()
        nearby = self.result.state is State.UNCERTAIN and self._doubt <= K["lost"]
        if nearby:
            self._settle_nearby(frame, (yield from self._look(frame, self._expected())), self._expected())
            if self.result.seen:
                return
        places = [] if nearby or self._suspect else [search.next_place()]
        if self._suspect is None:
            places.append(search.choose(self._appearance.propose(frame, frame.views, self._last_seen, search.turn)))
        best, evidence = None, -0.5
        for place in [self._suspect] if self._suspect else places:
            sightings = yield from self._look(frame, place, anywhere=self._suspect is None)
            for found in sightings[:2]:
                if found.score > 0.3 and (weight := self._weigh(frame, found)) > evidence:
                    best, evidence = found, weight
        self._evidence = [*(self._evidence if self._suspect else ()), evidence]
        self._suspect = best.box if best and len(self._evidence) < 6 else None
        if best and len(self._evidence) >= 3 and sum(self._evidence[1:]) > K["proof"] and best.score > 0.4:
            self._accept(frame, best, may_renew=False)
        elif not nearby:
            self._miss(0.0, sightings[0].cameras)

    def _weigh(self, frame: Frame, found: _Sighting) -> float:
        """Roughly the log odds that a sighting is the target. A clear look-alike is hidden from the next crops."""
        own, elsewhere, colour = self._appearance.compare(frame, found.cameras, found.box)
        score = min(found.score / self._usual_score, 1.1)
        evidence = 5.5 * score + 7 * min(own, 0.9) - 14 * max(elsewhere, 0.5) + 2 * max(colour, 0.5) - 1.8
        if self._search and found.score > 0.4 and elsewhere > max(0.8, own + 0.12):
            self._search.reject(found.box)
        self.log.append((self.frames, found.box, found.score, own, elsewhere, colour, evidence))
        return evidence

    def _eased(self, found: _Sighting) -> Box:
        """The size follows a weak sighting only in part."""
        last, trust = self._guess, min(1, 2 * found.score)
        return Box.around(
            *found.box.centre, last.w + trust * (found.box.w - last.w), last.h + trust * (found.box.h - last.h)
        )

    def _accept(self, frame: Frame, found: _Sighting, may_renew: bool) -> None:
        box = self._eased(found)
        step = np.subtract(box.centre, self._guess.centre) if self.result.seen else 0
        self._velocity += 0.5 * (step - self._velocity)
        self._usual_score += 0.1 * (max(found.score, 0.45) - self._usual_score)
        self._last_seen = self._guess = box
        self._doubt, self._search, self._suspect = 0, None, None
        self.references.memory = found.memory
        renewed = may_renew and frame.fresh and found.score > K["thr"]
        if renewed:
            self._anchor_agreed, self._renewed_at = False, self.frames
            self.references.renew(self._template(frame, box))
        if frame.fresh and found.score > 0.9 * self._usual_score and self.frames - self._learned_at >= UPDATE_INTERVAL:
            self._learned_at = self.frames
            self._appearance.learn(frame, box)
        self._report(box, found.score, State.TRACKING, found.cameras, renewed)

    def _miss(self, score: float, cameras: list[str], doubt: float = 1) -> None:
        self._doubt += doubt
        self._velocity *= 0.7
        self._anchor_agreed = False
        if self._doubt > K["lost"]:
            self._report(self._last_seen, 0.0, State.LOST, cameras)
        else:
            self._report(self._guess, min(score, K["keep"]), State.UNCERTAIN, cameras)
