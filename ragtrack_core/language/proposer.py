"""A zero-shot detector of the user's choice, whose boxes are judged beside the usual ones."""

import numpy as np
import torch

from ragtrack_core.hub import HubModel
from ragtrack_core.language.detector import INPUT
from ragtrack_core.language.pretrained import load_transformer
from ragtrack_core.language.views import cut_out
from ragtrack_core.result import Box

_MOST_BOXES = 6


class Proposer:
    def __init__(self, source: HubModel, device: str) -> None:
        self._processor, self._model = load_transformer("AutoModelForZeroShotObjectDetection", source, device)

    @torch.inference_mode()
    def propose(self, picture: np.ndarray, noun: str) -> list[Box]:
        side = max(picture.shape)
        text = [[f"a photo of a {noun}"]] if self._model.config.model_type.startswith("owl") else [f"{noun}."]
        square = cut_out(picture, Box(0, 0, side, side), INPUT)
        inputs = self._processor(images=[square], text=text, truncation=True, return_tensors="pt")
        inputs = inputs.to(self._model.device)
        inputs["pixel_values"] = inputs["pixel_values"].to(self._model.dtype)
        outputs = self._model(**inputs)
        best = outputs.logits[0].float().amax(-1).topk(_MOST_BOXES).indices
        return [Box.around(*row).scaled(side, side) for row in outputs.pred_boxes[0, best].float().tolist()]
