"""The default policy: a verifier weighs every candidate, and a plain state machine acts on its probabilities."""

import math
from collections import deque
from collections.abc import Generator
from pathlib import Path

from ragtrack_core.model.config import SEARCH_GRID, ModelConfig
from ragtrack_core.result import Box, State
from ragtrack_core.runtime.engine import Answer, Query
from ragtrack_core.runtime.verifier import Verifier, load_verifier
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.album import Album, Snapshot, with_view
from ragtrack_core.tracking.evidence import Knowledge, Sighting
from ragtrack_core.tracking.exits import touches_edge
from ragtrack_core.tracking.eyes import Eyes, Glance
from ragtrack_core.tracking.motion import Prediction
from ragtrack_core.tracking.neighbours import Tracklet, apart
from ragtrack_core.tracking.policy import Looking, Policy, Verdict
from ragtrack_core.tracking.references import Template
from ragtrack_core.tracking.roll import Roll
from ragtrack_core.tracking.search import Search, inside
from ragtrack_core.tracking.slew import Slew, blurs
from ragtrack_core.tracking.thresholds import Thresholds
from ragtrack_core.tracking.turning import Turning

VERIFIER = Path(__file__).with_name("verifier.json")
_MATCHES_A_LOOK, _LOOKS_AT_A_ROLL = 2, 5
_LONGEST_STEP = 0.25
"""A pause between looks counts as no more than this towards `lost`."""
_LONGEST_LIGHT_STEP = 0.1
"""The same towards the next full pass, or a slow processor would make nothing else."""
_HURRIED_SPREAD = 0.5
"""The share of the motion's doubt that a narrow window allows for. A starved network allows for none."""
_STARVED_PROBING = 0.3
"""The share of its looks for look-alikes that a starved network still makes."""
_PATIENCE_WITH_A_GUESS = 0.2
_MOST_LOOKS_AT_A_SUSPECT, _SUSPECT_REACHES = 6, 5
_RENEWAL_SCORE = 0.5
_SECONDS_AWAY, _SECONDS_A_VIEW = 5.0, 1.0
"""For which a resumed target counts as missing, and for which each saved view counts as followed."""
_ON_PATH = 0.1
"""The IoU with the predicted box from which a candidate continues the track."""
_LOOK_ALIKE_SCORE, _LEAST_SCORE_AFTER_A_MISS = 0.08, 0.18
"""Weaker peaks are noise. In a scene unlike any that it knows, the verifier could take one for the target."""
_MOST_HALF_LIVES = 4
"""A doubtful answer has run out by then, and a sure one holds longer than further halving would say."""
Asking = Generator[Query, Answer, list[Sighting]]


def aged_probability(probability: float, half_lives: float) -> float:
    """With its odds halved this many times. Certainty stays."""
    weight = probability * 0.5 ** min(half_lives, _MOST_HALF_LIVES)
    return weight / (weight + (1 - probability))


class Robust(Policy):
    def __init__(
        self,
        config: ModelConfig,
        frame: Frame,
        box: Box,
        verifier: Verifier | None = None,
        thresholds: Thresholds | None = None,
        album: Album = (),
    ) -> None:
        """With an `album`, the target is not known to be in this frame, and `box` only says where it last was."""
        self._verifier, self._limits = verifier or load_verifier(VERIFIER), thresholds or Thresholds()
        box = box.clipped(frame.size, 1)
        self._known = Knowledge(box)
        self.album = album or (Snapshot.of(frame, box),)
        self._eyes = Eyes(config, self._known.identity, *(album[0] if album else (frame, box)))
        self.references, self._turning = self._eyes.references, Turning(self._eyes, self._known, self._limits)
        self._start: Frame | None = None if album else frame
        self._is_resuming = bool(album)
        self._templates = deque([self.references.first], maxlen=4)
        self._renewal: Template | None = None
        self._time = self._learned_at = self._renewed_at = frame.time
        self._size = frame.size
        self._missed = self._in_vain = self._unrefreshed = self._unprobed = 0.0
        self._probes = self._recoveries = 0
        self._slew: Slew | None = None
        self._search: Search | None = None
        self._survey: Search | None = None
        self._suspect: Tracklet | None = None
        self._suspicion: list[tuple[float, float]] = []
        self._surely_seen: tuple[Frame, list[Sighting], Box] | None = None

    @property
    def _is_lost(self) -> bool:
        return self._in_vain > self._limits.lost_seconds

    def look(self, prediction: Prediction) -> Looking:
        frame, limits, self._surely_seen = prediction.frame, self._limits, None
        if self._start:
            cameras = yield from self._begin(self._start)
            start, self._start = self._start, None
            if frame is start:
                return Verdict(State.TRACKING, 1.0, cameras, prediction.box, renewed=True)
        if self._is_resuming:
            yield from self._recall()
        seconds = self._advance(prediction)
        if blurs(prediction.sweep, prediction.box.side) and not self._missed:
            self._slew = self._slew or Slew()
            if self._slew.unconfirmed < limits.lost_seconds:
                return (yield from self._hold(prediction, seconds, self._slew))
        if self._slew:
            self.references.renew(self._templates[-1])
            self._slew, self._unrefreshed = None, limits.refresh_seconds
        sightings = yield from (
            self._recover(prediction, seconds) if self._missed else self._track(prediction, seconds, limits.keep)
        )
        best = max(sightings, key=lambda sighting: sighting.probability)
        if not self._is_target(best, prediction):
            self._follow_others(frame, [one for one in sightings if one.probability < limits.guess])
            return self._miss(prediction, best, seconds)
        verdict = self._accept(frame, best, seconds)
        self._unprobed += min(seconds, _LONGEST_LIGHT_STEP) * (_STARVED_PROBING if prediction.starved else 1)
        if self._is_sure(frame, best):
            self._surely_seen = frame, sightings, best.box
        return verdict

    def look_around(self) -> Generator[Query, Answer, None]:
        if self._surely_seen:
            frame, sightings, target = self._surely_seen
            if self._unprobed > self._limits.probe_seconds and self._unrefreshed:
                sightings += yield from self._probe(frame, target)
            self._note_others(frame, sightings, target)

    def aged(self, verdict: Verdict, seconds: float) -> Verdict:
        if verdict.state is not State.TRACKING:
            return verdict
        score = aged_probability(verdict.score, seconds / self._limits.half_life_seconds)
        return verdict._replace(state=State.TRACKING if score >= self._limits.keep else State.UNCERTAIN, score=score)

    def _advance(self, prediction: Prediction) -> float:
        frame = prediction.frame
        seconds, self._time = frame.time - self._time, frame.time
        if frame.size != self._size:
            self._known.rescale(frame.size[0] / self._size[0], frame.size[1] / self._size[1])
            self._size, self._search, self._survey, self._suspect = frame.size, None, None, None
        self._known.advance(seconds, prediction, in_view=not self._missed)
        if self._suspect:
            self._suspect.advance(seconds, prediction.camera)
        return min(max(seconds, 1e-3), _LONGEST_STEP)

    def _begin(self, frame: Frame) -> Generator[Query, Answer, tuple[str, ...]]:
        """Learn from the user's own frame: the target, its surroundings, and how the user frames it."""
        box, known = self._known.track.box, self._known
        glance = yield from self._eyes.glance(frame, box)
        self.references.keep(glance.answer, glance.cameras)
        known.usual_score = max(self._eyes.learn_framing(glance, box).score, 0.4)
        self._eyes.memorise(frame, glance, box)
        self._note_others(frame, glance.sightings, box)
        self._unprobed = self._limits.probe_seconds
        return tuple(glance.cameras)

    def _recall(self) -> Generator[Query, Answer, None]:
        """Build the memory again from the album, and begin as if the target had long been lost."""
        known, scores = self._known, list[float]()
        for frame, box in self.album:
            glance = yield from self._eyes.glance(frame, box)
            if scores:  # How much a new view of it usually differs.
                known.identity.follow(self._eyes.signature(frame, glance, box), _SECONDS_A_VIEW)
            else:
                self._eyes.learn_framing(glance, box)
            scores.append(max(glance.sightings, key=lambda sighting: sighting.box.iou(box)).score)
            self._eyes.memorise(frame, glance, box)
            self._templates.append(self._eyes.template(frame, box))
            self.references.renew(self._templates[-1])
            self.references.keep(glance.answer, glance.cameras)
        known.usual_score, known.held = max(sum(scores) / len(scores), 0.4), 0.0
        self._missed = self._in_vain = _SECONDS_AWAY
        self._is_resuming = False

    def _probe(self, frame: Frame, target: Box) -> Asking:
        """Beside the target, the network scores nothing else. With it hidden, it shows what it would take instead."""
        self._unprobed, self._probes = 0.0, self._probes + 1
        places, grid = [target], SEARCH_GRID
        if self._probes % 2 == 0:
            self._survey = self._survey or Search(target, self._size)
            places = self._survey.matches(frame, [self._templates[-1]], target, 1, [target.grown(2)]) or places
            grid = self._eyes.window(target)
        return (yield from self._eyes.glance(frame, places[0], grid, hidden=target.grown(1.15))).sightings

    def _note_others(self, frame: Frame, sightings: list[Sighting], target: Box) -> None:
        self._known.scenery.remember(frame, target)
        for other in sightings:
            if other.score > _LOOK_ALIKE_SCORE and apart(other.box, target):
                self._known.note_other(frame, other, target)

    def _follow_others(self, frame: Frame, others: list[Sighting]) -> None:
        """While the target is missing, what cannot be it keeps up the tracks of known neighbours."""
        for other in (one for one in others if one.score > _LOOK_ALIKE_SCORE):
            self._known.neighbours.see(frame, other.box, other.score, other.signature, None)

    def _track(self, prediction: Prediction, seconds: float, enough: float) -> Asking:
        """A window, by a light pass unless a full one is due. Then the whole crop, if nothing is likely `enough`."""
        expected = inside(prediction.box, self._size)
        self._unrefreshed += min(seconds, _LONGEST_LIGHT_STEP)
        if is_due := self._unrefreshed >= self._limits.refresh_seconds:
            self._refresh()
        grid = self._window(expected, prediction)
        sightings = yield from self._ask_any_way_up(prediction, expected, grid, afresh=is_due)
        likeliest = max(one.probability for one in sightings)
        if not sightings[0].light or likeliest > enough:
            return sightings
        if likeliest < self._limits.guess:
            prediction.warn()
        self._refresh()
        return (yield from self._ask(prediction, expected))

    def _window(self, around: Box, prediction: Prediction) -> int:
        """A narrow one answers sooner, but can show a neighbour without the target that would outscore it."""
        if not prediction.hurried or self._known.neighbours.any_beside(around):
            return self._eyes.window(around, prediction.spread)
        # Late answers raise the doubt, and the wider window would make the next one later still.
        return self._eyes.window(around, 0 if prediction.starved else prediction.spread * _HURRIED_SPREAD)

    def _refresh(self) -> None:
        if self._renewal:
            self.references.renew(self._renewal)
        self._unrefreshed, self._renewal = 0.0, None

    def _hold(self, prediction: Prediction, seconds: float, slew: Slew) -> Looking:
        """A blurred view can confirm the target's place. It says nothing of its size or absence, and is not learned."""
        expected = inside(prediction.box, self._size)
        is_full = slew.needs_full_pass(self.references, self._templates[-1], prediction.sweep / self._eyes.roll.turn)
        sightings = yield from self._ask(prediction, expected, None if is_full else self._window(expected, prediction))
        best = max(sightings, key=lambda sighting: sighting.probability)
        enough = self._limits.resume if slew.unconfirmed > self._limits.confirm_seconds else self._limits.keep
        is_elsewhere = best.box.iou(prediction.box) < _ON_PATH
        if best.probability < enough or is_elsewhere:
            # TF gives the target's place, so what is at a neighbour's instead is that neighbour, however alike.
            others = [one for one in sightings if is_elsewhere or one.probability < self._limits.keep]
            self._follow_others(prediction.frame, others)
            slew.unconfirmed += seconds
            return Verdict(State.UNCERTAIN, 0.0, (), conclusive=slew.unconfirmed > self._limits.confirm_seconds)
        slew.unconfirmed, box = 0.0, Box.around(*best.box.centre, *prediction.box[2:])
        self._known.track.see(box, best.signature)
        return Verdict(State.TRACKING, best.probability, tuple(best.signature), box, best.score)

    def _recover(self, prediction: Prediction, seconds: float) -> Asking:
        known, lost = self._known, self._is_lost
        if self._suspect:
            return (yield from self._ask(prediction, inside(self._suspect.box, self._size)))
        # By turns where its course leads, and where it was last seen, in case it has stopped or turned back.
        self._recoveries += 1
        centre = (known.last_place if self._recoveries % 4 > 1 else known.track.box if lost else prediction.box).centre
        expected = inside(Box.around(*centre, *known.usual_box[2:]), self._size)
        if lost:  # It may come back as it left, or as it began.
            self._eyes.roll = known.roll if self._recoveries // _LOOKS_AT_A_ROLL % 2 else Roll()
        search = self._search = self._search or Search(expected, self._size)
        wide = search.wide(expected)
        if known.guessed and not lost:
            sightings = yield from self._track(prediction, seconds, enough=self._limits.guess)
        else:
            sightings = yield from self._ask(prediction, wide) if lost else self._ask_any_way_up(prediction, expected)
        if max(one.probability for one in sightings) < self._limits.keep:
            templates = [self.references.first, *self._templates]
            for place in search.matches(prediction.frame, templates, expected, _MATCHES_A_LOOK if lost else 1):
                sightings += yield from self._ask(prediction, place, self._eyes.window(place))
        return sightings

    def _ask(self, prediction: Prediction, around: Box, grid: int | None = None) -> Asking:
        return self._judged((yield from self._eyes.glance(prediction.frame, around, grid)), prediction)

    def _ask_any_way_up(
        self, prediction: Prediction, around: Box, grid: int | None = None, afresh: bool = False
    ) -> Asking:
        frame, trial_grid = prediction.frame, grid or self._window(around, prediction)
        glance = yield from self._eyes.glance(frame, around, grid, afresh=afresh)
        glance = yield from self._turning.best_of(glance, frame, around, trial_grid, prediction.hurried)
        return self._judged(glance, prediction)

    def _judged(self, glance: Glance, prediction: Prediction) -> list[Sighting]:
        """The candidates in one crop, each with its probability."""
        sightings, answer, cameras, _, light = glance
        least = _LEAST_SCORE_AFTER_A_MISS if self._missed else _LOOK_ALIKE_SCORE
        for sighting in sightings:
            if sighting.score > least and not self._known.rules_out(sighting.box, self._size):
                sighting.probability = self._verifier.probability(self._evidence(sighting, prediction))
        if not light and max(one.probability for one in sightings) > self._limits.keep:
            self.references.keep(answer, cameras)
        return sightings

    def _evidence(self, sighting: Sighting, prediction: Prediction) -> dict[str, float]:
        return self._known.evidence(sighting, prediction, self._slew.unconfirmed if self._slew else self._missed)

    def _is_target(self, best: Sighting, prediction: Prediction) -> bool:
        limits, on_path = self._limits, best.box.iou(prediction.box) > _ON_PATH
        if not self._missed:
            return best.probability > (limits.keep if on_path else limits.resume)
        if on_path and not self._is_lost:
            return best.probability > (limits.regain if self._known.edge else limits.resume)
        if not (self._suspect and self._suspect.distance(best.box) < _SUSPECT_REACHES):
            self._suspicion = []
        self._suspicion.append((self._time, best.probability))
        held = [probability for _, probability in self._suspicion[-3:]]
        is_reachable = self._is_lost or self._known.sides_off_course(best.box) < limits.dash * self._missed
        has_held = self._time - self._suspicion[0][0] >= limits.confirm_seconds
        return is_reachable and has_held and sum(held) / len(held) > limits.regain

    def _is_sure(self, frame: Frame, sighting: Sighting) -> bool:
        """The one rule for what enters memory: a new image of a very probable target that has been held a while."""
        return (
            frame.fresh
            and sighting.probability > self._limits.learn
            and self._known.held > self._limits.confirm_seconds
        )

    def _accept(self, frame: Frame, best: Sighting, seconds: float) -> Verdict:
        known, limits, box = self._known, self._limits, best.box.clipped(self._size, 2)
        continues = not self._is_lost
        known.held *= continues
        known.accept(best, seconds, self._size)
        self._eyes.follow(best)
        self._missed = self._in_vain = self._recoveries = 0
        self._search, self._suspect, self._suspicion = None, None, []
        sure = self._is_sure(frame, best)
        has_new_camera = sure and not self.references.first.crops.keys() >= set(frame.seeing(box))
        is_plain = frame.fresh and best.score > _RENEWAL_SCORE and best.probability > limits.renew
        # Against an outdated template no view is plain, so without this it would never be replaced.
        is_overdue = sure and best.score > known.usual_score and self._time - self._renewed_at > limits.stale_seconds
        if has_new_camera or ((is_plain or is_overdue) and self._turning.is_settled):
            self._renewal, self._renewed_at = self._eyes.template(frame, best.box), self._time
        if renewed := sure and self._time - self._learned_at >= limits.refresh_seconds:
            self._learned_at = self._time
            known.identity.learn(best.signature)
            self.album = with_view(self.album, Snapshot.of(frame, box))
            known.usual_box = known.usual_box if touches_edge(box, self._size) else box
            self._templates.append(self._renewal or self.references.latest)
        strength = best.score if continues else None
        return Verdict(State.TRACKING, best.probability, tuple(best.signature), box, strength, renewed)

    def _miss(self, prediction: Prediction, best: Sighting, seconds: float) -> Verdict:
        known, limits, cameras = self._known, self._limits, tuple(best.signature)
        if not self._is_lost:
            known.edge = known.edge or known.exit.edge(known.track.box, self._size)
        near = math.dist(best.box.centre, prediction.box.centre) < 2 * prediction.box.side
        guess = best.box.clipped(self._size, 2) if near and best.probability > limits.guess else None
        self._missed += seconds
        self._in_vain += seconds * (_PATIENCE_WITH_A_GUESS if guess else 1)
        known.guessed = known.guessed + seconds if guess and not self._is_lost else 0.0
        self._renewal = self._suspect = None
        if best.probability > limits.keep and len(self._suspicion) % _MOST_LOOKS_AT_A_SUSPECT:
            self._suspect = Tracklet(best.box, best.signature)
        else:
            self._suspicion = []
        if self._is_lost:
            self.references.renew(self._templates[-1])
            return Verdict(State.LOST, 0.0, cameras, edge=known.edge)
        return Verdict(State.UNCERTAIN, best.probability * bool(guess), cameras, guess, best.score, edge=known.edge)
