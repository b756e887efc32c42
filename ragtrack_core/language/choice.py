"""Which one of a scene's candidates a request means, if exactly one."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ragtrack_core.errors import AmbiguousTarget, InputError, TargetNotFound
from ragtrack_core.language.request import Request
from ragtrack_core.result import Box, Candidate

LEAST_CONFIDENCE = 0.5
"""Higher refuses more near misses, and more that is there."""
_ABOUT_EQUAL = 0.75
"""A runner-up with this share of the best one's confidence makes a request ambiguous."""
_WORTH_NAMING = 0.35
"""Position words choose among those with this share of the best one's confidence."""
_CLEARLY_APART = 0.15
"""In sides, or in the logarithm of the size."""


def checked_confidence(least: float) -> float:
    if not 0 < least <= 1:
        raise InputError(f"the least confidence is above 0 and at most 1, not {least:g}")
    return least


def _order(request: Request, peers: Sequence[Candidate], size: tuple[int, int]) -> Callable[[Box], float] | None:
    """Lower comes first."""
    side, direction = float(np.median([one.box.side for one in peers])), request.direction
    if request.size:
        return lambda box: -request.size * math.log(box.side)
    if direction == (0, 0):
        # The middle one of three is between the others, wherever they stand.
        middle = np.median([one.box.centre for one in peers], 0) if len(peers) == 3 else np.divide(size, 2)
        return lambda box: math.dist(box.centre, middle) / side
    return direction and (lambda box: -float(np.dot(np.divide(box.centre, size), direction)) * max(size) / side)


def _listed(candidates: Sequence[Candidate]) -> str:
    return ", ".join("{:.0%} at ({:.0f}, {:.0f})".format(one.confidence, *one.box.centre) for one in candidates[:4])


def choose(
    candidates: Sequence[Candidate], request: Request, size: tuple[int, int], least: float = LEAST_CONFIDENCE
) -> Candidate:
    """The candidates come best first."""
    if not candidates or (best := candidates[0]).confidence < least:
        nearest = f": the nearest, {_listed(candidates[:1])}, {best.doubt}" if candidates else ""
        raise TargetNotFound(f"found no {request.phrase} in the image{nearest}", candidates)
    peers = [one for one in candidates if one.confidence >= _WORTH_NAMING * best.confidence]
    if (order := _order(request, peers, size)) is None:
        chosen, tied = best, [one for one in peers if one.confidence >= _ABOUT_EQUAL * best.confidence]
    else:
        if request.rank >= len(peers):
            raise TargetNotFound(f"found only {len(peers)} matching {request.phrase}", candidates)
        chosen = sorted(peers, key=lambda one: order(one.box))[request.rank]
        tied = [one for one in peers if abs(order(one.box) - order(chosen.box)) < _CLEARLY_APART]
        tied += [best] * (chosen.confidence < least and best not in tied)
    if len(tied) > 1:
        raise AmbiguousTarget(
            f"{len(tied)} things fit '{request.phrase}' about equally ({_listed(tied)}); say more, or give a box",
            candidates,
        )
    return chosen


class Vigil:
    """Chooses over a run of frames. Each is another chance for a near miss to pass, so after the first, a find has to
    be very sure or be made twice running."""

    _SURE = 0.85

    def __init__(self, request: Request, least: float = LEAST_CONFIDENCE) -> None:
        self._request, self._least, self._is_primed = request, checked_confidence(least), True
        self.refusal = TargetNotFound(f"no image came to search for {request.phrase}")
        """Why the last frame gave nothing."""

    def see(self, candidates: Sequence[Candidate], size: tuple[int, int]) -> Candidate | None:
        """Several that fit raise AmbiguousTarget: waiting until one is left would be a guess."""
        was_primed, self._is_primed = self._is_primed, bool(candidates) and candidates[0].confidence >= self._least
        if self._is_primed and not was_primed and candidates[0].confidence < self._SURE:
            self.refusal = TargetNotFound(f"saw a {self._request.phrase} only once", candidates)
            return None
        try:
            return choose(candidates, self._request, size, self._least)
        except AmbiguousTarget:
            raise
        except TargetNotFound as refusal:
            self.refusal = refusal
            return None
