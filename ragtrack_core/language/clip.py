"""Stock CLIP, as the judge of whether a picture shows what a text says."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from open_clip import OPENAI_DATASET_MEAN, OPENAI_DATASET_STD
from open_clip.transformer import QuickGELU, VisionTransformer
from torch import Tensor

from ragtrack_core import hub
from ragtrack_core.model.pretrained import is_clip_text, read_safetensors
from ragtrack_core.model.text import ClipText, tokenize
from ragtrack_core.runtime.devices import choose_device, choose_precision

SIZE = 224
VOCABULARY = Path(__file__).with_name("vocabulary.txt").read_text().splitlines()
"""Common things and kinds of background, which a text has to beat."""


class Clip:
    def __init__(self, device: str) -> None:
        self._device = choose_device(device)
        self._dtype = choose_precision("auto", self._device)
        with torch.device("meta"):
            self._text = ClipText(512, 12)
            self._image = VisionTransformer(SIZE, 32, 768, 12, 12, 4.0, output_dim=512, act_layer=QuickGELU)
        tensors, _ = read_safetensors(hub.CLIP.file())
        self._text.load_state_dict({name: t for name, t in tensors.items() if is_clip_text(name)}, assign=True)
        visual = {name.removeprefix("visual."): t for name, t in tensors.items() if name.startswith("visual.")}
        self._image.load_state_dict(visual, assign=True)
        for tower in (self._text, self._image):
            tower.eval().to(self._device, self._dtype)
        self._vocabulary = self._encode_texts([f"a {word}" for word in VOCABULARY])

    @torch.inference_mode()
    def encode(self, pictures: Sequence[np.ndarray]) -> Tensor:
        pixels = torch.from_numpy(np.stack(pictures)).to(self._device) / 255
        pixels = (pixels - pixels.new_tensor(OPENAI_DATASET_MEAN)) / pixels.new_tensor(OPENAI_DATASET_STD)
        return F.normalize(self._image(pixels.permute(0, 3, 1, 2).to(self._dtype)).float(), dim=-1)

    def logits(self, pictures: Tensor, things: Sequence[str]) -> np.ndarray:
        """Pictures x things, such as "a red car". A difference of 1 is odds of e to 1."""
        return (100 * pictures @ self._encode_texts(things).T).cpu().numpy()

    def best_rival(self, pictures: Tensor, text: str) -> np.ndarray:
        """Each picture's highest logit among the vocabulary's words that the text does not use."""
        others = [i for i, word in enumerate(VOCABULARY) if f" {word} " not in f" {text.lower()} "]
        return (100 * pictures @ self._vocabulary[others].T).amax(1).cpu().numpy()

    @torch.inference_mode()
    def _encode_texts(self, things: Sequence[str]) -> Tensor:
        pieces, ends = (t.to(self._device) for t in tokenize([f"a photo of {thing}." for thing in things]))
        return F.normalize(self._text(self._text.token_embedding(pieces))[ends].float(), dim=-1)


load_clip = cache(Clip)
