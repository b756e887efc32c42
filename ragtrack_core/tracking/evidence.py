"""Everything that speaks for or against a candidate, as numbers for the verifier."""

import math
from dataclasses import dataclass

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, Size
from ragtrack_core.tracking.exits import Exit
from ragtrack_core.tracking.flow import Shift
from ragtrack_core.tracking.identity import Identity, Signature
from ragtrack_core.tracking.motion import Prediction
from ragtrack_core.tracking.neighbours import Neighbours, Tracklet, apart
from ragtrack_core.tracking.roll import Roll
from ragtrack_core.tracking.scenery import Scenery

_SCORE_SECONDS, _DOUBT_SECONDS = 1.0, 0.3


@dataclass(eq=False)
class Sighting:
    box: Box
    score: float
    rival_score: float
    """The best other peak's in the same crop."""
    signature: Signature
    light: bool
    """From anything less than a full pass on the whole search crop."""
    roll: Roll
    upright: Box
    """In the picture that the network saw."""
    probability: float = 0.0


def _size_change(box: Box, other: Box) -> float:
    return abs(math.log(box.w / other.w)) + abs(math.log(box.h / other.h))


class Knowledge:
    """What has been learned about one target, against which sightings are weighed."""

    def __init__(self, box: Box) -> None:
        self.identity, self.neighbours, self.scenery = Identity(), Neighbours(), Scenery()
        self.track, self.image_track = Tracklet(box, {}), Tracklet(box, {})
        """In the scene, and in the image, where a target stays put while the camera follows it."""
        self._last_seen = Tracklet(box, {})
        self.guessed = 0.0
        """Seconds for which one doubtful candidate has been followed."""
        self.exit = Exit(box)
        self.usual_box = box
        """As of the last view that entered memory."""
        self.usual_score, self.roll = 0.6, Roll()
        self.doubt = 0.0
        """How improbable the recent sightings were. Continuing a doubtful track says little."""
        self.edge = ""
        self.held = 1.0
        """Seconds since the target was last found. The user's word counts as one."""

    @property
    def last_place(self) -> Box:
        return self._last_seen.box

    def advance(self, seconds: float, prediction: Prediction, in_view: bool) -> None:
        self.scenery.advance(prediction.camera)
        self.track.advance(seconds, prediction.camera)
        self.image_track.advance(seconds, Shift())
        self._last_seen.advance(seconds, prediction.camera)
        self.exit.advance(seconds, prediction.camera)
        # Flow jumps to a look-alike when the target vanishes, which is no sign that the two have met.
        target = self.track.box if apart(prediction.box, self.track.box) else prediction.box
        self.neighbours.advance(seconds, prediction, target if in_view else None)

    def rescale(self, x: float, y: float) -> None:
        self.track, self.image_track = (Tracklet(one.box.scaled(x, y), {}) for one in (self.track, self.image_track))
        self.usual_box, self.neighbours, self.scenery = self.usual_box.scaled(x, y), Neighbours(), Scenery()
        self.exit, self._last_seen = Exit(self.track.box), Tracklet(self.track.box, {})

    def sides_off_course(self, box: Box) -> float:
        return min(math.dist(box.centre, one.box.centre) / one.box.side for one in (self.track, self.image_track))

    def rules_out(self, box: Box, size: Size) -> bool:
        """What is not the target, whatever it looks like."""
        return self.neighbours.rule_out(box) or self.exit.rules_out(box, size) or not box.share_in(size)

    def accept(self, sighting: Sighting, seconds: float, size: Size) -> None:
        for track in (self.track, self.image_track):
            track.see(sighting.box, sighting.signature)
        self._last_seen = Tracklet(sighting.box, {})
        if sighting.roll != self.roll:
            self.usual_box, self.roll = sighting.box, sighting.roll
        self.exit.follow(self.track, size)
        self.identity.follow(sighting.signature, seconds)
        self.usual_score += (1 - math.exp(-seconds / _SCORE_SECONDS)) * (max(sighting.score, 0.3) - self.usual_score)
        self.doubt += (1 - math.exp(-seconds / _DOUBT_SECONDS)) * (1 - sighting.probability - self.doubt)
        self.held, self.guessed, self.edge = self.held + seconds, 0.0, ""

    def note_other(self, frame: Frame, other: Sighting, target: Box) -> None:
        """Something that is in view together with the target."""
        self.identity.learn_other(other.signature)
        self.neighbours.see(frame, other.box, other.score, other.signature, target)

    def evidence(self, sighting: Sighting, prediction: Prediction, missed: float) -> dict[str, float]:
        """`missed` is for how many seconds the target has been looked for in vain."""
        # A turn is no change of shape.
        box = Box.around(*sighting.box.centre, *self.roll.applied(sighting.upright, (0, 0))[2:])
        expected = prediction.box
        track = min(self.track, self.image_track, key=lambda one: one.distance(box))
        recent, size = math.exp(-missed / 0.5), prediction.frame.size
        sides = math.dist(box.centre, expected.centre) / expected.side
        neighbour = self.neighbours.at(box)
        claim = 0.0
        if neighbour:
            claim = math.exp(-(neighbour.distance(box) ** 2) - neighbour.unseen / 2) * min(2 * neighbour.score, 1)
        likeness = self.identity.compare(sighting.signature)
        unexplained = 1.01 - self.scenery.match(prediction.frame, sighting.box)
        return {
            "scenery": -math.log(unexplained),
            "scenery_lead": math.log((1.01 - min(likeness["patch_typical"], 1)) / unexplained),
            "score": math.log(sighting.score),
            "relative_score": min(sighting.score / self.usual_score, 1.3),
            "score_lead": sighting.score / (sighting.score + sighting.rival_score),
            "light": sighting.light,
            "overlap": box.iou(expected) * recent,
            "overlap_by_flow": box.iou(expected) * prediction.flow_quality * (not missed),
            "doubt": math.sqrt(self.doubt) * box.iou(expected) * recent,
            "distance": math.log1p(sides / (0.3 + min(prediction.spread, 3))) * recent,
            "track_distance": math.log1p(track.distance(box)),
            "nearness": math.exp(-math.dist(box.centre, track.box.centre) / track.box.side / 2),
            "size_change": _size_change(box, track.box) * recent,
            "unusual_size": _size_change(box, self.usual_box),
            "in_view": box.share_in(size),
            "small": max(0, math.log(24 / box.side)),
            "missed": math.log1p(missed / 0.2),
            "tracked": not missed,
            "guessed": box.iou(expected) * self.guessed / max(missed, 1e-3),
            "held": math.log1p(min(self.held, 5)) * (not missed),
            "left": bool(self.edge),
            "track_outside": 1 - track.box.share_in(size),
            "neighbour_claim": claim,
            "neighbour_nearer": claim * math.tanh(track.distance(box) - neighbour.distance(box)) if neighbour else 0.0,
            "neighbour_lead": claim * self.identity.lead_over(sighting.signature, neighbour.signature)
            if neighbour
            else 0.0,
            **likeness,
        }
