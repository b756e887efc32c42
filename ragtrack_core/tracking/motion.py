"""Where a target is on every frame, and carrying an answer about an earlier frame up to the newest."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.anchor import Anchor
from ragtrack_core.tracking.filter import Estimate, Odometry
from ragtrack_core.tracking.flow import Moment, Patch, Shift

_VELOCITY_SECONDS = 0.05
_COASTING_SECONDS = 0.5
_FLOW_ALONE_SECONDS = 0.05
"""For this long after an answered frame, flow has not drifted enough to be worth aligning."""
_SAME_PLACE = 0.5
"""Below this IoU between an answer and its prediction, the flow since then was of something else."""
_MOST_FRAMES_REDONE = 20
_COARSE_REACH = 0.25
"""In sides: how far a coarse match may overrule a turn from TF."""
_LEAST_FOR_FLOW = 0.6
"""A box with a smaller share in the image coasts, since flow would follow what stays behind."""
_SIZE_LIMITS = 2.0, 2.0
"""The least size in pixels, and the largest in images."""


class Prediction(NamedTuple):
    """What motion alone says about a frame. `camera` to `resized` are since the previous prediction."""

    frame: Frame
    box: Box
    spread: float
    """The centre's standard deviation, in sides of the box."""
    camera: Shift
    flow_quality: float
    frames: int
    resized: bool
    sweep: complex = 0
    """The target's velocity in the image, in sides a second, while TF says that the camera turns."""
    hurried: bool = False
    """Live answers are so far apart that a pass more on this frame costs more than it tells."""
    starved: bool = False
    """They are so far apart that only the cheapest passes can keep the box backed."""
    warn: Callable[[], object] = lambda: None
    """To be called when a first pass finds nothing, so that the box is not `tracking` during further ones."""


class Motion:
    def __init__(self, frame: Frame, box: Box) -> None:
        self.frame, self.estimate = frame, Estimate.at(box)
        self.following = True
        """Off while the target is hidden, when flow would follow whatever hides it."""
        self.flow_quality = 1.0
        """The lowest since the last prediction."""
        self.blind_seconds = 0.0
        """For how long flow has failed since the last answer, with no turn from TF in its place."""
        self._own_velocity = self._camera_velocity = 0j
        self._patch: Patch | None = Patch(frame, box)
        """Cut when there is time for it, or at the latest when the next frame comes."""
        self._anchor, self._cameras = Anchor(frame, box), self._patch.cameras
        self.is_aligned = True
        self._camera, self._frames = Shift(), 0
        self._predicted = frame, self.estimate
        self._awaiting = self._is_turning = False
        self._steps: list[Odometry] = []
        self._moments: list[Moment] = []

    @property
    def velocity(self) -> complex:
        """In the image, in pixels a second."""
        return self._own_velocity + self._camera_velocity + self.estimate.slip

    @property
    def _can_flow(self) -> bool:
        return self.following and self.estimate.box.share_in(self.frame.size) > _LEAST_FOR_FLOW

    def advance(self, moment: Moment) -> None:
        frame = moment.frame
        if frame.size != self.frame.size:
            x, y = (new / old for new, old in zip(frame.size, self.frame.size, strict=True))
            self.estimate, self._own_velocity = Estimate.at(self.estimate.box.scaled(x, y)), 0j
        self._is_turning = moment.bend is not None
        moment = Moment(frame, moment.shift_at(self.estimate.centre))
        self._camera, self._frames = self._camera.then(moment.camera), self._frames + 1
        self._move(moment)

    def align(self) -> None:
        """Take back what flow has drifted since the last answer. It can wait until the frame's box has gone out."""
        was_aligned, self.is_aligned = self.is_aligned, True
        if was_aligned or not self._can_flow:
            return
        frame, anchor, box = self.frame, self._anchor, self.estimate.box
        cameras = [camera for camera in self._cameras if camera in anchor.pictures and camera in frame.seeing(box)]
        if cameras and frame.fresh and frame.time - anchor.time > _FLOW_ALONE_SECONDS:
            box = anchor.aligned(frame, cameras[0], box)
            self.estimate = self.estimate._replace(centre=complex(*box.centre), w=box.w, h=box.h)
            self._keep_in_bounds()
        self._cut_patch()

    def predict(self) -> Prediction:
        """For the newest frame, which the next `correct` then refers to."""
        self.align()
        spread = math.sqrt(self.estimate.centre_variance)
        since = self._camera, self.flow_quality, self._frames, self.frame.size != self._predicted[0].size
        sweep = self._is_turning * self.velocity / self.estimate.box.side
        prediction, self._frames = Prediction(self.frame, self.estimate.box, spread, *since, sweep), 0
        self._predicted, self._camera, self.flow_quality = (self.frame, self.estimate), Shift(), 1.0
        self._awaiting, self._steps, self._moments = True, [], []
        return prediction

    def correct(self, box: Box, score: float | None) -> None:
        """Take the network's box for the predicted frame; without a score, exactly as it is."""
        (frame, predicted), self._awaiting = self._predicted, False
        if frame.size != self.frame.size:
            return
        was_following, self.following, self.blind_seconds = self.following, True, 0.0
        self.estimate = Estimate.at(box) if score is None else predicted.corrected(box, score)
        self._anchor = Anchor(frame, self.estimate.box)
        if score is None:
            self._own_velocity *= was_following
        elsewhere = not was_following or predicted.box.iou(box) < _SAME_PLACE
        if elsewhere and 0 < len(self._moments) == len(self._steps):
            self.frame, self._patch = frame, None
            for moment in self._moments:
                self._move(moment)
        else:
            for odometry in self._steps:
                self.estimate = self.estimate.moved(odometry)
            self._note_move()
        self._moments = []

    def carry_on(self) -> None:
        """The network could not tell."""
        self._awaiting, self._moments = False, []

    def coast(self) -> None:
        """The network saw nothing in the predicted frame."""
        self.following, self._awaiting, self._moments = False, False, []

    def _move(self, moment: Moment) -> None:
        frame, camera = moment.frame, moment.camera
        seconds = max(frame.time - self.frame.time, 1e-3)
        carried = camera.of(self.estimate.centre) - self.estimate.centre
        kept = math.exp(-seconds / _COASTING_SECONDS)
        guess = carried + self._own_velocity * _COASTING_SECONDS * (1 - kept)
        can_flow = self._can_flow and frame.size == self.frame.size
        flow = (self._patch or self._cut_patch()).flow(frame, guess) if can_flow else None
        if flow and self._is_turning and not flow.quality:
            flow = flow if abs(flow.step - guess) < _COARSE_REACH * self.estimate.box.side else None
        if flow:
            odometry, share = Odometry(seconds, *flow), 1 - math.exp(-seconds / _VELOCITY_SECONDS)
            self._own_velocity += share * ((flow.step - carried) / seconds - self._own_velocity)
        else:
            odometry = Odometry(seconds, guess, abs(camera.turn), 0.0)
            self._own_velocity *= kept
        self.blind_seconds += seconds * (not (odometry.quality or self._is_turning))
        self.frame, self.estimate, self._camera_velocity = frame, self.estimate.moved(odometry), carried / seconds
        self.flow_quality = min(self.flow_quality, odometry.quality)
        if self._awaiting:
            self._steps.append(odometry)
            self._moments += [moment] * (len(self._moments) < _MOST_FRAMES_REDONE)
        self._note_move()

    def _note_move(self) -> None:
        self._patch, self.is_aligned = None, False
        self._keep_in_bounds()

    def _cut_patch(self) -> Patch:
        self._patch = Patch(self.frame, self.estimate.box)
        self._cameras = self._patch.cameras
        return self._patch

    def _keep_in_bounds(self) -> None:
        """Near the image and of a sane size, however long it coasts."""
        (width, height), (centre, w, h, *_), (least, most) = self.frame.size, self.estimate, _SIZE_LIMITS
        w, h = min(max(w, least), most * width), min(max(h, least), most * height)
        centre = complex(min(max(centre.real, -w), width + w), min(max(centre.imag, -h), height + h))
        self.estimate = self.estimate._replace(centre=centre, w=w, h=h)
