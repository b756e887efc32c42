"""What a candidate looks like, and how that compares with a memory of the target and of everything beside it."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, View

CUES = ("early", "late", "colour", "patch")
"""The network's tokens a quarter of the way in and at the end; then two cues that no weights can change."""
_OWN_VIEWS, _OTHER_VIEWS = 16, 48
_HALF_PATCH = 10
_LEVELS = 16
_SOFT_BINS = np.exp(-0.5 * ((np.arange(256)[:, None] + 0.5) * _LEVELS / 256 - 0.5 - np.arange(_LEVELS)) ** 2 / 0.5)
_USUAL_SECONDS = 1.5
_UNKNOWN_CAMERA = 0.1
"""A view from another camera counts as this much less alike than usual."""


class Seen(NamedTuple):
    cues: np.ndarray
    """A unit vector for each cue, end to end."""
    starts: np.ndarray
    contrast: float


Signature = dict[str, Seen]
"""By camera."""


def _cover(low: float, high: float, cells: int) -> np.ndarray:
    """Each cell's share of an interval."""
    edges = np.arange(cells + 1).clip(low, high)
    return (np.diff(edges) / max(edges[-1] - edges[0], 1e-6)).astype(np.float32)


def _pixel_cues(view: View, box: Box) -> tuple[np.ndarray, np.ndarray, float]:
    pixels = view.crop(box.grown(1.1), (2 * _HALF_PATCH,) * 2)
    patch = cv2.resize(pixels, (_HALF_PATCH,) * 2, interpolation=cv2.INTER_AREA).astype(np.float32)
    patch -= patch.mean((0, 1))
    inner = pixels[2:-2, 4:-4].reshape(2, -1, 3).astype(np.int16)  # The upper and the lower half.
    inner[..., ::2] = (2 * (inner[..., ::2] - inner[..., 1:2]) + 128).clip(0, 255)
    return np.sqrt(_SOFT_BINS[inner].sum(1)).ravel(), patch.ravel(), float(patch.std())


def likeness(signature: Signature, others: Sequence[Signature]) -> np.ndarray:
    """Others x cues: cosines, with each camera counting by its contrast. NaN where no camera is shared."""
    total, weights = np.zeros((len(others), len(CUES))), np.zeros((len(others), 1))
    for camera, seen in signature.items():
        if rows := [row for row, other in enumerate(others) if camera in other]:
            stored = [others[row][camera] for row in rows]
            weight = np.minimum([[one.contrast] for one in stored], seen.contrast) + 1e-3
            total[rows] += weight * np.add.reduceat(np.array([one.cues for one in stored]) * seen.cues, seen.starts, 1)
            weights[rows] += weight
    return total / np.where(weights > 0, weights, np.nan)


def _best(signature: Signature, others: Sequence[Signature]) -> np.ndarray:
    return np.fmax.reduce(likeness(signature, others), 0, initial=np.nan)


class Identity:
    def __init__(self) -> None:
        self._own: list[Signature] = []
        self._others: list[Signature] = []
        self._last: Signature = {}
        self._usual = np.full((2, len(CUES)), 0.8)
        """The target's recent likeness to its first view, and to its views in general."""
        self._scales: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def signature(self, frame: Frame, cameras: Collection[str], tokens: np.ndarray, region: Box, box: Box) -> Signature:
        """`tokens` is an answer's features for this region: cameras x cells x 2C."""
        grid, width = round(tokens.shape[1] ** 0.5), tokens.shape[2] // 2
        x, y, w, h = box._replace(x=box.x - region.x, y=box.y - region.y).scaled(grid / region.w, grid / region.w)
        across = _cover(x + 0.15 * w, x + 0.85 * w, grid)
        halves = np.array([_cover(y + top * h, y + (top + 0.4) * h, grid) for top in (0.1, 0.5)])
        pooling, signature = (halves[..., None] * across).reshape(2, -1), {}
        for camera in cameras:
            cells = tokens[0 if camera == "rgb" else -1]
            if camera not in self._scales:
                # Measured against the first scene, so that the cosines mean the same for any weights.
                self._scales[camera] = cells.mean(0), cells.std(0) + 1e-6
            mean, deviation = self._scales[camera]
            pooled = (np.einsum("hn,nc->hc", pooling, cells) - mean) / deviation
            *pixel_cues, contrast = _pixel_cues(frame.views[camera], box)
            cues = [pooled[:, :width].ravel(), pooled[:, width:].sum(0), *pixel_cues]
            joined = np.concatenate([cue / (np.sqrt(cue @ cue) + 1e-6) for cue in cues], dtype=np.float32)
            signature[camera] = Seen(joined, np.cumsum([0, *map(len, cues[:-1])]), contrast)
        return signature

    def compare(self, signature: Signature) -> dict[str, float]:
        """For each cue: likeness to the target's views, that against the usual, and the lead over anything else."""
        first, typical, best, last = self._own_likeness(signature)
        other = np.nan_to_num(_best(signature, self._others))
        rows = {"first": first, "typical": typical, "last": last, "lead": best - other, "typical_lead": typical - other}
        rows |= {"first_rise": first - self._usual[0], "typical_rise": typical - self._usual[1]}
        return {f"{cue}_{name}": one for name, row in rows.items() for cue, one in zip(CUES, row.tolist(), strict=True)}

    def pose_likeness(self, signature: Signature) -> float:
        """To the first view, by the cues that a turn changes."""
        return float(np.delete(self._own_likeness(signature)[0], CUES.index("colour")).mean())

    def lead_over(self, signature: Signature, other: Signature) -> float:
        """How much more this resembles the target than one other thing, over all cues."""
        return float(np.nan_to_num(_best(signature, self._own) - _best(signature, [other])).mean())

    def follow(self, signature: Signature, seconds: float = 0) -> None:
        self._usual += (1 - math.exp(-seconds / _USUAL_SECONDS)) * (self._own_likeness(signature)[:2] - self._usual)
        self._last = signature

    def learn(self, signature: Signature) -> None:
        _store(self._own, signature, _OWN_VIEWS)

    def learn_other(self, signature: Signature) -> None:
        _store(self._others, signature, _OTHER_VIEWS)

    def _own_likeness(self, signature: Signature) -> np.ndarray:
        """To the first view, the mean of the better half of the views, the best one, and the last look's."""
        views = likeness(signature, [*self._own, self._last])
        views = np.where(np.isnan(views), self._usual[1] - _UNKNOWN_CAMERA, views)
        ranked = np.sort(views[:-1], 0)
        return np.array([views[0], ranked[len(ranked) // 2 :].mean(0), ranked[-1], views[-1]])


def _store(views: list[Signature], new: Signature, most: int) -> None:
    """The first view stays. When memory is full, the new view replaces the one most like it."""
    if len(views) == most:
        del views[1 + int(np.nan_to_num(likeness(new, views[1:])).sum(1).argmax())]
    views.append(new)
