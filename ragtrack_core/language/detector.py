"""OWL-ViT run over tiles, so that it also sees small objects. What it sees is kept, and can be asked any noun."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ragtrack_core import hub
from ragtrack_core.language.parts import Definition, Part, Texts
from ragtrack_core.language.pretrained import load_model
from ragtrack_core.language.views import cut_out
from ragtrack_core.model.text import tokenize
from ragtrack_core.result import Box

INPUT = 768
CELLS_ACROSS = 3
"""Of a mosaic of enlarged objects."""
_CONTEXT = 16
_MOST_TILES = 12


class DetectorImage(Definition):
    source = hub.DETECTOR

    def __init__(self) -> None:
        super().__init__()
        self.model = load_model("OwlViTForObjectDetection", self.source, attn_implementation="eager")
        del self.model.owlvit.text_model

    def examples(self) -> dict[str, Tensor]:
        return {"pictures": torch.zeros(1, INPUT, INPUT, 3, dtype=torch.uint8)}

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

        pixels = pictures.permute(0, 3, 1, 2).float() / 255
        mean, deviation = pixels.new_tensor([OPENAI_CLIP_MEAN, OPENAI_CLIP_STD])[..., None, None]
        grid = self.model.image_embedder((pixels - mean) / deviation)[0]
        cells, head = grid.flatten(1, 2), self.model.class_head
        scale = F.elu(head.logit_scale(cells)) + 1
        boxes = self.model.box_predictor(cells, grid)
        return boxes, scale * F.normalize(head.dense0(cells), dim=-1), scale * head.logit_shift(cells)


class DetectorText(Definition):
    source = hub.DETECTOR
    stays_loaded = False

    def __init__(self) -> None:
        super().__init__()
        model = load_model("OwlViTForObjectDetection", self.source, attn_implementation="eager").owlvit
        self.tower, self.projection = model.text_model, model.text_projection

    def examples(self) -> dict[str, Tensor]:
        return {"pieces": torch.arange(_CONTEXT)[None]}

    def forward(self, pieces: Tensor) -> tuple[Tensor]:
        return (F.normalize(self.projection(self.tower(pieces).pooler_output), dim=-1),)


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: np.ndarray
    """x, y, w and h in the picture's pixels."""
    embeddings: np.ndarray
    shifts: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Detections"]) -> "Detections":
        return cls(*(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, rows: np.ndarray) -> "Detections":
        return Detections(self.boxes[rows], self.embeddings[rows], self.shifts[rows])

    def logits(self, queries: np.ndarray) -> np.ndarray:
        """Boxes x queries."""
        return self.embeddings @ queries.T + self.shifts

    def shared_with(self, box: Box) -> np.ndarray:
        ends = np.minimum(self.boxes[:, :2] + self.boxes[:, 2:], (box.x + box.w, box.y + box.h))
        return (ends - np.maximum(self.boxes[:, :2], box[:2])).clip(0).prod(1)

    def like(self, box: Box, least_iou: float) -> "Detections":
        shared = self.shared_with(box)
        return self[shared > least_iou * (self.boxes[:, 2:].prod(1) + box.w * box.h - shared)]


def tiles(size: tuple[int, int], share: float) -> list[Box]:
    """Overlapping squares whose side is this share of the image's longer one."""
    side = max(size) if share == 1 else min(*size, round(share * max(size)))
    starts = [
        np.linspace(0, max(0, extent - side), 1 + math.ceil(max(0, extent - side) / (0.85 * side))) for extent in size
    ]
    if len(starts[0]) * len(starts[1]) > _MOST_TILES:
        return []
    return [Box(round(x), round(y), side, side) for y in starts[1] for x in starts[0]]


def _whole(found: Detections, tile: Box, size: tuple[int, int]) -> Detections:
    """Less the boxes that the tile cuts off, or that a coarser level sees better."""
    margin, (x, y, w, h) = 0.012 * tile.w, found.boxes.T
    cut = (tile.x > 0) & (x < tile.x + margin) | (tile.y > 0) & (y < tile.y + margin)
    cut |= (tile.x + tile.w < size[0]) & (x + w > tile.x + tile.w - margin)
    cut |= (tile.y + tile.h < size[1]) & (y + h > tile.y + tile.h - margin)
    inside = found.shared_with(Box(0, 0, *size)) > 0.7 * w * h
    return found[inside & ~cut & ((tile.w >= max(size)) | (np.sqrt(w * h) < 0.45 * tile.w))]


class Detector:
    def __init__(self, device: torch.device, threads: int, usual: Sequence[str]) -> None:
        self._image = Part(DetectorImage, device, threads)
        self.queries = Texts(Part(DetectorText, device, threads), self._tokenize, usual)

    def search(self, picture: np.ndarray, share: float) -> list[Detections]:
        """Of each tile."""
        size = picture.shape[1], picture.shape[0]
        regions = tiles(size, share)
        found = self._detect([cut_out(picture, tile, INPUT) for tile in regions])
        return [_whole(_placed(one, tile), tile, size) for one, tile in zip(found, regions, strict=True)]

    def look_at(self, squares: Sequence[tuple[np.ndarray, Box]]) -> list[Detections]:
        """Of a square in each picture. Several share one pass."""
        regions = [region for _, region in squares]
        across = 2 if len(squares) <= 4 else CELLS_ACROSS
        side, count = INPUT // across, across**2
        cells = [cut_out(picture, region, side) for picture, region in squares]
        cells += [np.full((side, side, 3), 128, np.uint8)] * (-len(cells) % count)
        mosaics = np.reshape(cells, (-1, across, across, side, side, 3)).swapaxes(2, 3).reshape(-1, INPUT, INPUT, 3)
        found, closer = self._detect(list(mosaics)), []
        for index, (x, y, w, h) in enumerate(regions):
            row, column = divmod(index % count, across)
            placed = _placed(found[index // count], Box(x - column * w, y - row * h, across * w, across * h))
            closer.append(placed[placed.shared_with(regions[index]) > 0.85 * placed.boxes[:, 2:].prod(1)])
        return closer

    def _detect(self, squares: list[np.ndarray]) -> list[Detections]:
        return list(map(Detections, *self._image(np.stack(squares)))) if squares else []

    @staticmethod
    def _tokenize(noun: str) -> list[int]:
        *pieces, end = tokenize([f"a photo of a {noun}"])[0][0].tolist()
        return [*pieces[: _CONTEXT - 1], end, *[0] * _CONTEXT][:_CONTEXT]


def _placed(found: Detections, region: Box) -> Detections:
    """From centres and sizes as shares of the region."""
    sizes = found.boxes[:, 2:] * region[2:]
    corners = found.boxes[:, :2] * region[2:] + region[:2] - sizes / 2
    return Detections(np.hstack([corners, sizes]), found.embeddings, found.shifts)
