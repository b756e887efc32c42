"""Cut-outs to scenes, on the device: placement, pasting, look-alikes and occluders."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ragtrack_core.model.config import ModelConfig
from ragtrack_core.training.cameras import Cameras
from ragtrack_core.training.chance import Chance, per_image
from ragtrack_core.training.sampling import SPAN

_LIGHT_SPREAD, _LEAST_SHOWN = 0.2, 0.25


class Crop(NamedTuple):
    pixels: Tensor
    """B x 2 x S x S x 3 in 0..255"""
    centre: Tensor
    size: Tensor
    """Both as shares of the crop."""
    present: Tensor


class Composer:
    """Choices that hold for a whole sample are drawn once; each crop then adds its own."""

    def __init__(
        self, batch: dict[str, Any], config: ModelConfig, synthesis: float, exits: float = 0, one_stream: bool = False
    ) -> None:
        self._cutouts, self._shapes, self._kinds, self._masked = (
            batch[k] for k in ("cutouts", "shapes", "kinds", "masked")
        )
        self._config, self._synthesis, self._still = config, synthesis, batch["still"]
        self._exits = exits
        chance = self._chance = Chance(len(self._cutouts), self._cutouts.device)
        self._pasted = self._masked[:, 0] & chance.happens(0.55 * synthesis)
        self._mirror = torch.where(chance.happens(0.5), -1.0, 1.0)
        self._spin = chance.normal() * (self._pasted & chance.happens(0.25)) * 0.6
        # With no usable template, only the text can tell the target from its look-alike.
        self._blind = batch["told"] & self._masked[:, 0] & self._masked[:, -2] & chance.happens(0.15 * synthesis)
        self._cameras = Cameras(chance, self._kinds[:, 0], synthesis, keep_colour=self._blind, alone=one_stream)

    def crops(self) -> list[Crop]:
        """The two templates, then the search crops."""
        return [self._crop(index) for index in range(self._cutouts.shape[1] - 3)]

    def centred_crop(self) -> Crop:
        """The last search again, with the target near the middle, as motion keeps it for a light pass."""
        return self._crop(self._cutouts.shape[1] - 4, _LIGHT_SPREAD)

    def _crop(self, index: int, spread: float = 0.7) -> Crop:
        chance, is_search, synthesis = self._chance, index >= 2, self._synthesis
        pixels = self._config.search_size if is_search else self._config.template_size
        side = (0.25 if is_search else 0.5) * ((0.22 if is_search else 0.06 * index) * chance.normal()).exp()
        side = side / (self._shapes[:, index].amax(1) * side / (0.95 if is_search else 1.9)).clamp(min=1)
        centre = 0.5 + (spread * (chance.uniform(2) - 0.5) if is_search else 0.025 * index * chance.normal(2))
        stretch = (0.05 * chance.normal(1) * self._still[:, None] * synthesis).exp()
        scale = side[:, None] * torch.cat([stretch, 1 / stretch], 1)
        spin = self._spin * (0, 0.8, 1)[min(index, 2)]
        scene, mask = self._place(index, centre, scale, pixels, spin)
        size = self._extent(self._shapes[:, index] * scale, spin)
        present = ~chance.happens(0.07 * synthesis * is_search)
        if synthesis:
            scene = self._dress(scene, mask, centre, side, present, is_search)
        if not is_search:
            scene = torch.where(per_image(self._blind), scene.mean(1, keepdim=True).mean((2, 3), keepdim=True), scene)
        crop = Crop(self._cameras.record(scene, is_search), centre, size, present)
        return self._at_edge(crop) if is_search and self._exits else crop

    def _at_edge(self, crop: Crop) -> Crop:
        """Black beyond a line near the target. Its box is what remains, and too little of it counts as absent."""
        chance, (pixels, centre, size, present) = self._chance, crop
        axis = (chance.happens(0.5)[:, None] == torch.arange(2, device=pixels.device)) * chance.happens(self._exits)[
            :, None
        ]
        outward, shown = torch.where(chance.happens(0.5), 1.0, -1.0)[:, None], 2 * chance.uniform(1) - 0.5
        edge = centre + outward * size * (shown - 0.5)
        places = (torch.arange(pixels.shape[2], device=pixels.device) + 0.5) / pixels.shape[2]
        across, down = ((outward[..., None] * (places - edge[..., None]) < 0) | (axis[..., None] == 0)).unbind(1)
        lost = axis * size * (1 - shown.clamp(_LEAST_SHOWN, 1))
        present = present & ((shown[:, 0] > _LEAST_SHOWN) | (axis.sum(1) == 0))
        inside = (down[:, :, None] & across[:, None])[:, None, ..., None]
        return Crop(pixels * inside, centre - outward * lost / 2, size - lost, present)

    def _dress(
        self, scene: Tensor, mask: Tensor, centre: Tensor, side: Tensor, present: Tensor, is_search: bool
    ) -> Tensor:
        chance, pixels, target = self._chance, scene.shape[-1], scene
        backdrop, _ = self._place(
            -3, 0.5 + 0.2 * chance.normal(2), (side * (1.2 + 2 * chance.uniform()))[:, None], pixels, warm=False
        )
        scene = torch.where(per_image(self._pasted | ~present), backdrop, scene)
        behind, in_front = (
            self._distractor(index, centre, side, pixels, likelihood * (1 if is_search else 0.4))
            for index, likelihood in ((-2, 0.6), (-1, 0.3))
        )
        # Without the target's mask, nothing can go behind it.
        scene = scene.lerp(behind[0], behind[1] * per_image(self._masked[:, 0] | ~present))
        scene = scene.lerp(target, mask * per_image(present)).lerp(*in_front)
        foliage = sum(F.interpolate(chance.normal(1, n, n), pixels, mode="bilinear") for n in (8, pixels // 6))
        cover = (6 * (foliage - per_image(0.1 + 0.9 * chance.uniform()))).clamp(0, 1)
        return scene.lerp(backdrop, cover * per_image(chance.happens(self._synthesis * (0.15 if is_search else 0.05))))

    def _distractor(
        self, index: int, centre: Tensor, side: Tensor, pixels: int, likelihood: float
    ) -> tuple[Tensor, Tensor]:
        chance = self._chance
        angle, reach = 2 * torch.pi * chance.uniform(), side * (0.55 + 1.4 * chance.uniform())
        where = centre + reach[:, None] * torch.stack([angle.cos(), angle.sin()], 1)
        image, mask = self._place(index, where, (side * (0.25 * chance.normal()).exp())[:, None], pixels)
        return image, mask * per_image(chance.happens(likelihood * self._synthesis) | (self._blind & (index == -2)))

    def _place(
        self, index: int, centre: Tensor, scale: Tensor, pixels: int, spin: Tensor | float = 0.0, warm: bool = True
    ) -> tuple[Tensor, Tensor]:
        """A cut-out with its object at `centre` and `scale` crops to a side, slightly turned and bent."""
        chance = self._chance
        axis = (torch.arange(pixels, device=centre.device) + 0.5) / pixels
        x, y = ((axis - centre[:, i, None]) / scale[:, i % scale.shape[1], None] for i in (0, 1))
        bend = per_image(chance.uniform() * torch.where(self._still, 1.0, 0.3) * self._synthesis)
        angle = per_image(spin + 0.16 * (2 * chance.uniform() - 1) * bend.flatten())
        x, y = x[:, None, None, :], y[:, None, :, None]
        grid = torch.cat(
            [(x * angle.cos() - y * angle.sin()) * per_image(self._mirror), x * angle.sin() + y * angle.cos()], 1
        )
        grid = grid + 0.07 * bend * F.interpolate(2 * chance.uniform(2, 14, 14) - 1, pixels, mode="bilinear")
        source = self._cutouts[:, index].permute(0, 1, 4, 2, 3).flatten(1, 2) / 255
        image, mask, inside = F.grid_sample(source, grid.permute(0, 2, 3, 1) * (2 / SPAN), align_corners=False).split(
            [4, 1, 1], 1
        )
        return self._cameras.with_thermal(image, mask * warm, self._kinds[:, index]) * inside, mask

    @staticmethod
    def _extent(size: Tensor, spin: Tensor) -> Tensor:
        """The box of a turned object, taken as the ellipse that fills its upright box."""
        along, across = spin.cos()[:, None], spin.sin()[:, None]
        return ((size * along) ** 2 + (size.flip(1) * across) ** 2).sqrt()
