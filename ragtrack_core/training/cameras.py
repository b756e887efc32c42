"""A made-up pair of cameras for each sample: an invented thermal channel, darkness, misalignment, blur and noise."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ragtrack_core.training.chance import Chance, per_image
from ragtrack_core.training.sampling import RGB_ONLY, THERMAL_ONLY

_COARSENESS = (1.5, 2.2, 3.1, 4.2, 5.6)


class Cameras:
    def __init__(self, chance: Chance, kind: Tensor, synthesis: float, keep_colour: Tensor, alone: bool) -> None:
        """If `alone`, each sample has only its better camera."""
        self._chance, self._synthesis, self._alone = chance, synthesis, alone
        self._mix = (chance.uniform(3) + 0.05) ** 2
        self._curve = [
            per_image(low + span * chance.uniform()) for low, span in ((0.08, 0.35), (1.5, 5.0), (0.0, 6.28))
        ]
        self._heat, self._glow = (
            per_image(0.5 + 0.5 * chance.uniform()),
            per_image(chance.happens(0.6) * (0.5 + 0.45 * chance.uniform())),
        )
        self._plain = ~chance.happens(0.75 * synthesis)
        self._dark = chance.happens(synthesis * torch.where(kind == THERMAL_ONLY, 0.6, 0.09)) & ~keep_colour
        self._flat = chance.happens(0.1 * synthesis) & (kind != THERMAL_ONLY) & ~self._dark
        self._has_rgb = ~self._dark & (kind != THERMAL_ONLY)
        self._grey = chance.happens(0.05) & ~keep_colour
        self._gain = (0.2 * chance.normal(1) + 0.05 * chance.normal(3)).exp()
        self._contrast = 1 + synthesis * (0.9 * chance.uniform() - 0.7)
        self._shift = 0.03 * synthesis * chance.normal(2) * chance.happens(0.5)[:, None]
        self._level = (synthesis * len(_COARSENESS) * chance.uniform() ** 1.6).round().long()

    def with_thermal(self, image: Tensor, mask: Tensor, kind: Tensor) -> Tensor:
        """A photo gets a thermal channel: a random tone curve of its greys, and often a warm object."""
        grey = (image[:, :3] * per_image(self._mix / self._mix.sum(1, keepdim=True))).sum(1, keepdim=True)
        height, frequency, phase = self._curve
        invented = (0.4 + height * (grey * frequency + phase).sin()).lerp(self._heat, mask * self._glow)
        return torch.cat(
            [image[:, :3], torch.where(per_image((kind == RGB_ONLY) & ~self._plain), invented, image[:, 3:])], 1
        )

    def record(self, scene: Tensor, is_search: bool) -> Tensor:
        """B x 4 x S x S in 0..1 -> B x 2 x S x S x 3 in 0..255"""
        chance, size, inside = self._chance, scene.shape[-1], scene.amax(1, keepdim=True) > 0
        rgb, thermal = scene[:, :3], scene[:, 3:]
        rgb = torch.where(per_image(self._grey), rgb.mean(1, keepdim=True), rgb).clamp(min=0)
        rgb = rgb ** per_image((0.12 * chance.normal()).exp()) * per_image(self._gain * (0.12 * chance.normal(1)).exp())
        dark = self._dark | (chance.happens(0.05 * self._synthesis * is_search * (not self._alone)) & ~self._flat)
        rgb = rgb * per_image(torch.where(dark, 0.25 * chance.uniform() ** 2, 1.0))
        contrast = torch.where(self._flat, 0.1 * chance.uniform(), self._contrast)
        thermal = 0.4 + (thermal - 0.4) * per_image(contrast) + per_image(0.04 * chance.normal())
        # A template is half as wide as a search crop, so the same misalignment is twice its share.
        identity = torch.eye(2, device=scene.device).expand(len(scene), 2, 2)
        grid = F.affine_grid(
            torch.cat([identity, self._shift[..., None] * (1 if is_search else 2)], 2), list(thermal.shape), False
        )
        image = torch.cat([rgb, F.grid_sample(thermal, grid, padding_mode="border", align_corners=False)], 1)
        result, noise = image, per_image(0.025 * self._synthesis * chance.uniform(4) ** 2)
        for level, factor in enumerate(_COARSENESS if self._synthesis else (), 1):
            coarse = F.adaptive_avg_pool2d(image, max(1, round(size / factor)))
            coarse = F.interpolate(coarse + noise * torch.randn_like(coarse), size, mode="bilinear")
            result = torch.where(per_image(self._level == level), coarse, result)
        result = (255 * result.clamp(0, 1) * inside).permute(0, 2, 3, 1)
        rgb, thermal = result[..., :3], result[..., 3:].expand(-1, -1, -1, 3)
        if not self._alone:
            return torch.stack([rgb, thermal], 1)
        only = torch.where(per_image(self._has_rgb), rgb, thermal)[:, None]
        return only if is_search else only.expand(-1, 2, -1, -1, -1)
