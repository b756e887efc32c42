"""The paper's loss, focal + 2 GIoU + 5 L1, over search crops that hand on the reasoning token."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ragtrack_core.model.config import SEARCH_GRID
from ragtrack_core.model.network import Network
from ragtrack_core.training.compose import Crop

WEIGHTS = {"focal": 1.0, "giou": 2.0, "l1": 5.0}


def _corners(centre: Tensor, size: Tensor) -> Tensor:
    return torch.cat([centre - size / 2, centre + size / 2], 1)


def _area(sides: Tensor) -> Tensor:
    """The gradient of `prod` makes the host wait for the device, to look for zeros."""
    return sides[:, 0] * sides[:, 1]


def giou_loss(box: Tensor, truth: Tensor) -> Tensor:
    """Of corners. torchvision's indexes by a mask, and so makes the host wait too."""
    shared = _area((torch.minimum(box[:, 2:], truth[:, 2:]) - torch.maximum(box[:, :2], truth[:, :2])).clamp(min=0))
    hull = _area(torch.maximum(box[:, 2:], truth[:, 2:]) - torch.minimum(box[:, :2], truth[:, :2]))
    union = _area(box[:, 2:] - box[:, :2]) + _area(truth[:, 2:] - truth[:, :2]) - shared
    return 1 - shared / (union + 1e-7) + (hull - union) / (hull + 1e-7)


def crop_losses(maps: Tensor, crop: Crop, neighbour_weight: float) -> dict[str, Tensor]:
    present = crop.present.float()
    targets = present.sum().clamp(min=1)
    cell = (crop.centre * SEARCH_GRID).long().clamp(0, SEARCH_GRID - 1)
    across, down = ((torch.arange(SEARCH_GRID, device=maps.device) - cell[:, i, None]) ** 2 for i in (0, 1))
    spread = (crop.size.prod(1).sqrt() * SEARCH_GRID / 6).clamp(min=0.5)[:, None, None]
    heat = (-(across[:, None] + down[..., None]) / (2 * spread**2)).exp() * present[:, None, None]
    score = maps[..., 0]
    focal = torch.where(heat == 1, score.log() * (1 - score) ** 2, (1 - score).log() * score**2 * (1 - heat) ** 4)
    losses = {"focal": -focal.sum() / targets, "giou": maps.new_zeros(()), "l1": maps.new_zeros(())}
    truth, rows = _corners(crop.centre, crop.size), torch.arange(len(maps), device=maps.device)
    beside = (cell + torch.randint_like(cell, -1, 2)).clamp(0, SEARCH_GRID - 1)
    for at, weight in ((cell, 1 - neighbour_weight), (beside, neighbour_weight)):
        values = maps[rows, at[:, 1], at[:, 0]]
        box, share = _corners((at + values[:, 3:]) / SEARCH_GRID, values[:, 1:3]), weight * present / targets
        losses["giou"] = losses["giou"] + (giou_loss(box, truth) * share).sum()
        losses["l1"] = losses["l1"] + ((box - truth).abs().mean(1) * share).sum()
    return losses


class Objective(nn.Module):
    """A whole sample in one forward call, which is what DistributedDataParallel needs."""

    def __init__(self, network: Network, neighbour_weight: float, light_weight: float = 0.0) -> None:
        super().__init__()
        self.network, self._neighbour_weight, self._light_weight = network, neighbour_weight, light_weight

    def forward(
        self, crops: list[Crop], texts: list[list[str]], light: tuple[Crop, int] | None = None
    ) -> tuple[Tensor, Tensor]:
        """`texts` has the batch's descriptions for each search crop, and `light` a further crop and how many of its
        cells across a light pass sees. Returns the loss and its three terms."""
        network, terms = self.network, []
        templates = [network.embed_template(crop.pixels, crop.size) for crop in crops[:2]]
        distinct = {text: row for row, text in enumerate(dict.fromkeys(text for batch in texts for text in batch))}
        tokens, memory = network.text(list(distinct)), network.empty_memory(len(texts[0]))
        rows = torch.tensor([[distinct[text] for text in batch] for batch in texts]).to(
            tokens.device, non_blocking=True
        )
        for crop, own in zip(crops[2:], rows, strict=True):
            references = network.join_references(tokens.index_select(0, own), *templates)
            maps, _, memory, *context = network.full_pass(crop.pixels, references, memory)
            terms.append(self._terms(maps, crop))
        if light:
            crop, margin = light[0], (SEARCH_GRID - light[1]) // 2
            middle = slice(margin * network.config.patch, (SEARCH_GRID - margin) * network.config.patch)
            maps = network.light_pass(crop.pixels[:, :, middle, middle], memory, *context)[0]
            terms.append(self._light_weight * self._terms(F.pad(maps, (0, 0, *[margin] * 4), value=1e-4), crop))
        mean = torch.stack(terms).sum(0) / (len(texts) + self._light_weight * bool(light))
        return torch.stack(
            [weight * term for weight, term in zip(WEIGHTS.values(), mean, strict=True)]
        ).sum(), mean.detach()

    def _terms(self, maps: Tensor, crop: Crop) -> Tensor:
        return torch.stack(list(crop_losses(maps, crop, self._neighbour_weight).values()))
