"""From a click to a box. Outlines and detections at several scales compete, and a fitted judge picks one."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.language.detector import Detections
from ragtrack_core.language.judging import judge
from ragtrack_core.language.kinds import THINGS
from ragtrack_core.language.models import load_models
from ragtrack_core.language.outliner import Outline
from ragtrack_core.language.prospects import UNSEEN
from ragtrack_core.language.scene import Scene
from ragtrack_core.language.views import cut_out
from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, grey

Point = tuple[float, float]
_SMALLEST_CROP, _SCALES = 40, 6
_DETECTOR_CROPS = 4
_SPOTTER_CROP = 400
_MOST_DETECTED, _LEAST_LOGIT = 6, -5.5
_UPSAMPLING = 4
_ALIKE = 0.5


class Reading(NamedTuple):
    box: Box
    evidence: dict[str, float]


class _Shape(NamedTuple):
    box: Box
    score: float
    stability: float
    fill: float
    cut: bool
    """The crop ends where the picture does not, and the outline runs into that edge."""
    zoom: float


def _crops(point: Point, size: tuple[int, int], count: int) -> list[Box]:
    """Squares from a few targets' widths up to the whole picture, kept inside it where they fit."""
    crops = []
    for side in np.geomspace(_SMALLEST_CROP, max(*size, 2 * _SMALLEST_CROP), count).tolist():
        x, y = (float(np.median([0, at - side / 2, extent - side])) for at, extent in zip(point, size, strict=True))
        crops.append(Box(x, y, side, side))
    return crops


def _shape(outline: Outline, point: Point, size: tuple[int, int]) -> _Shape | None:
    """The connected part of an outline that is at or nearest the point."""
    logits, region = cv2.resize(outline.logits, None, fx=_UPSAMPLING, fy=_UPSAMPLING), outline.region
    side = len(logits)
    _, labels = cv2.connectedComponents(cv2.dilate((logits > 0).astype(np.uint8), np.ones((9, 9))))
    column, row = (np.subtract(point, region[:2]) * side / region.w).clip(0, side - 1).astype(int)
    if not labels[row, column] or not (inside := (labels == labels[row, column]) & (logits > 0)).any():
        return None
    x, y, w, h = Box(*cv2.boundingRect(inside.astype(np.uint8))).scaled(region.w / side, region.h / side)
    box, margin = Box(region.x + x, region.y + y, w, h), 0.02 * region.w
    gaps = x, y, region.w - x - w, region.h - y - h
    beyond = region.x, region.y, size[0] - region.x - region.w, size[1] - region.y - region.h
    cut = any(gap < margin < more for gap, more in zip(gaps, beyond, strict=True))
    stability = float((logits > 1).sum() / (logits > -1).sum())
    fill = float(inside.sum()) * (region.w / side) ** 2 / (w * h)
    return _Shape(box.clipped(size, 2), outline.score, stability, fill, cut, box.side / region.w)


def _is_at(box: Box, point: Point) -> bool:
    return box.grown(1.1).overlap(Box.around(*point, 1, 1)) > 0


def _detected(scene: Scene, camera: str, point: Point) -> list[tuple[Box, float]]:
    crops, picture = _crops(point, scene.size, _DETECTOR_CROPS + 1)[1:], scene.pictures[camera]
    found = Detections.joined(scene.models.detector.look_at([(picture, crop) for crop in crops]))
    found = found[found.shared_with(Box.around(*point, 1, 1)) > 0]
    logits = found.logits(scene.models.detector.queries(THINGS)).max(1)
    best = np.argsort(-logits)[:_MOST_DETECTED]
    return [(Box(*found.boxes[row].tolist()), float(logits[row])) for row in best if logits[row] > _LEAST_LOGIT]


def _spotted(scene: Scene, camera: str, point: Point) -> list[tuple[Box, float]]:
    region = Box.around(*point, _SPOTTER_CROP, _SPOTTER_CROP)
    spots = scene.models.spotter.spot(grey(cut_out(scene.pictures[camera], region, _SPOTTER_CROP)))
    boxes = [(box._replace(x=box.x + region.x, y=box.y + region.y), float(scores.max())) for box, scores in spots]
    return [(box, score) for box, score in boxes if _is_at(box, point)]


def _support(box: Box, others: list[tuple[Box, float]], floor: float) -> float:
    """The best of the others' scores, each fading to the floor as its box differs."""
    return max(
        (floor + (score - floor) * np.clip(box.iou(other) / 0.4 - 1, 0, 1) for other, score in others), default=floor
    )


def readings(scene: Scene, point: Point) -> Iterator[Reading]:
    shapes: list[_Shape] = []
    detected: list[tuple[Box, float]] = []
    spotted: list[tuple[Box, float]] = []
    for camera, picture in scene.pictures.items():
        outlines = scene.models.outliner.at_point(picture, point, _crops(point, scene.size, _SCALES))
        shapes += filter(None, (_shape(outline, point, scene.size) for outline in outlines))
        detected += _detected(scene, camera, point) if camera == scene.main else []
        spotted += _spotted(scene, camera, point)
    whole = [shape for shape in shapes if not shape.cut]
    boxes = [(shape.box, shape) for shape in whole] + [
        (box.clipped(scene.size, 2), None) for box, _ in detected + spotted
    ]
    for box, own in boxes:
        alike = [shape for shape in whole if shape.box.iou(box) > _ALIKE]
        shape = own or max(alike, key=lambda one: one.box.iou(box), default=_Shape(box, 0, 0, 0.6, False, 0.3))
        off_centre = np.abs(np.subtract(point, box.centre)) / box[2:]
        objectness, spot = _support(box, detected, UNSEEN), _support(box, spotted, 0)
        yield Reading(box, {
            "outlined": own is not None,
            "score": shape.score,
            "stability": shape.stability,
            "fill": shape.fill,
            "zoom": math.log(shape.zoom),
            "agreement": sum(one.score * one.box.iou(box) for one in alike) / len(scene.pictures),
            "objectness": objectness,
            "objectness_lead": objectness - max((logit for _, logit in detected), default=UNSEEN),
            "spotted": spot,
            "spotted_lead": spot - max((score for _, score in spotted), default=0),
            "off_centre": float(np.hypot(*off_centre)),
            "size": math.log(box.side),
            "elongation": abs(math.log(box.w / box.h)),
            "at_edge": float(box.grown(1.05).share_in(scene.size) < 1),
        })  # fmt: skip


def box_at(frame: Frame, point: Point, device: str) -> Box:
    with (models := load_models(device)).busy:
        models.load_all()
        scene = Scene(models, frame)
        found = list(readings(scene, scene.from_frame(Box(*point, 0, 0)).centre))
    if not found:
        raise InputError("nothing stands out at (x={:g}, y={:g}); give a box".format(*point))
    return scene.in_frame(max(found, key=lambda one: judge("click", one.evidence)).box)
