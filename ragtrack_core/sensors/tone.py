"""Which raw values become black and white, steadily over time."""

import cv2
import numpy as np

from ragtrack_core.sensors.frame import sparse

_FOLLOW_RATE = 0.03


def fill_holes(pixels: np.ndarray) -> np.ndarray:
    """NaN and infinity replaced by a neighbour's value, or by the coldest one."""
    holes = ~np.isfinite(pixels)
    if not holes.any():
        return pixels
    filled = np.where(holes, np.float32(0 if holes.all() else pixels[~holes].min()), pixels)
    return np.where(holes, cv2.dilate(filled, np.ones((3, 3), np.uint8)), pixels)


def _quantiles(ordered: np.ndarray, *shares: float) -> list[float]:
    return [float(ordered[round(share * (len(ordered) - 1))]) for share in shares]


class ThermalWindow:
    """Follows the scene's level at once and its span slowly. Anything far hotter than the scene saturates."""

    def __init__(self) -> None:
        self.window: tuple[float, float] | None = None
        self._previous: np.ndarray = np.empty(0)

    def update(self, pixels: np.ndarray) -> tuple[float, float]:
        sample = sparse(pixels).ravel().astype(np.float32)
        ordered = np.sort(sample)
        self.window = self._followed(sample, ordered) or self._fitted(ordered, pixels)
        self._previous = sample
        return self.window

    def _followed(self, sample: np.ndarray, ordered: np.ndarray) -> tuple[float, float] | None:
        if self.window is None or sample.shape != self._previous.shape:
            return None
        changes = np.sort(sample - self._previous)
        low, high = (edge + _quantiles(changes, 0.5)[0] for edge in self.window)
        margin = (high - low) / 2
        scene = ordered[slice(*np.searchsorted(ordered, [low - margin, high + margin]))]
        if len(scene) < 0.4 * len(ordered):
            return None
        coldest, hottest = _quantiles(scene, 0.001, 0.999)
        if len(scene) < 0.98 * len(ordered):  # Whatever saturates may be hiding the scene's extremes.
            coldest, hottest = min(coldest, low), max(hottest, high)
        low, high = low + _FOLLOW_RATE * (coldest - low), high + _FOLLOW_RATE * (hottest - high)
        return (low, high) if high - low > 1e-6 * abs(high) else None

    @staticmethod
    def _fitted(ordered: np.ndarray, pixels: np.ndarray) -> tuple[float, float]:
        coldest, cool, middle, warm, hottest = _quantiles(ordered, 0.001, 0.1, 0.5, 0.8, 0.999)
        if warm > cool:
            reach = 8 * (warm - cool)
            return max(coldest, middle - reach), min(hottest, middle + reach)
        # An even background, where the sample may have missed the one small thing in view.
        coldest, hottest = float(pixels.min()), float(pixels.max())
        return coldest, max(hottest, coldest + 1)


class BitDepthWindow:
    """For a visible camera, whose 16-bit container may hold 8, 10, 12, 14 or 16 bits."""

    def __init__(self) -> None:
        self.window: tuple[float, float] | None = None

    def update(self, pixels: np.ndarray) -> tuple[float, float]:
        brightest = max(float(sparse(pixels).max()), self.window[1] if self.window else 0)
        whites = (1, 255, 1023, 4095, 16383, 65535)
        self.window = 0, next((white for white in whites if brightest <= white), brightest)
        return self.window
