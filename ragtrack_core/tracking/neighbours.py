"""Short tracks of the target and of whoever was in view together with it."""

import math
from dataclasses import dataclass

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.flow import Patch, Shift
from ragtrack_core.tracking.identity import Signature
from ragtrack_core.tracking.motion import Prediction

_COASTING_SECONDS = 2.0
_VELOCITY_SECONDS = 0.4
_REACH, _REACH_A_SECOND = 0.4, 0.8
"""In sides: how far from its prediction a track may be found, and how that grows while it is unseen."""
_AGEING_UNDER_FLOW = 0.25
_KEPT_SECONDS = 2.0
_BESIDE = 2.0
"""In the target's sides."""
_MOST_NEIGHBOURS = 5
_CERTAIN_SCORE, _CERTAIN_UNSEEN, _CERTAIN_OVERLAP = 0.3, 1.0, 0.4
"""A track of a real object, followed without a break, rules out the candidate that it covers."""
_STEADY_FLOW = 0.6
_TOUCHING = 0.2
"""The share of the smaller of two boxes that may be in the other while they still count as apart."""


def apart(box: Box, other: Box) -> bool:
    return box.overlap(other) < _TOUCHING * min(box.w * box.h, other.w * other.h)


@dataclass(eq=False)
class Tracklet:
    """A box that moves with the scene, and goes on at its own velocity while it is unseen."""

    box: Box
    signature: Signature
    score: float = 1.0
    """The best that the network has given it."""
    velocity: complex = 0
    unseen: float = 0.0
    patch: Patch | None = None
    confusable: bool = False
    """Since it was last seen apart from the target, it has touched that or jumped."""

    def advance(self, seconds: float, camera: Shift) -> None:
        kept = math.exp(-seconds / _COASTING_SECONDS)
        self._move_to(camera.of(complex(*self.box.centre)) + self.velocity * _COASTING_SECONDS * (1 - kept))
        self.velocity *= kept
        self.unseen += seconds

    def follow(self, seconds: float, prediction: Prediction, target: Box | None) -> None:
        """Advance by flow, except close to a target in view, whose motion it would pick up."""
        frame, before, velocity = prediction.frame, complex(*self.box.centre), self.velocity
        self.advance(seconds, prediction.camera)
        clear = target is None or apart(self.box, target)
        self.confusable |= not clear
        flow = self.patch.flow(frame, complex(*self.box.centre) - before) if self.patch and clear else None
        if flow and flow.quality > _STEADY_FLOW:
            error = before + flow.step - complex(*self.box.centre)
            self.velocity = velocity + error / (seconds + _VELOCITY_SECONDS / 2)
            self.unseen -= (1 - _AGEING_UNDER_FLOW) * seconds
            self._move_to(before + flow.step)
        self.patch = Patch(frame, self.box) if clear else None

    def see(self, box: Box, signature: Signature) -> None:
        error = complex(*box.centre) - complex(*self.box.centre)
        self.velocity += error / (self.unseen + _VELOCITY_SECONDS) if self.distance(box) < 4 else -self.velocity
        self.box, self.signature, self.unseen = box, signature, 0.0

    def distance(self, box: Box) -> float:
        """In reaches."""
        return math.dist(box.centre, self.box.centre) / self.box.side / (_REACH + _REACH_A_SECOND * self.unseen)

    def _move_to(self, centre: complex) -> None:
        self.box = Box.around(centre.real, centre.imag, self.box.w, self.box.h)


class Neighbours:
    def __init__(self) -> None:
        self._tracklets: list[Tracklet] = []

    def advance(self, seconds: float, prediction: Prediction, target: Box | None) -> None:
        for tracklet in self._tracklets:
            tracklet.follow(seconds, prediction, target)
        self._tracklets = [tracklet for tracklet in self._tracklets if tracklet.unseen < _KEPT_SECONDS]

    def at(self, box: Box) -> Tracklet | None:
        """The neighbour that is expected here."""
        near = [tracklet for tracklet in self._tracklets if tracklet.distance(box) < 1.5]
        return min(near, key=lambda tracklet: tracklet.distance(box) + tracklet.unseen, default=None)

    def any_beside(self, box: Box) -> bool:
        return any(math.dist(one.box.centre, box.centre) < _BESIDE * box.side for one in self._tracklets)

    def rule_out(self, box: Box) -> bool:
        return any(
            one.box.iou(box) > _CERTAIN_OVERLAP
            for one in self._tracklets
            if one.score > _CERTAIN_SCORE and one.unseen < _CERTAIN_UNSEEN and not one.confusable
        )

    def see(self, frame: Frame, box: Box, score: float, signature: Signature, target: Box | None) -> None:
        """Only what is seen beside the target starts a track, which then goes on without it."""
        if tracklet := self.at(box):
            # Faint peaks can draw a track over to where the target comes back.
            has_jumped = score < _CERTAIN_SCORE and tracklet.box.iou(box) < _CERTAIN_OVERLAP
            tracklet.confusable = target is None and (tracklet.confusable or has_jumped)
            tracklet.see(box, signature if target else tracklet.signature)
            tracklet.score, tracklet.patch = max(tracklet.score, score), Patch(frame, box)
        elif target:

            def danger(one: Tracklet) -> float:
                return one.score / (1 + one.unseen) / (1 + math.dist(one.box.centre, target.centre) / target.side)

            self._tracklets.append(Tracklet(box, signature, score, patch=Patch(frame, box)))
            self._tracklets = sorted(self._tracklets, key=danger)[-_MOST_NEIGHBOURS:]
