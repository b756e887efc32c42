"""Optical flow of a target from one frame to the next. Points are complex numbers."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, grey
from ragtrack_core.tracking.crops import square

_PATCH = 96
_PATCH_SIDES = 3.0
_LEAST_POINTS = 5
_RETURN_ERROR = 1.0
"""Pixels by which a point, followed there and back, may miss its start."""
_LARGEST_ZOOM = 1.1
_PLAIN_FLOW = 0.8
"""With fewer of the points followed, a coarse match shows them where to start."""
_COLOUR_WEIGHT, _STEP_COST, _COARSE_ERROR = 6.0, 0.025, 4.0
_PATTERN_SLACK, _LEAST_CONTRAST = 0.2, 5
_DIM_RGB = 1.5
"""Thermal goes first where its contrast on the target is this many times RGB's."""


def lattice(columns: int, rows: int, extent: float) -> np.ndarray:
    across, down = (np.linspace(-extent / 2, extent / 2, count) for count in (columns, rows))
    return np.stack(np.meshgrid(across, down), -1).reshape(-1, 2).astype(np.float32)


_ON_TARGET = lattice(5, 5, 0.75)


class Shift(NamedTuple):
    """How the scene moved in the image: a point z goes to turn * z + offset."""

    turn: complex = 1
    offset: complex = 0

    def of(self, point: complex) -> complex:
        return self.turn * point + self.offset

    def then(self, later: "Shift") -> "Shift":
        return Shift(later.turn * self.turn, later.of(self.offset))


class Moment(NamedTuple):
    frame: Frame
    camera: Shift = Shift()
    """Since the frame before."""
    bend: Callable[[complex], complex] | None = None
    """What a known rotation of the camera adds to that at a point: through a wide lens, the edges move further."""

    def shift_at(self, point: complex) -> Shift:
        return self.camera._replace(offset=self.camera.offset + self.bend(point)) if self.bend else self.camera


class Flow(NamedTuple):
    step: complex
    zoom: float
    quality: float
    """The share of the points that could be followed."""


def followed(before: np.ndarray, after: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points that come back to where they started, in both images."""

    def moved(source: np.ndarray, target: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03
        end, found, _ = cv2.calcOpticalFlowPyrLK(
            source, target, start, start.copy(), winSize=(9, 9), maxLevel=3, criteria=criteria
        )
        return end, found.ravel() > 0

    there, found = moved(before, after, points)
    back, returned = moved(after, before, there)
    good = found & returned & (np.hypot(*(back - points).T) < _RETURN_ERROR)
    return points[good], there[good]


def _middle(values: np.ndarray) -> float:
    """The median, at a tenth of what numpy's costs for so few."""
    return sorted(values.tolist())[len(values) // 2]


def colour_bins(pixels: np.ndarray) -> np.ndarray:
    return (pixels >> 5) @ np.array([64, 8, 1], np.uint16)


def target_shares(target: np.ndarray, picture: np.ndarray, prior: float) -> np.ndarray:
    """For each colour bin, the share of a picture's pixels that are the target's. `prior` lowers it for rare ones."""
    own, around = (np.bincount(bins.ravel(), minlength=512) for bins in (target, picture))
    return ((own + 0.1) / (around + prior)).astype(np.float32)


def _coarse_step(before: np.ndarray, after: np.ndarray, size: tuple[float, float]) -> complex:
    """Where the middle of one patch went in another, by its colours and its pattern. Blur hardly disturbs this."""
    before, after, middle = cv2.pyrDown(before), cv2.pyrDown(after), _PATCH // 4
    across, down = (min(middle - 1, max(2, round(0.9 * extent / 4))) for extent in size)
    target = before[middle - down : middle + down, middle - across : middle + across]
    telling = target_shares(colour_bins(target), colour_bins(before), prior=1)[colour_bins(after)]
    colours = cv2.blur(telling, target.shape[1::-1], anchor=(0, 0))[: 1 - len(target), : 1 - target.shape[1]]
    steps = np.arange(colours.shape[1]) - (middle - across) + 1j * (np.arange(len(colours))[:, None] - (middle - down))
    pattern = cv2.matchTemplate(after, target, cv2.TM_CCOEFF_NORMED)
    match = pattern + _COLOUR_WEIGHT * colours - _STEP_COST * np.abs(steps)
    # A change of light misleads the colours, which must not outvote a pattern that has plainly stayed.
    match[pattern < pattern[middle - down, middle - across] - _PATTERN_SLACK] = -np.inf
    return 2 * complex(steps.flat[match.argmax()])


class Patch:
    """A small copy of a box's surroundings, to be found again in the next frame."""

    def __init__(self, frame: Frame, box: Box) -> None:
        self._region = square(box.centre, max(_PATCH_SIDES * box.side, 1.3 * max(box.w, box.h)))
        self._scale = _PATCH / self._region.w
        self._size = box.w * self._scale, box.h * self._scale
        self._points = (_ON_TARGET * self._size + (_PATCH - 1) / 2).astype(np.float32)
        self._pixels = {camera: self._cut(frame, camera) for camera in frame.seeing(box)}
        if len(self._pixels) == 2 and frame.fresh and self._contrast("thermal") > _DIM_RGB * self._contrast("rgb"):
            self._pixels = dict(reversed(self._pixels.items()))

    @property
    def cameras(self) -> list[str]:
        """The one that shows the target better comes first."""
        return list(self._pixels)

    def flow(self, frame: Frame, guess: complex) -> Flow | None:
        """By the camera that shows the target better, or failing that by the other."""
        best = None
        for camera in (camera for camera in self._pixels if camera in frame.views):
            flow = self._fine(frame, camera, guess)
            if flow and flow.quality >= _PLAIN_FLOW:
                return flow
            best = max(filter(None, (best, flow)), key=lambda one: one.quality, default=None)
        for camera in (camera for camera in self._pixels if camera in frame.views):
            if self._contrast(camera) > _LEAST_CONTRAST:
                step = _coarse_step(self._pixels[camera], self._cut(frame, camera, guess), self._size) / self._scale
                flow = self._fine(frame, camera, guess + step)
                agrees = flow and abs(flow.step - guess - step) * self._scale < _COARSE_ERROR
                return flow if agrees else Flow(guess + step, 1, 0)
        return best

    def _contrast(self, camera: str) -> float:
        x, y = (max(0, int(_PATCH - extent) // 2 - 2) for extent in self._size)
        return float(cv2.meanStdDev(self._pixels[camera][y : _PATCH - y, x : _PATCH - x])[1].max())

    def _cut(self, frame: Frame, camera: str, step: complex = 0) -> np.ndarray:
        region = self._region._replace(x=self._region.x + step.real, y=self._region.y + step.imag)
        return frame.views[camera].crop(region, (_PATCH, _PATCH), edgeless=True)

    def _fine(self, frame: Frame, camera: str, guess: complex) -> Flow | None:
        before, after = followed(grey(self._pixels[camera]), grey(self._cut(frame, camera, guess)), self._points)
        if len(before) < _LEAST_POINTS:
            return None
        start, end = ((points - (_PATCH - 1) / 2).view(np.complex64).ravel() for points in (before, after))
        half = len(start) // 2
        zoom = _middle(np.abs(end[half:] - end[:-half]) / np.maximum(np.abs(start[half:] - start[:-half]), 1e-3))
        zoom = min(max(zoom, 1 / _LARGEST_ZOOM), _LARGEST_ZOOM)
        steps = end - zoom * start
        step = complex(_middle(steps.real), _middle(steps.imag)) / self._scale
        return Flow(guess + step, zoom, len(before) / len(self._points))
