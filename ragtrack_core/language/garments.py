"""Where the detector sees a person's garments, which keeps the colour of hair or trousers from passing for a top's."""

import numpy as np

from ragtrack_core.language.detector import Detections, Detector
from ragtrack_core.result import Box

GARMENTS = (("shirt", "jacket"), ("pants", "shorts"), ("hat", "helmet"), ("backpack", "bag"), ("face", "hair"))
NOUNS = [noun for nouns in GARMENTS for noun in nouns]
_OWN_SHARE = 0.75
"""Of a garment's box, within the person's."""
_NONE_LOGIT, _SHARPNESS = -4.0, 2.0
"""A box with this logit weighs as much as there being none."""


def garment_maps(detector: Detector, found: Detections | None, box: Box, region: Box, side: int) -> np.ndarray:
    """Side x side x garments over the region: the chance that each lies there."""
    if found is None:
        return np.zeros((side, side, len(GARMENTS)))
    own = found[found.shared_with(box.grown(1.1)) > _OWN_SHARE * found.boxes[:, 2:].prod(1)]
    logits = np.stack([own.logits(detector.queries(nouns)).max(1) for nouns in GARMENTS], 1)
    weights = np.exp(_SHARPNESS * (logits - _NONE_LOGIT))
    cells = (own.boxes.reshape(-1, 2, 2).cumsum(1) - region[:2]) / region[2:] * side
    across, down = (np.diff(np.arange(side + 1).clip(cells[:, :1, axis], cells[:, 1:, axis])) for axis in (0, 1))
    return np.einsum("by,bx,bg->yxg", down, across, weights / (1 + weights.sum(0)))
