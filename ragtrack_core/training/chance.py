"""Random values for a batch, on its device."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Chance:
    batch: int
    device: torch.device

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(self.batch, *shape, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(self.batch, *shape, device=self.device)

    def happens(self, probability: float | Tensor) -> Tensor:
        return self.uniform() < probability


def per_image(values: Tensor) -> Tensor:
    """B or B x C values, shaped to act on B x C x H x W."""
    return values.reshape(len(values), -1, 1, 1)
