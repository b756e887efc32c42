"""Telling a live image from a frozen or blank one."""

import cv2
import numpy as np

from ragtrack_core.sensors.frame import sparse

# Longer than a 9 Hz core's period, since its drivers repeat each frame to reach 27 Hz.
FROZEN_AFTER = 0.18
_BLANK_SHARE = 0.03
_LONGEST_SHUTTER = 1.5


class CameraHealth:
    def __init__(self) -> None:
        self.changed = True
        self._sample = np.empty(0)
        self._pixels = np.empty(0)
        self._changed_at = 0.0
        self._blank_since: float | None = None

    def check(self, pixels: np.ndarray, time: float, span: float) -> str:
        """`ok`, `blank` or `frozen`. `span` is the range of values that a normal image covers."""
        sample = sparse(pixels)
        self.changed = not self._repeats(pixels, sample)
        if self.changed or time < self._changed_at:
            self._changed_at = time
        self._sample, self._pixels = sample, pixels
        if _is_blank(pixels, sample, _BLANK_SHARE * span):
            self._blank_since = time if self._blank_since is None else self._blank_since
            return "blank"
        self._blank_since = None
        return "frozen" if time - self._changed_at > FROZEN_AFTER else "ok"

    def outlasts_a_shutter(self, time: float) -> bool:
        return self._blank_since is not None and time - self._blank_since > _LONGEST_SHUTTER

    def _repeats(self, pixels: np.ndarray, sample: np.ndarray) -> bool:
        # The whole image is read only when the sample agrees: a small target can move between its points.
        return np.array_equal(sample, self._sample) and np.array_equal(pixels, self._pixels)


def _is_blank(pixels: np.ndarray, sample: np.ndarray, tolerance: float) -> bool:
    def is_even(image: np.ndarray) -> bool:
        smooth = cv2.medianBlur(image, 3)  # A dead pixel is not a scene.
        return float(smooth.max()) - float(smooth.min()) <= tolerance

    return is_even(sample) and is_even(pixels)
