"""A zero-shot detector run over tiles, so that it also sees small objects."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch

from ragtrack_core.hub import HubModel
from ragtrack_core.language.pretrained import load_transformer
from ragtrack_core.language.views import resized
from ragtrack_core.result import Box

_INPUT = 768
_PER_PICTURE = 40
# The score at which each family starts to mean something. Only OWL-ViT's is measured.
_UNIT_SCORES = {"owlvit": 0.05, "owlv2": 0.1}
_OTHER_UNIT_SCORE = 0.3


class Proposal(NamedTuple):
    box: Box
    score: float
    """1 is the detector's threshold."""
    camera: str


def tiles(size: tuple[int, int], share: float) -> list[Box]:
    """Overlapping squares whose side is this share of the image's longer one."""
    side = max(size) if share == 1 else min(*size, round(share * max(size)))
    starts = [
        np.linspace(0, max(0, extent - side), 1 + math.ceil(max(0, extent - side) / (0.85 * side))) for extent in size
    ]
    if len(starts[0]) * len(starts[1]) > 12:
        return []
    return [Box(round(x), round(y), side, side) for y in starts[1] for x in starts[0]]


def _square(picture: np.ndarray, region: Box, size: int) -> np.ndarray:
    x, y, side = round(region.x), round(region.y), round(region.w)
    inside = picture[max(y, 0) : y + side, max(x, 0) : x + side]
    above, before = max(-y, 0), max(-x, 0)
    margins = above, side - above - inside.shape[0], before, side - before - inside.shape[1]
    return resized(cv2.copyMakeBorder(inside, *margins, cv2.BORDER_CONSTANT, value=(128,) * 3), size)


def _is_whole(box: Box, tile: Box, size: tuple[int, int]) -> bool:
    """False for a box that the tile cuts off, or that a coarser level sees better."""
    margin = 0.012 * tile.w
    cut = (
        (tile.x > 0 and box.x < tile.x + margin)
        or (tile.y > 0 and box.y < tile.y + margin)
        or (tile.x + tile.w < size[0] and box.x + box.w > tile.x + tile.w - margin)
        or (tile.y + tile.h < size[1] and box.y + box.h > tile.y + tile.h - margin)
    )
    inside = box.overlap(Box(0, 0, *size)) > 0.7 * box.w * box.h
    return inside and not cut and (tile.w >= max(size) or box.side < 0.45 * tile.w)


class Detector:
    def __init__(self, source: HubModel, device: str) -> None:
        self._processor, self._model = load_transformer("AutoModelForZeroShotObjectDetection", source, device)
        self._is_owl = self._model.config.model_type in _UNIT_SCORES
        self._unit = _UNIT_SCORES.get(self._model.config.model_type, _OTHER_UNIT_SCORE)

    def search(self, pictures: dict[str, np.ndarray], share: float, noun: str) -> list[Proposal]:
        size = next(iter(pictures.values())).shape[1::-1]
        places = [(camera, tile) for camera in pictures for tile in tiles(size, share)]
        found = self._detect([_square(pictures[camera], tile, _INPUT) for camera, tile in places], noun)
        proposals = []
        for (camera, tile), boxes in zip(places, found, strict=True):
            for unit_box, score in boxes:
                box = self._placed(unit_box, tile)
                if _is_whole(box, tile, size):
                    proposals.append(Proposal(box.clipped(size, 2), score, camera))
        return proposals

    def look_closer(self, pictures: dict[str, np.ndarray], proposals: Sequence[Proposal], noun: str) -> list[Proposal]:
        """Each proposal as the detector sees it enlarged; four share one picture."""
        regions = [
            Box.around(*one.box.centre, *[round(max(32, 3 * one.box.w, 3 * one.box.h))] * 2) for one in proposals
        ]
        cells = [
            _square(pictures[one.camera], region, _INPUT // 2) for one, region in zip(proposals, regions, strict=True)
        ]
        cells += [np.full_like(cells[0], 128) for _ in range(-len(cells) % 4)]
        mosaics = [
            np.vstack([np.hstack(cells[i : i + 2]), np.hstack(cells[i + 2 : i + 4])]) for i in range(0, len(cells), 4)
        ]
        found, closer = self._detect(mosaics, noun), []
        for index, (proposal, region) in enumerate(zip(proposals, regions, strict=True)):
            row, column = divmod(index % 4, 2)
            mosaic = Box(region.x - column * region.w, region.y - row * region.h, 2 * region.w, 2 * region.h)
            boxes = ((self._placed(box, mosaic), score) for box, score in found[index // 4])
            box, score = next(
                ((box, score) for box, score in boxes if box.iou(proposal.box) > 0.35), (proposal.box, 0.0)
            )
            closer.append(Proposal(box, score, proposal.camera))
        return closer

    @staticmethod
    def _placed(unit_box: Box, region: Box) -> Box:
        x, y, w, h = unit_box.scaled(region.w, region.h)
        return Box(region.x + x, region.y + y, w, h)

    @torch.inference_mode()
    def _detect(self, squares: list[np.ndarray], noun: str) -> list[list[tuple[Box, float]]]:
        """For each picture its best boxes, as shares of the picture, best first."""
        batch, found = 16 if self._model.device.type == "cuda" else 1, []
        for start in range(0, len(squares), batch):
            images = squares[start : start + batch]
            text = [[f"a photo of a {noun}"] if self._is_owl else f"{noun}."] * len(images)
            inputs = self._processor(images=images, text=text, truncation=True, return_tensors="pt").to(
                self._model.device
            )
            inputs["pixel_values"] = inputs["pixel_values"].to(self._model.dtype)
            outputs = self._model(**inputs)
            scores, indices = outputs.logits.float().amax(-1).sigmoid().topk(min(_PER_PICTURE, outputs.logits.shape[1]))
            boxes = outputs.pred_boxes.float().gather(1, indices[..., None].expand(-1, -1, 4))
            for rows, values in zip(boxes.tolist(), (scores / self._unit).tolist(), strict=True):
                found.append([(Box.around(*row), value) for row, value in zip(rows, values, strict=True)])
        return found
