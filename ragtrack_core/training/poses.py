"""How a cut-out changes from one view to the next, as a body does that turns and moves its limbs."""

from typing import NamedTuple

import torch
from torch import Tensor

from ragtrack_core.training.chance import Chance

_SPREADS = (0.16, 0.1, 0.12, 0.1, 0.16, 0.1, 0.1)
"""Between distant views: stretch, turn; then lean, bow and taper across; then lean and bow down."""
_STRETCH, _TURN, _WITHOUT_MASK = 0, 1, 2
_SPIN, _SPINNING = 0.9, 0.2
_BETWEEN_NEAR_VIEWS, _IN_VIDEO = 0.3, 0.4


class Pose(NamedTuple):
    """An invertible warp in sides of the object, whose centre is the origin. Points are B x N."""

    values: Tensor
    mirror: Tensor
    shape: Tensor

    def applied(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        stretch, turn = self.values[:, _STRETCH, None].exp(), self.values[:, _TURN, None]
        shift, taper = self._across(y)
        x = x * self.mirror * taper + shift
        x, y = x * stretch, (y + self._down(x)) / stretch
        return x * turn.cos() - y * turn.sin(), x * turn.sin() + y * turn.cos()

    def undone(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        stretch, turn = self.values[:, _STRETCH, None].exp(), self.values[:, _TURN, None]
        x, y = (x * turn.cos() + y * turn.sin()) / stretch, (y * turn.cos() - x * turn.sin()) * stretch
        y = y - self._down(x)
        shift, taper = self._across(y)
        return (x - shift) / taper * self.mirror, y

    def box(self, outline: Tensor) -> tuple[Tensor, Tensor]:
        """The centre and size of an outline: B x N x 2."""
        points = torch.stack(self.applied(*outline.unbind(2)), 2)
        low, high = points.amin(1), points.amax(1)
        return (low + high) / 2, high - low

    def _across(self, y: Tensor) -> tuple[Tensor, Tensor]:
        (lean, bow, taper), along = self.values[:, 2:5, None].unbind(1), (2 * y / self.shape[:, 1:]).clamp(-1.3, 1.3)
        return self.shape[:, :1] * along * (lean + bow * along), (taper * along).exp()

    def _down(self, x: Tensor) -> Tensor:
        (lean, bow), along = self.values[:, 5:, None].unbind(1), (2 * x / self.shape[:, :1]).clamp(-1.3, 1.3)
        return self.shape.amin(1, keepdim=True) * along * (lean + bow * along)


class Poses:
    """The first template is far from the searches. The second is near them, unless it is stale."""

    def __init__(self, chance: Chance, masked: Tensor, still: Tensor, synthesis: float) -> None:
        self._chance = chance
        # Only a mask says where the box of a bent or spun object is.
        spreads = [torch.where(masked | (index < _WITHOUT_MASK), spread, 0.0) for index, spread in enumerate(_SPREADS)]
        self._spreads = torch.stack(spreads, 1) * (synthesis * torch.where(still, 1.0, _IN_VIDEO))[:, None]
        self._spreads *= 1.5 * chance.uniform(1)
        self._spreads[:, _TURN] += _SPIN * (masked & chance.happens(_SPINNING * synthesis))
        far, first_is_plain = self._drawn(), chance.happens(0.5)[:, None]
        self._first, self._now = far * ~first_is_plain, far * first_is_plain
        self._stale = chance.happens(0.15)[:, None]
        self._mirror = torch.where(chance.happens(0.5), -1.0, 1.0)[:, None]
        self._turned_round = torch.where(chance.happens(0.2 * synthesis), -1.0, 1.0)[:, None]

    def of(self, index: int, shape: Tensor) -> Pose:
        """Of the first template, the second, or a search."""
        is_early = torch.ones_like(self._stale) if index == 0 else self._stale & (index == 1)
        values = torch.where(is_early, self._first, self._now + _BETWEEN_NEAR_VIEWS * self._drawn())
        return Pose(values, self._mirror * torch.where(is_early, self._turned_round, 1.0), shape)

    def _drawn(self) -> Tensor:
        return self._spreads * self._chance.normal(len(_SPREADS))
