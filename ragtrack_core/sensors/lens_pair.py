"""Laying thermal over RGB by their lenses. This is exact for a distant scene, if R says how they are turned."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Size, View, scaling
from ragtrack_core.sensors.lens import Lens

_GRID = 65
"""Lenses are smooth, so the mapping is worked out at this many points each way, and interpolated."""
_OUTSIDE = -1e6
_MOST_MAGNIFIED = 2
"""A resampled image has at most this many times thermal's pixels each way."""


class Overlay(NamedTuple):
    from_frame: np.ndarray
    shared: Box
    """A part of the frame that both cameras see."""
    maps: tuple[np.ndarray, ...] = ()
    """Where distortion rules out a homography: thermal resampled as the RGB lens would have shown it."""

    def applied(self, view: View) -> View:
        pixels = view.pixels
        if self.maps:
            pixels = cv2.remap(pixels, self.maps[0], self.maps[1], cv2.INTER_LINEAR, borderValue=view.black)
        return replace(view, pixels=pixels, from_frame=self.from_frame)


def _lattice(region: Box) -> np.ndarray:
    axes = (np.linspace(at, at + extent, _GRID) - 0.5 for at, extent in zip(region[:2], region[2:], strict=True))
    return np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)


def _between(low: np.ndarray, high: np.ndarray, size: Size) -> Box:
    low, high = (np.nan_to_num(corner + 0.5).clip(0, size) for corner in (low, high))
    return Box(*low.tolist(), *np.maximum(high - low, 1).tolist())


@lru_cache(maxsize=4)
def overlay(rgb: Lens, thermal: Lens, size: Size, thermal_size: Size) -> Overlay:
    outline = rgb.pixels(thermal.rays(_lattice(Box(0, 0, *thermal_size)), thermal_size), size).reshape(_GRID, _GRID, 2)
    # What RGB cannot place lies beyond its edge.
    outline = np.where(
        np.isnan(outline), 9 * (_lattice(Box(0, 0, *size)).reshape(outline.shape) - np.divide(size, 2)), outline
    )
    x, y = outline.transpose(2, 0, 1)
    shared = _between(np.array([x[:, 0].max(), y[0].max()]), np.array([x[:, -1].min(), y[-1].min()]), size)
    if not (rgb.distortion or thermal.distortion):
        return Overlay(
            thermal.matrix(thermal_size) @ thermal.turn.T @ rgb.turn @ np.linalg.inv(rgb.matrix(size)), shared
        )
    region = _between(outline.min((0, 1)), outline.max((0, 1)), size)
    sources = thermal.pixels(rgb.rays(_lattice(region), size), thermal_size).reshape(_GRID, _GRID, 2)
    scale = min(
        thermal.matrix(thermal_size)[0, 0] / rgb.matrix(size)[0, 0],
        _MOST_MAGNIFIED * max(thermal_size) / max(region[2:]),
    )
    resampled = max(8, round(region.w * scale)), max(8, round(region.h * scale))
    to_lattice = np.array([[1, 0, 0.5], [0, 1, 0.5]]) * (_GRID - 1) / np.array(resampled)[:, None]
    coarse, flags = np.nan_to_num(sources, nan=_OUTSIDE).astype(np.float32), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    fine = cv2.warpAffine(coarse, to_lattice, resampled, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    to_region = np.array([[1, 0, -region.x], [0, 1, -region.y], [0, 0, 1]])
    return Overlay(scaling(region[2:], resampled) @ to_region, shared, tuple(cv2.split(fine)))
