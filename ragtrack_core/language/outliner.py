"""SAM 2.1 on a small crop: the outline of what is in a box, or under a point."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ragtrack_core import hub
from ragtrack_core.language.parts import Definition, Part
from ragtrack_core.language.pretrained import load_model
from ragtrack_core.language.views import cut_out
from ragtrack_core.result import Box

SIZE = 224
"""Its trunk's windows fit this without padding, at a twentieth of the cost of its own 1024."""
_POINT, _CORNERS, _NOTHING = 1, (2, 3), -1


class OutlinerCrop(Definition):
    source = hub.OUTLINER

    def __init__(self) -> None:
        super().__init__()
        self.model = load_model("Sam2Model", self.source, attn_implementation="eager")
        prompts = self.model.prompt_encoder
        prompts.input_image_size, prompts.image_embedding_size = SIZE, (SIZE // 16,) * 2
        self.register_buffer("positions", self.model.get_image_wide_positional_embeddings())
        self.model.mask_decoder.dynamic_multimask_via_stability = False

    def examples(self) -> dict[str, Tensor]:
        pictures = torch.zeros(1, SIZE, SIZE, 3, dtype=torch.uint8)
        return {"pictures": pictures, "points": torch.ones(1, 3, 2), "labels": torch.ones(1, 3, dtype=torch.long)}

    def forward(self, pictures: Tensor, points: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        model, pixels, prompts = self.model, pictures.float() / 255, self.model.prompt_encoder
        pixels = (pixels - pixels.new_tensor([0.485, 0.456, 0.406])) / pixels.new_tensor([0.229, 0.224, 0.225])
        fine, middle, coarse = model.vision_encoder(pixels.permute(0, 3, 1, 2)).fpn_hidden_states
        with torch.autocast(points.device.type, enabled=False):  # bfloat16 would move a click by half a pixel.
            places = prompts.shared_embedding(points[:, None] / SIZE)
        kinds = torch.cat([prompts.not_a_point_embed.weight, prompts.point_embed.weight])[labels + 1]
        masks, scores, *_ = model.mask_decoder(
            image_embeddings=coarse + model.no_memory_embedding.view(1, -1, 1, 1),
            image_positional_embeddings=self.positions.expand_as(coarse),  # type: ignore[operator]
            sparse_prompt_embeddings=places * (labels >= 0)[:, None, :, None] + kinds[:, None],
            dense_prompt_embeddings=prompts.no_mask_embed.weight.view(1, -1, 1, 1),
            multimask_output=True,
            high_resolution_features=[model.mask_decoder.conv_s0(fine), model.mask_decoder.conv_s1(middle)],
        )
        return masks[:, 0], scores[:, 0]


class Outline(NamedTuple):
    logits: np.ndarray
    """Above zero inside."""
    region: Box
    score: float
    """SAM's own estimate of its IoU."""


class Outliner:
    def __init__(self, device: torch.device, threads: int) -> None:
        self._part = Part(OutlinerCrop, device, threads)

    def in_box(self, picture: np.ndarray, box: Box) -> Outline:
        least = 0.8 * max(box.w, box.h)
        region = Box.around(*box.centre, max(1.5 * box.w, least), max(1.5 * box.h, least))
        corners = [(box.x, box.y), (box.x + box.w, box.y + box.h), (0, 0)]
        return max(self._outlines(picture, [region], corners, (*_CORNERS, _NOTHING)), key=lambda one: one.score)

    def at_point(self, picture: np.ndarray, point: tuple[float, float], regions: Sequence[Box]) -> list[Outline]:
        """Three readings in each region, such as a sleeve, a jacket and a person."""
        return self._outlines(picture, regions, [point] * 3, (_POINT, _NOTHING, _NOTHING))

    def _outlines(
        self, picture: np.ndarray, regions: Sequence[Box], points: Sequence[tuple[float, float]], labels: Sequence[int]
    ) -> list[Outline]:
        crops = np.stack([cut_out(picture, region, SIZE) for region in regions])
        places = np.array([np.subtract(points, region[:2]) * SIZE / region[2:] for region in regions], np.float32)
        masks, scores = self._part(crops, places, np.array([labels] * len(regions)))
        return [
            Outline(mask, region, float(score))
            for region, *readings in zip(regions, masks, scores, strict=True)
            for mask, score in zip(*readings, strict=True)
        ]
