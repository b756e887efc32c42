"""Short tracks of the target and of whoever was in view together with it."""

import math
from dataclasses import dataclass

from ragtrack_core.result import Box
from ragtrack_core.tracking.flow import Shift
from ragtrack_core.tracking.identity import Signature

_COASTING_SECONDS = 2.0
_VELOCITY_SECONDS = 0.4
_REACH, _REACH_A_SECOND = 0.4, 0.8
"""In sides: how far from its prediction a track may be found, and how that grows while it is unseen."""
_KEPT_SECONDS = 3.0
_MOST_NEIGHBOURS = 8


@dataclass(eq=False)
class Tracklet:
    """A box that moves with the scene, and goes on at its own velocity while it is unseen."""

    box: Box
    signature: Signature
    velocity: complex = 0
    unseen: float = 0.0
    sightings: int = 1

    def advance(self, seconds: float, camera: Shift) -> None:
        kept = math.exp(-seconds / _COASTING_SECONDS)
        centre = camera.of(complex(*self.box.centre)) + self.velocity * _COASTING_SECONDS * (1 - kept)
        self.box = Box.around(centre.real, centre.imag, self.box.w, self.box.h)
        self.velocity *= kept
        self.unseen += seconds

    def see(self, box: Box, signature: Signature) -> None:
        error = complex(*box.centre) - complex(*self.box.centre)
        self.velocity += error / (self.unseen + _VELOCITY_SECONDS) if self.distance(box) < 4 else -self.velocity
        self.box, self.signature, self.unseen, self.sightings = box, signature, 0.0, self.sightings + 1

    def distance(self, box: Box) -> float:
        """In reaches."""
        return math.dist(box.centre, self.box.centre) / self.box.side / (_REACH + _REACH_A_SECOND * self.unseen)


class Neighbours:
    def __init__(self) -> None:
        self._tracklets: list[Tracklet] = []

    def advance(self, seconds: float, camera: Shift) -> None:
        for tracklet in self._tracklets:
            tracklet.advance(seconds, camera)
        self._tracklets = [tracklet for tracklet in self._tracklets if tracklet.unseen < _KEPT_SECONDS]

    def at(self, box: Box) -> Tracklet | None:
        """The neighbour that is expected here."""
        near = [tracklet for tracklet in self._tracklets if tracklet.distance(box) < 1.5]
        return min(near, key=lambda tracklet: tracklet.distance(box) + tracklet.unseen, default=None)

    def see(self, box: Box, signature: Signature, beside_target: bool) -> None:
        """Only what is seen beside the target starts a track, which then goes on without it."""
        if (tracklet := self.at(box)) and tracklet.unseen:
            tracklet.see(box, signature)
        elif beside_target and not tracklet:
            self._tracklets.append(Tracklet(box, signature))
            self._tracklets = sorted(self._tracklets, key=lambda one: one.unseen)[:_MOST_NEIGHBOURS]
