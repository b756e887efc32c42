"""Draws samples on the CPU as loose cut-outs; `compose` turns a batch of them into crops on the device."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from torch.utils.data import Dataset

from ragtrack_core.errors import InputError
from ragtrack_core.language.claims import COLOURS
from ragtrack_core.training.captions import caption
from ragtrack_core.training.corpus import Observation, Picture, Track
from ragtrack_core.training.recipe import Recipe

CUTOUT = 320
SPAN = 7.0
"""A cut-out's side, in sides of its object, which is at its centre."""
RGB_ONLY, THERMAL_ONLY, BOTH = range(3)


def cutout(picture: Picture, observation: Observation) -> np.ndarray:
    """2 x S x S x 3: the colours; then thermal, the object's mask, and where the image is."""
    rgb = picture.rgb if picture.rgb is not None else cv2.cvtColor(np.asarray(picture.thermal), cv2.COLOR_GRAY2RGB)
    thermal = picture.thermal if picture.thermal is not None else cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    has_mask = picture.mask is not None and observation.mask_value
    mask = np.uint8(255) * np.asarray(picture.mask == observation.mask_value) if has_mask else np.zeros_like(thermal)
    step, (x, y) = SPAN * observation.box.side / CUTOUT, observation.box.centre
    matrix = np.array([[step, 0, x - 0.5 - step * (CUTOUT - 1) / 2], [0, step, y - 0.5 - step * (CUTOUT - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    layers = rgb, cv2.merge([thermal, mask, np.full_like(mask, 255)])
    return np.stack([cv2.warpAffine(layer, matrix, (CUTOUT, CUTOUT), flags=flags) for layer in layers])


class Samples(Dataset[dict[str, Any]]):
    """Sample N is the same on every run, so that training resumes exactly."""

    def __init__(self, tracks: Sequence[Track], recipe: Recipe) -> None:
        self._tracks = [track for track in tracks if track.observations]
        if not self._tracks:
            raise InputError("the training data has no labelled frame")
        self._recipe = recipe
        # Rare labels and long tracks get more than their share; each set then gets its weight.
        frequency = Counter((track.set, track.label) for track in self._tracks)
        weights = np.array([frequency[t.set, t.label] ** -0.3 * len(t.observations) ** 0.5 for t in self._tracks])
        sets = np.array([track.set for track in self._tracks])
        for name in set(sets):
            weights[sets == name] *= recipe.set_weights.get(name, 0.1) / weights[sets == name].sum()
        self._cumulative = np.cumsum(weights / weights.sum())
        self._masked: dict[str | None, list[Track]] = defaultdict(list)
        for track in self._tracks:
            if track.observations[0].mask_value:
                self._masked[track.label].append(track)
                self._masked[None].append(track)

    def __getitem__(self, index: int) -> dict[str, Any]:
        random, recipe = np.random.default_rng([self._recipe.seed, index]), self._recipe
        track = self._draw(random)
        shown = self._moments(track, random)
        alike = [other for other in self._some(track.label, random) + self._some(None, random) if other is not track]
        extras = [(other or self._draw(random)).observations for other in (None, *(alike + [None, None])[:2])]
        observations = shown + [rows[random.integers(len(rows))] for rows in extras]
        pictures = {row: row.load() for row in dict.fromkeys(observations)}
        cut = {row: cutout(picture, row) for row, picture in pictures.items()}
        kinds = [
            RGB_ONLY if pictures[row].thermal is None else THERMAL_ONLY if pictures[row].rgb is None else BOTH
            for row in observations
        ]
        (colours, layers), box = cut[shown[0]], shown[0].box
        size = box.w * CUTOUT / SPAN / box.side, box.h * CUTOUT / SPAN / box.side
        described = caption(track.label, None if kinds[0] == THERMAL_ONLY else colours, layers[..., 1], size)
        # The user's words, the describer's, or both as the tracker joins them.
        wordings = track.label, described, described, described and f"the {track.label}; {described}"
        fallback = wordings[random.integers(len(wordings))]
        texts = [row.text or fallback for row in shown[2:]]
        chance = random.random()
        if chance < recipe.text_dropout + recipe.wrong_text:
            other = self._draw(random)
            wrong = other.observations[0].text or f"a {random.choice(COLOURS)} {other.label}"
            texts = ["" if chance < recipe.text_dropout else wrong] * len(texts)
        return {
            "cutouts": np.stack([cut[row] for row in observations]),
            "shapes": np.array([np.divide(row.box[2:], row.box.side) for row in observations], np.float32),
            "kinds": np.array(kinds),
            "masked": np.array([row.mask_value > 0 for row in observations]),
            "still": len(track.observations) == 1,
            "told": chance >= recipe.text_dropout + recipe.wrong_text and bool(texts[0]),
            "texts": texts,
        }

    def _draw(self, random: np.random.Generator) -> Track:
        return self._tracks[min(int(np.searchsorted(self._cumulative, random.random())), len(self._tracks) - 1)]

    def _some(self, label: str | None, random: np.random.Generator) -> list[Track]:
        pool = self._masked.get(label, [])
        return [pool[random.integers(len(pool))]] if pool else []

    def _moments(self, track: Track, random: np.random.Generator) -> list[Observation]:
        """The first template from afar; then the second one and the searches, in order and close together."""
        last, gap = len(track.observations) - 1, self._recipe.frame_gap
        now = int(random.integers(last + 1))
        steps = np.cumsum(random.integers(1, max(2, math.ceil(gap / 4)), self._recipe.searches))
        frames = [now + round(gap * random.normal()), now, *(now + steps)]
        return [track.observations[min(max(frame, 0), last)] for frame in frames]
