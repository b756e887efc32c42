"""Cut-outs to scenes, on the device: placement, pasting, look-alikes and occluders."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ragtrack_core.model.config import SEARCH_GRID, ModelConfig
from ragtrack_core.training.cameras import Cameras
from ragtrack_core.training.chance import Chance, per_image
from ragtrack_core.training.poses import Pose, Poses
from ragtrack_core.training.sampling import CUTOUT, SPAN

_BOX_ERROR, _LEAST_SHOWN = 0.18, 0.25
_BACKDROP, _LOOK_ALIKE, _STRANGER = -3, -2, -1
"""The last cut-outs of a sample."""
_IN_TARGETS_COLOURS = {_BACKDROP: 0.25, _LOOK_ALIKE: 0.5, _STRANGER: 0.25}
"""How often each is tinted towards the target, so that colour alone does not give the answer."""


class Crop(NamedTuple):
    pixels: Tensor
    """B x 2 x S x S x 3 in 0..255"""
    centre: Tensor
    size: Tensor
    """Both as shares of the crop."""
    present: Tensor


class _Layer(NamedTuple):
    image: Tensor
    mask: Tensor
    inside: Tensor
    """Where its picture reaches."""


def _without_target(scene: Tensor, crop: Crop) -> Tensor:
    """An absent target is covered by another part of its scene. Its real neighbours and surroundings stay."""
    pixels = scene.shape[-1]
    places = (torch.arange(pixels, device=scene.device) + 0.5) / pixels
    across, down = (((places - crop.centre[..., None]) / (0.62 * crop.size[..., None])) ** 4).unbind(1)
    cover = (2 - down[:, :, None] - across[:, None]).clamp(0, 1)[:, None] * per_image(~crop.present)
    return scene.lerp(scene.roll((pixels // 2, pixels // 2), (2, 3)), cover)


class Composer:
    """Choices that hold for a whole sample are drawn once; each crop then adds its own."""

    def __init__(
        self, batch: dict[str, Any], config: ModelConfig, synthesis: float, exits: float = 0, one_stream: bool = False
    ) -> None:
        self._cutouts, self._outlines, self._kinds, self._masked = (
            batch[k] for k in ("cutouts", "outlines", "kinds", "masked")
        )
        self._config, self._synthesis, self._still = config, synthesis, batch["still"]
        self._exits = exits
        chance = self._chance = Chance(len(self._cutouts), self._cutouts.device)
        self._pasted = self._masked[:, 0] & chance.happens(0.7 * synthesis)
        self._poses = Poses(chance, self._masked[:, 0], self._still, synthesis)
        # The target walks off its backdrop, which stays. Or the network would learn to follow a template's background.
        self._backdrop_zoom, self._backdrop_at = 0.55 + 1.3 * chance.uniform(1) ** 2, 0.6 * chance.normal(2)
        # Black around a small photo would give the target away.
        self._surrounded = chance.happens(0.8 * synthesis)
        self._walk = chance.uniform(1) * chance.normal(2)
        # With no usable template, only the text can tell the target from its look-alike.
        self._blind = (
            batch["told"] & self._masked[:, 0] & self._masked[:, _LOOK_ALIKE] & chance.happens(0.15 * synthesis)
        )
        self._tints = {index: self._tint(index, share * synthesis) for index, share in _IN_TARGETS_COLOURS.items()}
        self._cameras = Cameras(chance, self._kinds[:, 0], synthesis, keep_colour=self._blind, alone=one_stream)

    def crops(self, grid: int = SEARCH_GRID) -> list[Crop]:
        """The two templates, then the search crops' central cells."""
        searches = range(2, self._cutouts.shape[1] + _BACKDROP)
        return [self._template(0), self._template(1), *(self.search(grid, index) for index in searches)]

    def search(self, grid: int, index: int = _BACKDROP - 1) -> Crop:
        """By default the last one, drawn anew. The target keeps inside the window."""
        chance, share = self._chance, grid / SEARCH_GRID
        side = (0.22 * share * chance.normal()).exp() / (4 * share)
        centre = 0.5 + 0.93 * (1 - 1 / (4 * share)) * (chance.uniform(2) - 0.5)
        crop = self._crop(index % self._cutouts.shape[1], centre, side, grid * self._config.patch)
        return self._at_edge(crop) if self._exits else crop

    def _tint(self, index: int, likelihood: float) -> Tensor:
        strength = self._chance.happens(likelihood) * ~self._blind * (0.3 + 0.6 * self._chance.uniform())
        return per_image(strength[:, None] * (self._colour(0) - self._colour(index)))

    def _colour(self, index: int) -> Tensor:
        """B x 4: the mean of a cut-out's middle."""
        middle = slice(CUTOUT // 2 - (reach := round(0.3 * CUTOUT / SPAN)), CUTOUT // 2 + reach)
        return self._cutouts[:, index, :, middle, middle].float().mean((2, 3)).flatten(1)[:, :4] / 255

    def _template(self, index: int) -> Crop:
        """The second is cut around the tracker's own box, whose errors the network must not copy."""
        chance = self._chance
        error = index * self._synthesis * _BOX_ERROR * chance.uniform(1) * chance.normal(2)
        side = 0.5 * (0.06 * index * chance.normal() - error.mean(1)).exp()
        crop = self._crop(index, 0.5 + 0.025 * index * chance.normal(2), side, self._config.template_size)
        return crop._replace(size=crop.size * error.exp())

    def _crop(self, index: int, centre: Tensor, side: Tensor, pixels: int) -> Crop:
        is_search, outline = index >= 2, self._outlines[:, index]
        pose = self._poses.of(index, outline.amax(1) - outline.amin(1))
        middle, shape = pose.box(outline)
        scale = side[:, None] / (shape[:, :1] * shape[:, 1:]).sqrt()
        scale = scale / (shape.amax(1, keepdim=True) * scale / (0.95 if is_search else 1.9)).clamp(min=1)
        placed = self._place(index, centre - middle * scale, scale, pixels, pose)
        present = ~self._chance.happens(0.1 * self._synthesis * is_search)
        crop = Crop(placed.image, centre, shape * scale, present)
        scene = self._dress(placed, crop, side, index) if self._synthesis else placed.image
        if not is_search:
            scene = torch.where(per_image(self._blind), scene.mean(1, keepdim=True).mean((2, 3), keepdim=True), scene)
        return crop._replace(pixels=self._cameras.record(scene, is_search, side))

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

    def _dress(self, placed: _Layer, crop: Crop, side: Tensor, index: int) -> Tensor:
        (target, mask, inside), chance, is_search = placed, self._chance, index >= 2
        pixels, centre, present = target.shape[-1], crop.centre, crop.present
        where = centre + side[:, None] * (self._backdrop_at + self._walk * (0, 0.6, 1)[min(index, 2)])
        backdrop = self._place(_BACKDROP, where, side[:, None] * self._backdrop_zoom, pixels).image
        scene = target + backdrop * (1 - inside) * per_image(self._surrounded)
        scene = _without_target(scene, crop) if is_search else scene
        scene = torch.where(per_image(self._pasted | (~present & chance.happens(0.2))), backdrop, scene)
        behind, in_front = (
            self._distractor(other, centre, side, pixels, likelihood * (1 if is_search else 0.4))
            for other, likelihood in ((_LOOK_ALIKE, 0.6), (_STRANGER, 0.3))
        )
        # Without the target's mask, nothing can go behind it.
        scene = scene.lerp(behind[0], behind[1] * per_image(self._masked[:, 0] | ~present))
        scene = scene.lerp(target, mask * per_image(present)).lerp(*in_front)
        foliage = sum(F.interpolate(chance.normal(1, n, n), pixels, mode="bilinear") for n in (8, pixels // 6))
        cover = (6 * (foliage - per_image(0.1 + 0.9 * chance.uniform()))).clamp(0, 1)
        return scene.lerp(backdrop, cover * per_image(chance.happens(0.13 * self._synthesis)))

    def _distractor(
        self, index: int, centre: Tensor, side: Tensor, pixels: int, likelihood: float
    ) -> tuple[Tensor, Tensor]:
        chance = self._chance
        angle, reach = 2 * torch.pi * chance.uniform(), side * (0.45 + 1.3 * chance.uniform())
        where = centre + reach[:, None] * torch.stack([angle.cos(), angle.sin()], 1)
        image, mask, _ = self._place(index, where, (side * (0.25 * chance.normal()).exp())[:, None], pixels)
        is_shown = chance.happens(likelihood * self._synthesis) | (self._blind & (index == _LOOK_ALIKE))
        return image, mask * per_image(is_shown)

    def _place(self, index: int, centre: Tensor, scale: Tensor, pixels: int, pose: Pose | None = None) -> _Layer:
        """A cut-out with its origin at `centre` and `scale` crops to a side, slightly rippled."""
        axis = (torch.arange(pixels, device=centre.device) + 0.5) / pixels
        x, y = (
            (along - centre[:, i, None]) / scale for i, along in enumerate(torch.cartesian_prod(axis, axis).T.flip(0))
        )
        grid = torch.stack(pose.undone(x, y) if pose else (x, y), 1).unflatten(2, (pixels, pixels))
        ripple = per_image(0.07 * self._chance.uniform() * torch.where(self._still, 1.0, 0.3) * self._synthesis)
        grid = grid + F.interpolate(ripple * (2 * self._chance.uniform(2, 10, 10) - 1), pixels, mode="bilinear")
        source = self._cutouts[:, index].permute(0, 1, 4, 2, 3).flatten(1, 2).float()
        beyond = "reflection" if index == _BACKDROP else "zeros"
        sampled = F.grid_sample(source, grid.permute(0, 2, 3, 1) * (2 / SPAN), padding_mode=beyond, align_corners=False)
        image, mask, inside = (sampled / 255).split([4, 1, 1], 1)
        image = (image + self._tints[index]).clamp(0, 1) if index in self._tints else image
        return _Layer(self._cameras.with_thermal(image, mask, self._kinds[:, index]) * inside, mask, inside)
