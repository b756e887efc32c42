"""The colour of an object and of each part of a person, from its pixels, its mask, its garments and SigLIP's opinion.

`fitting/colours.py` fits the network.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ragtrack_core.language import matcher
from ragtrack_core.language.claims import COLOURS, Colour
from ragtrack_core.language.garments import GARMENTS
from ragtrack_core.language.judging import judge
from ragtrack_core.language.outliner import Outline
from ragtrack_core.language.views import cut_out
from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import scaling

FORMAT = {"format": "ragtrack-colours", "version": "1"}
SHIPPED = Path(__file__).with_name("colours.safetensors")
_WORDINGS = {
    "whole": "{} object",
    "top": "person wearing a {} shirt",
    "trousers": "person wearing {} pants",
    "hat": "person wearing a {} hat",
    "carried": "person with a {} bag",
}
PARTS = tuple(_WORDINGS)
_LARGE_PARTS = ("top", "trousers")
PROMPTS = [wording.format(colour) for wording in _WORDINGS.values() for colour in COLOURS]
SIDE = 40
_NO_GARMENT = 0.1
"""What a pixel outside its garment's box still counts."""
_RIM_PIXELS, _UNLIKE = 48, 60.0
_DARK_BELOW, _LIGHT_ABOVE, _SHADE_SOFTNESS = 0.4, 0.5, 0.05
"""Of a part's mean brightness."""
_SHARED_ODDS = 5.0
"""One of several colours is expected to cover less."""


class Sample(NamedTuple):
    """What the network is given of one object."""

    pixels: np.ndarray
    mask: np.ndarray
    places: np.ndarray
    """Of each pixel: across and down in the box, the box's aspect, and how unlike the background it is."""
    garments: np.ndarray
    tokens: np.ndarray
    opinions: np.ndarray
    """SigLIP's logits for `PROMPTS`."""

    @classmethod
    def of(cls, picture: np.ndarray, region: Box, box: Box, outline: Outline, *seen: np.ndarray) -> "Sample":
        """`seen` is the last three fields."""
        to_picture, to_mask = scaling((SIDE, SIDE), region[2:]), scaling(outline.region[2:], outline.logits.shape)
        to_picture[:2, 2] += np.subtract(region[:2], outline.region[:2])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        mask = cv2.warpAffine(outline.logits, (to_mask @ to_picture)[:2], (SIDE, SIDE), flags=flags, borderValue=(-9,))
        steps = (np.arange(SIDE) + 0.5) / SIDE - 0.5
        across, down = np.meshgrid(np.abs(steps) * region.w / box.w, steps * region.h / box.h)
        pixels, aspect = cut_out(picture, region, SIDE), np.full_like(down, np.log(box.h / box.w) / 2)
        # Around a small, blurred object the mask often leaks.
        rim = pixels[np.maximum(across, np.abs(down)) > 0.5].astype(np.float32)
        distances = np.linalg.norm(pixels[:, :, None] - rim[:: 1 + len(rim) // _RIM_PIXELS], axis=-1)
        unlike = np.tanh(np.percentile(distances, 20, axis=-1) / _UNLIKE) - 0.5
        places = np.stack([across, down, aspect, unlike], -1).astype(np.float32)
        return cls(pixels, mask, places, *(one.astype(np.float32) for one in seen))


class ColourNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.naming = nn.Sequential(nn.Linear(7, 32), nn.Tanh(), nn.Linear(32, len(COLOURS)))
        self.by_place = nn.Sequential(nn.Linear(4 + len(GARMENTS), 16), nn.Tanh(), nn.Linear(16, len(PARTS)))
        self.by_content = nn.Linear(matcher.WIDTH, len(PARTS), bias=False)
        self.content_colour = nn.Linear(matcher.WIDTH, len(COLOURS), bias=False)
        self.by_mask = nn.Parameter(torch.ones(len(PARTS)))
        self.by_garment = nn.Parameter(torch.eye(len(GARMENTS) + 1)[: len(PARTS), 1:].clone())
        self.salience = nn.Parameter(torch.zeros(len(COLOURS)))
        self.trust = nn.Parameter(torch.tensor([[1.0, 0.5]] * len(PARTS)))
        self.leaning = nn.Parameter(torch.zeros(len(PARTS), len(COLOURS)))
        self.register_buffer("usual_opinions", torch.zeros(len(PARTS), len(COLOURS)))

    def names(self, pixels: Tensor) -> Tensor:
        """Logits over `COLOURS`, of RGB in 0..1."""
        high = pixels.amax(-1, keepdim=True)
        chroma, tint = high - pixels.amin(-1, keepdim=True), pixels - pixels.mean(-1, keepdim=True)
        hue = tint / (chroma + 0.05)
        return self.naming(
            torch.cat(
                [4 * high - 2, 4 * pixels.mean(-1, True) - 2, 6 * chroma - 1, 4 * chroma / (high + 0.05) - 1, 4 * hue],
                -1,
            )
        )

    def forward(
        self, pixels: Tensor, mask: Tensor, places: Tensor, garments: Tensor, tokens: Tensor, opinions: Tensor
    ) -> tuple[Tensor, ...]:
        """A batch of samples -> each part's log probabilities and shares of colours, brightness, and place."""
        side, pixels = pixels.shape[1], pixels.flatten(1, 2) / 255
        content = self.by_content(tokens).transpose(1, 2).unflatten(2, (matcher.GRID, matcher.GRID))
        placed = self.by_place(torch.cat([3 * places, garments], -1)).flatten(1, 2).mT
        where = F.interpolate(content, side, mode="bilinear").flatten(2) + 3 * placed
        where = where + self.by_garment @ (garments.flatten(1, 2).mT + _NO_GARMENT).log()
        outside = (places[..., :2].abs().amax(-1) - 0.5).clamp(min=0).flatten(1)[:, None]
        inside = F.logsigmoid(mask.flatten(1).clamp(-5, 5) - 1)[:, None]
        where = (where + self.by_mask[:, None] * inside - 30 * outside).softmax(-1)
        shares = where @ self.names(pixels).softmax(-1)
        opinions = opinions.unflatten(1, self.leaning.shape) - self.usual_opinions
        logits = self.trust[:, :1] * ((shares + 0.003).log() + self.salience) + self.trust[:, 1:] * opinions
        cells = F.avg_pool2d(where.unflatten(2, (side, side)), side // matcher.GRID, divisor_override=1).flatten(2)
        logits = logits + self.content_colour(
            F.dropout(cells @ F.layer_norm(tokens, (matcher.WIDTH,)), 0.5, self.training)
        )
        return (logits + self.leaning).log_softmax(-1), shares, (where @ pixels.amax(-1, keepdim=True))[..., 0], where


def colour_evidence(chances: np.ndarray, shares: np.ndarray, part: str, hues: Sequence[str]) -> dict[str, float]:
    """From the outputs for all parts."""
    row, columns = PARTS.index(part), list(map(COLOURS.index, hues))
    named, covered = chances[:, columns].sum(1), shares[:, columns].sum(1)
    chance = float(np.clip(named[row], 1e-6, 1 - 1e-6))
    compared = [row] if part == "whole" else [row, *map(PARTS.index, _LARGE_PARTS)]
    return {
        "odds": math.log(chance / (1 - chance)),
        "elsewhere": float(named[compared].max() - named[row]),
        "share_elsewhere": math.log((covered[compared].max() + 0.02) / (covered[row] + 0.02)),
        "is_small": float(part in ("hat", "carried")),
    }


class Palette:
    """One object's colours."""

    def __init__(self, network: ColourNetwork, sample: Sample, gains: np.ndarray | None = None) -> None:
        """`gains` undo what may be the light's colour. Then it counts as half likely that it is."""
        samples = [sample] if gains is None else [sample, sample._replace(pixels=(sample.pixels * gains).clip(0, 255))]
        with torch.inference_mode():
            logs, shares, brightness, _ = network(
                *(torch.from_numpy(np.stack(one)).float() for one in zip(*samples, strict=True))
            )
        self._chances, self._shares, self._brightness = (
            one.mean(0).numpy() for one in (logs.exp(), shares, brightness)
        )

    def likeliest(self, part: str) -> str:
        return COLOURS[self._chances[PARTS.index(part)].argmax()]

    def holds(self, claim: Colour) -> float:
        part, probability = PARTS.index(claim.part), 1.0
        if claim.hues:
            probability = judge("colour", colour_evidence(self._chances, self._shares, claim.part, claim.hues))
            odds = probability * (_SHARED_ODDS if claim.shared else 1)
            probability = odds / (odds + 1 - probability)
        if claim.shade:
            brightness = self._brightness[part]
            margin = brightness - _LIGHT_ABOVE if claim.shade == "light" else _DARK_BELOW - brightness
            # Beside a hue, a shade only has to be roughly right.
            probability /= 1 + np.exp(-margin / _SHADE_SOFTNESS - (4 if claim.hues else 1))
        if claim.shade and not claim.hues:
            plain = claim._replace(hues=("black" if claim.shade == "dark" else "white",), shade="")
            return max(float(probability), self.holds(plain))
        return float(probability)
