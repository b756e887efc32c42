"""Whether two cameras' images line up, judged by the direction of their edges."""

import logging

import cv2
import numpy as np

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, grey
from ragtrack_core.sensors.lens import Lens
from ragtrack_core.sensors.slow_work import Runner

logger = logging.getLogger(__name__)
MISALIGNED = (
    "the thermal image does not line up with the RGB one, so tracking uses RGB alone; run `ragtrack calibrate`, "
    "or set the calibration to `aligned` if they do"
)
_UNSURE_WAIT, _SURE_WAIT = 15, 150
_WIDTH = 160
_NEAR = 4
_SURE = 4.0
_CLEAR_RGB, _CLEAR_THERMAL = 0.25, 0.05
"""The least shares of edges. Darkness, smoke or open sky is no evidence against."""
_BEYOND_CHANCE = 5.5
"""Unrelated pictures reach about 5 at one of the many shifts."""


def edge_field(image: np.ndarray) -> np.ndarray:
    """Edge directions as complex numbers with the angle doubled, so that inverted contrast still agrees."""
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.8)
    gradient = cv2.Sobel(smooth, cv2.CV_32F, 1, 0) + 1j * cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
    energy = np.abs(gradient) ** 2
    field = gradient**2 / (energy + 2 * np.median(energy) + 1)
    # Without the local mean, only the edges themselves match, and not a texture's general direction.
    return field - cv2.blur(field.real, (15, 15)) - 1j * cv2.blur(field.imag, (15, 15))


def agreement(rgb: np.ndarray, thermal: np.ndarray) -> tuple[float, float]:
    """The best match of two grey images at a small shift and at any other, in standard deviations."""
    border = (slice(4, -4),) * 2
    first, second = (np.fft.fft2(edge_field(image)[border]) for image in (rgb, thermal))
    match = np.fft.fftshift(np.fft.ifft2(first * second.conj()).real)
    match = match / (1.4826 * np.median(np.abs(match)) + 1e-9)
    row, column = match.shape[0] // 2, match.shape[1] // 2
    near = match[row - _NEAR : row + _NEAR + 1, column - _NEAR : column + _NEAR + 1]
    best_near = float(near.max())
    near[:] = 0
    return best_near, float(match.max())


def _edge_share(image: np.ndarray) -> float:
    return float((cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 7).mean())


class AlignmentCheck:
    """Decides whether a thermal image that the user has not calibrated may be laid over the RGB one."""

    def __init__(self, run: Runner) -> None:
        self.misaligned = False
        self._run = run
        self._evidence = 0.0
        self._wait = 0
        self._lenses: list[Lens | None] = []

    def update(self, frame: Frame, shared: Box) -> None:
        """`shared` is a part of the frame that both cameras see."""
        self._wait -= 1
        if (lenses := [view.lens for view in frame.views.values()]) != self._lenses:
            # What was known was about another overlay.
            self._lenses, self._evidence, self._wait = lenses, 0, min(self._wait, _UNSURE_WAIT)
        if self._wait <= 0 and min(shared[2:]) * _WIDTH >= 32 * max(shared[2:]) and max(shared[2:]) >= _WIDTH:
            self._wait = _SURE_WAIT
            self._run(self._check, frame, shared)

    def _check(self, frame: Frame, shared: Box) -> None:
        width, height = (round(extent * _WIDTH / max(shared[2:])) for extent in shared[2:])
        rgb, thermal = (grey(frame.views[camera].averaged(shared, (width, height))) for camera in ("rgb", "thermal"))
        near, far = agreement(rgb, thermal)
        if near > max(_SURE, far):
            self._evidence = min(self._evidence + 2, 6)
        elif far > _BEYOND_CHANCE:
            self._evidence = max(min(self._evidence - 2, 0), -2)
        elif _edge_share(rgb) > _CLEAR_RGB and _edge_share(thermal) > _CLEAR_THERMAL:
            self._evidence = max(self._evidence - 1, -2)
        if self._evidence < 0 and not self.misaligned:
            logger.warning(MISALIGNED)
        self.misaligned = self._evidence < 0
        self._wait = _UNSURE_WAIT if abs(self._evidence) < 2 else _SURE_WAIT
