"""Square crops for the network, and its maps read back as boxes."""

import math
from collections.abc import Collection
from typing import NamedTuple

import cv2
import numpy as np

from ragtrack_core.model.config import SEARCH_GRID
from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, View, grey

TEMPLATE_FACTOR, SEARCH_FACTOR = 2, 4
_LEAST_PEAK, _MOST_PEAKS = 0.04, 4
_SAME_THING = 0.4
"""Peaks whose boxes have a higher IoU are one candidate."""
_hann = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(1, SEARCH_GRID + 1) / (SEARCH_GRID + 1))
HANN = np.outer(_hann, _hann).astype(np.float32)
Crops = dict[str, np.ndarray]


class Candidate(NamedTuple):
    box: Box
    score: float


def square(centre: tuple[float, float], side: float) -> Box:
    return Box.around(*centre, side, side)


def search_region(around: Box, grid: int = SEARCH_GRID) -> Box:
    """The central `grid` x `grid` cells of the search crop around a box."""
    return square(around.centre, SEARCH_FACTOR * around.side * grid / SEARCH_GRID)


def central(cells: np.ndarray, grid: int) -> np.ndarray:
    margin = (SEARCH_GRID - grid) // 2
    return cells[margin : margin + grid, margin : margin + grid]


def cut(frame: Frame, cameras: Collection[str], region: Box, size: int) -> Crops:
    crops = {camera: frame.views[camera].crop(region, (size, size)) for camera in cameras}
    if "thermal" in crops and frame.views["thermal"].pixels.ndim == 3:
        crops["thermal"] = _colourless(crops["thermal"])
    return crops


def paint_out(crops: Crops, region: Box, box: Box) -> None:
    """Cover a box of the frame, in crops of this region, with their mean colour."""
    for crop in crops.values():
        scale = len(crop) / region.w
        x, y, w, h = map(round, box._replace(x=box.x - region.x, y=box.y - region.y).scaled(scale, scale))
        cv2.rectangle(crop, (x, y), (x + w, y + h), cv2.mean(crop), cv2.FILLED)


def paper_region(box: Box, factor: int) -> Box:
    return square(box.centre, math.ceil(box.side * factor))


def cut_like_paper(frame: Frame, region: Box, size: int) -> Crops:
    """The authors' crop to the bit: on whole pixels, and without the image's last row and column."""
    left, top, side = round(region.x), round(region.y), round(region.w)

    def one(view: View) -> np.ndarray:
        if view.from_frame is not None:
            return view.crop(Box(left, top, side, side), (size, size))
        inside = view.pixels[:-1, :-1][max(top, 0) : top + side, max(left, 0) : left + side]
        above, before = max(-top, 0), max(-left, 0)
        margins = above, side - above - inside.shape[0], before, side - before - inside.shape[1]
        if not inside.size:
            return np.zeros((size, size, 3), np.uint8)
        if any(margins):
            inside = cv2.copyMakeBorder(inside, *margins, cv2.BORDER_CONSTANT, value=view.black)
        return view.develop(cv2.resize(inside, (size, size)))

    return {camera: one(view) for camera, view in frame.views.items()}


def _colourless(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(grey(rgb), cv2.COLOR_GRAY2RGB)


def paired(crops: Crops, cameras: Collection[str]) -> np.ndarray:
    """2 x S x S x 3 from these cameras. A missing one is filled from the other, as in training."""
    chosen = {camera: crops[camera] for camera in cameras if camera in crops} or crops
    rgb = chosen["rgb"] if "rgb" in chosen else chosen["thermal"]
    return np.stack([rgb, chosen["thermal"] if "thermal" in chosen else _colourless(rgb)])


def box_at(maps: np.ndarray, cell: int, region: Box) -> Box:
    row, column = divmod(cell, grid := len(maps))
    _, width, height, right, down = maps[row, column].tolist()
    # Sizes are shares of the whole search crop, of which the region may be the middle.
    step = region.w / grid
    x, y, whole = region.x + (column + right) * step, region.y + (row + down) * step, SEARCH_GRID * step
    return Box.around(x, y, width * whole, height * whole)


def _voted(maps: np.ndarray, cell: int, region: Box) -> Box:
    """The boxes of a cell and those around it, averaged by their scores."""
    grid, (row, column) = len(maps), divmod(cell, len(maps))
    rows, columns = (range(max(0, at - 1), min(grid, at + 2)) for at in (row, column))
    boxes = [box_at(maps, i * grid + j, region) for i in rows for j in columns]
    weights = maps[rows.start : rows.stop, columns.start : columns.stop, 0].ravel()
    return Box(*(weights @ np.array(boxes) / weights.sum()).tolist())


def peaks(maps: np.ndarray, region: Box) -> list[Candidate]:
    """The score map's distinct local maxima, best first; always the best one."""
    score = np.ascontiguousarray(maps[..., 0])
    is_peak = (score == cv2.dilate(score, np.ones((3, 3), np.uint8))) & (score >= min(_LEAST_PEAK, score.max()))
    found: list[Candidate] = []
    for cell in sorted(np.flatnonzero(is_peak).tolist(), key=lambda cell: -score.flat[cell])[:_MOST_PEAKS]:
        box = _voted(maps, cell, region)
        if all(box.iou(other.box) < _SAME_THING for other in found):
            found.append(Candidate(box, float(score.flat[cell])))
    return found
