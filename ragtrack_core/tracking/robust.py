"""The default policy: a verifier weighs every candidate, and a plain state machine acts on its probabilities."""

import math
from collections import deque
from collections.abc import Generator
from typing import NamedTuple

from ragtrack_core.model.config import SEARCH_GRID, ModelConfig
from ragtrack_core.result import Box, State
from ragtrack_core.runtime.engine import Answer, Query
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.crops import SEARCH_FACTOR, cut, peaks, search_region
from ragtrack_core.tracking.evidence import Knowledge, Sighting
from ragtrack_core.tracking.framing import Framing
from ragtrack_core.tracking.motion import Prediction
from ragtrack_core.tracking.neighbours import Tracklet
from ragtrack_core.tracking.policy import Looking, Policy, Verdict
from ragtrack_core.tracking.references import References, Template
from ragtrack_core.tracking.search import Search, exit_edge, inside
from ragtrack_core.tracking.verifier import Verifier, load_verifier


class Thresholds(NamedTuple):
    keep: float = 0.5
    """The probability at which a target stays `tracking`. Higher doubts sooner, also through partial cover."""
    regain: float = 0.85
    """The same for a jump, or after a miss. Higher takes fewer strangers, and finds the target later."""
    guess: float = 0.15
    """Less likely candidates are not followed up, and do not move an `uncertain` box."""
    learn: float = 0.93
    """Only surer views enter memory. Lower adapts faster, and may learn an occluder."""
    confirm_seconds: float = 0.15
    """A find away from the target's path has to hold for this long."""
    lost_seconds: float = 0.7
    """Of looking in vain, after which the target is `lost` and the whole image is searched."""
    refresh_seconds: float = 0.35
    """Between full passes, which see neighbours and renew the memory. Shorter is slower."""


_LIGHT_GRIDS = (8, 10, 12)
_WINDOW_MARGIN, _WINDOW_SPREADS = 0.3, 2.0
"""A light pass shows the box, a margin in sides, and this many standard deviations of its position."""
_MATCHES_A_LOOK = 2
_LONGEST_STEP = 0.25
"""A pause between looks counts as no more than this towards `lost`."""
_LONGEST_LIGHT_STEP = 0.1
"""The same towards the next full pass, or a slow processor would make nothing else."""
_RENEWAL_SCORE = 0.5
Asking = Generator[Query, Answer, list[Sighting]]


class Robust(Policy):
    def __init__(
        self,
        config: ModelConfig,
        frame: Frame,
        box: Box,
        verifier: Verifier | None = None,
        thresholds: Thresholds | None = None,
    ) -> None:
        self._config, self._verifier, self._limits = config, verifier or load_verifier(), thresholds or Thresholds()
        box = box.clipped(frame.size, 1)
        self.references = References(Template.cut(frame, box, frame.seeing(box), config.template_size))
        self._start: Frame | None = frame
        self._known, self._framing = Knowledge(box), Framing()
        self._templates = deque([self.references.first], maxlen=4)
        self._renewal: Template | None = None
        self._time = self._learned_at = frame.time
        self._size = frame.size
        self._missed = self._unrefreshed = 0.0
        self._search: Search | None = None
        self._suspect: Tracklet | None = None
        self._suspicion: list[tuple[float, float]] = []

    def look(self, prediction: Prediction) -> Looking:
        frame = prediction.frame
        if self._start:
            cameras = yield from self._begin(self._start)
            start, self._start = self._start, None
            if frame is start:
                return Verdict(State.TRACKING, 1.0, cameras, prediction.box, renewed=True)
        seconds = self._advance(prediction)
        sightings = yield from (self._recover(prediction) if self._missed else self._track(prediction, seconds))
        best = max(sightings, key=lambda sighting: sighting.probability)
        accepted = self._is_target(best, prediction)
        for other in sightings:
            if other.probability < self._limits.keep and other.box.iou(best.box) < 0.1 or not accepted:
                beside = accepted and best.probability > self._limits.learn
                if other.probability < self._limits.guess or beside:
                    self._known.neighbours.see(other.box, other.signature, beside)
        return self._accept(frame, best, sightings, seconds) if accepted else self._miss(prediction, best, seconds)

    def _advance(self, prediction: Prediction) -> float:
        frame = prediction.frame
        seconds, self._time = frame.time - self._time, frame.time
        if frame.size != self._size:
            self._known.rescale(frame.size[0] / self._size[0], frame.size[1] / self._size[1])
            self._size, self._search, self._suspect = frame.size, None, None
        self._known.advance(seconds, prediction)
        if self._suspect:
            self._suspect.advance(seconds, prediction.camera)
        return min(max(seconds, 1e-3), _LONGEST_STEP)

    def _begin(self, frame: Frame) -> Generator[Query, Answer, tuple[str, ...]]:
        """Learn from the user's own frame: the target, its surroundings, and how the user frames it."""
        box, identity = self._known.track.box, self._known.identity
        cameras, region = frame.seeing(box), search_region(box)
        answer = yield self.references.query(cut(frame, cameras, region, self._config.search_size))
        self.references.keep(answer, cameras)
        found = peaks(answer.maps, region)
        own = max(found, key=lambda peak: peak.box.iou(box))
        self._framing.learn(own.box, box)
        self._known.usual_score = max(own.score, 0.4)
        around = [box._replace(x=box.x + i * box.w, y=box.y + j * box.h) for i, j in ((1, 0), (-1, 0), (0, 1), (0, -1))]
        beside = [peak.box for peak in found if peak.box.iou(box) < 0.1]
        first, *others = (
            identity.signature(frame, cameras, answer.features, region, one) for one in (box, *beside, *around)
        )
        identity.learn(first, others)
        identity.follow(first)
        for other, signature in zip(beside, others, strict=False):
            self._known.neighbours.see(other, signature, beside_target=True)
        return tuple(cameras)

    def _track(self, prediction: Prediction, seconds: float) -> Asking:
        expected = inside(prediction.box, self._size)
        self._unrefreshed += min(seconds, _LONGEST_LIGHT_STEP)
        if self._unrefreshed < self._limits.refresh_seconds:
            sightings = yield from self._ask(prediction, expected, self._grid(expected, prediction.spread))
            if not sightings[0].light or max(one.probability for one in sightings) > self._limits.regain:
                return sightings
        if self._renewal:
            self.references.renew(self._renewal)
        self._unrefreshed, self._renewal = 0.0, None
        return (yield from self._ask(prediction, expected))

    def _recover(self, prediction: Prediction) -> Asking:
        frame, known = prediction.frame, self._known
        if self._suspect:
            return (yield from self._ask(prediction, inside(self._suspect.box, self._size)))
        lost = self._missed > self._limits.lost_seconds
        centre = (known.track.box if lost else prediction.box).centre
        expected = inside(Box.around(*centre, *known.usual_box[2:]), self._size)
        search = self._search = self._search or Search(expected, self._size)
        wide = search.wide(expected)
        sightings = yield from self._ask(prediction, wide if lost else expected)
        if max(one.probability for one in sightings) < self._limits.keep:
            templates = [self.references.first, *self._templates]
            for place in search.matches(frame, templates, expected, _MATCHES_A_LOOK if lost else 1):
                sightings += yield from self._ask(prediction, place, self._grid(place, 0))
        return sightings

    @staticmethod
    def _grid(box: Box, spread: float) -> int:
        reach = max(box.w, box.h) / box.side / 2 + _WINDOW_MARGIN + _WINDOW_SPREADS * spread
        return next((grid for grid in _LIGHT_GRIDS if grid * SEARCH_FACTOR / SEARCH_GRID >= 2 * reach), SEARCH_GRID)

    def _ask(self, prediction: Prediction, around: Box, grid: int = SEARCH_GRID) -> Asking:
        """The candidates in one crop, each with its probability. A smaller grid asks for a light pass."""
        frame, references = prediction.frame, self.references
        cameras = frame.seeing(around)
        cameras = [camera for camera in cameras if camera in references.first.crops] or cameras
        light = grid < SEARCH_GRID and references.has_context(cameras)
        grid = grid if light else SEARCH_GRID
        region = search_region(around, grid)
        answer = yield references.query(cut(frame, cameras, region, grid * self._config.patch), light=light)
        found, sightings = peaks(answer.maps, region), []
        for peak in found:
            box = self._framing.applied(peak.box)
            signature = self._known.identity.signature(frame, cameras, answer.features, region, box)
            rival = max((other.score for other in found if other is not peak), default=0.0)
            sightings.append(Sighting(box, peak.score, rival, signature, light))
        self._weigh(sightings, prediction)
        if not light and max(one.probability for one in sightings) > self._limits.keep:
            references.keep(answer, cameras)
        return sightings

    def _weigh(self, sightings: list[Sighting], prediction: Prediction) -> None:
        evidence = [self._evidence(sighting, prediction) for sighting in sightings]
        for sighting, probability in zip(sightings, self._verifier.probabilities(evidence), strict=True):
            sighting.probability = probability

    def _evidence(self, sighting: Sighting, prediction: Prediction) -> dict[str, float]:
        return self._known.evidence(sighting, prediction, self._missed)

    def _is_target(self, best: Sighting, prediction: Prediction) -> bool:
        limits, on_path = self._limits, best.box.iou(prediction.box) > 0.1
        if not best.box.overlap(Box(0, 0, *self._size)):
            return False
        if not self._missed:
            return best.probability > (limits.keep if on_path else limits.regain)
        if on_path and self._missed <= limits.lost_seconds:
            return best.probability > limits.regain
        if not (self._suspect and self._suspect.distance(best.box) < 2):
            self._suspicion = []
        self._suspicion.append((self._time, best.probability))
        held = [probability for _, probability in self._suspicion[-3:]]
        return self._time - self._suspicion[0][0] >= limits.confirm_seconds and sum(held) / len(held) > limits.regain

    def _accept(self, frame: Frame, best: Sighting, sightings: list[Sighting], seconds: float) -> Verdict:
        known, limits, box = self._known, self._limits, best.box.clipped(self._size, 2)
        continues = self._missed <= limits.lost_seconds
        known.held *= continues
        known.accept(best, seconds)
        self._missed, self._search, self._suspect, self._suspicion = 0.0, None, None, []
        # The one rule for what enters memory: a sure, new image of a target that has been held for a while.
        sure = frame.fresh and best.probability > limits.learn and (known.held > limits.refresh_seconds or continues)
        renewed = sure and not best.light and self._time - self._learned_at >= 0.9 * limits.refresh_seconds
        if renewed:
            self._learned_at = self._time
            known.identity.learn(best.signature, [one.signature for one in sightings if one.box.iou(best.box) < 0.1])
            known.usual_box = known.usual_box if exit_edge(box, self._size) else box
        if sure and best.score > _RENEWAL_SCORE:
            framed = self._framing.undone(best.box).clipped(self._size, 2)
            self._renewal = Template.cut(frame, framed, frame.seeing(box), self._config.template_size)
            if renewed:
                self._templates.append(self._renewal)
        strength = best.score if continues else None
        return Verdict(State.TRACKING, best.probability, tuple(best.signature), box, strength, renewed)

    def _miss(self, prediction: Prediction, best: Sighting, seconds: float) -> Verdict:
        known, limits, cameras = self._known, self._limits, tuple(best.signature)
        if self._missed <= limits.lost_seconds:
            known.edge = known.edge or exit_edge(known.track.box, self._size)
        self._missed += seconds
        self._renewal, self._suspect = None, None
        plausible = best.probability > limits.guess
        # A suspect that stays doubtful must not keep the search from other places.
        if best.probability > limits.keep and self._suspicion and len(self._suspicion) % 6:
            self._suspect = Tracklet(best.box, best.signature)
        else:
            self._suspicion = []
        if self._missed > limits.lost_seconds:
            return Verdict(State.LOST, 0.0, cameras, edge=known.edge)
        near = math.dist(best.box.centre, prediction.box.centre) < 2 * prediction.box.side
        guess = best.box.clipped(self._size, 2) if plausible and near else None
        return Verdict(State.UNCERTAIN, best.probability * bool(guess), cameras, guess, best.score, edge=known.edge)
