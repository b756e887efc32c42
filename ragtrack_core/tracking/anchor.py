"""The target as the network last saw it, against which a box that flow has carried since is put right."""

import math

import cv2
import numpy as np
import torch

from ragtrack_core.result import Box
from ragtrack_core.runtime.aligner import load_aligner
from ragtrack_core.sensors.frame import Frame, View, grey
from ragtrack_core.tracking.flow import colour_bins, target_shares

SIZE, GRID = 32, 16
"""The pixels across a picture of the target, and the cells across each cue."""
_CONTEXT, _CORE = 1.2, 0.85
"""The sides that a picture is wider and higher than its box, and the share of the box that stands for the target."""
_GROWTH_TRUST = 0.5
"""The share of a change in size that is taken at once, since the next frame sees what is left."""
_PIXELS = np.stack(np.meshgrid(*[np.arange(SIZE, dtype=np.float32)] * 2), -1)


def extent_of(box: Box) -> np.ndarray:
    """The shares of its picture's width and height that a box fills."""
    return np.array([length / (length + _CONTEXT * box.side) for length in (box.w, box.h)], np.float32)


def picture(view: View, box: Box, extent: np.ndarray) -> np.ndarray:
    return view.averaged(Box.around(*box.centre, *(box[2:] / extent)), (SIZE, SIZE), edgeless=True)


def _dense_flow(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setPatchSize(6)
    search.setPatchStride(3)
    search.setGradientDescentIterations(6)
    return search.calc(before, after, None)


def _cells(pixels: np.ndarray) -> np.ndarray:
    return cv2.resize(pixels, (GRID, GRID), interpolation=cv2.INTER_AREA)


def cues(before: np.ndarray, after: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """What the aligner reads from two pictures, the first of which has the target in its middle."""
    both = np.vstack([before, after])
    cv2.normalize(both, both, 0, 255, cv2.NORM_MINMAX)
    old, new = grey(both).reshape(2, SIZE, SIZE)
    flow = _dense_flow(old, new)
    carried = cv2.remap(new, _PIXELS + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    x, y = (min(max(round(SIZE / 2 * (1 - _CORE * share)), 2), SIZE // 2 - 2) for share in extent.tolist())
    core, colours = np.s_[y : SIZE - y, x : SIZE - x], colour_bins(both)
    telling = target_shares(colours[core], colours[:SIZE], prior=0.5)[colours]
    padded = cv2.copyMakeBorder(both[SIZE:], GRID // 2, GRID // 2 - 1, GRID // 2, GRID // 2 - 1, cv2.BORDER_REPLICATE)
    match = cv2.matchTemplate(padded[y:-y, x:-x], both[core], cv2.TM_CCOEFF_NORMED)
    contrasts = cv2.absdiff(carried, old), cv2.absdiff(new, old), *map(cv2.convertScaleAbs, cv2.spatialGradient(old))
    return np.concatenate(
        [
            _cells(flow).transpose(2, 0, 1) / 3,
            [np.exp(12 * (match - match.max())), match, 2 * _cells(telling[:SIZE]), 2 * _cells(telling[SIZE:])],
            np.sqrt([_cells(one) for one in contrasts], dtype=np.float32) / 6,
            np.array([_cells(old), _cells(new)], np.float32) / 128 - 1,
        ]
    )


class Anchor:
    """Flow's errors add up, above all where its points cling to the background. Those against one picture do not."""

    def __init__(self, frame: Frame, box: Box) -> None:
        self.time, self._extent = frame.time, extent_of(box)
        self.pictures = {camera: picture(frame.views[camera], box, self._extent) for camera in frame.seeing(box)}

    def aligned(self, frame: Frame, camera: str, box: Box) -> Box:
        """Where the target is in a later frame, in which it is near this box."""
        seen = cues(self.pictures[camera], picture(frame.views[camera], box, self._extent), self._extent)
        (answer,) = load_aligner()(torch.from_numpy(seen[None]), torch.from_numpy(self._extent[None]))
        right, down, wider, higher = answer.tolist()[0]
        size = box.w * math.exp(_GROWTH_TRUST * wider), box.h * math.exp(_GROWTH_TRUST * higher)
        return Box.around(box.centre[0] + right * box.w, box.centre[1] + down * box.h, *size)
