"""How many samples fit in memory at once."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

CPU_BYTES = 6 << 30
_USABLE_SHARE = 0.6
"""Of a GPU's free memory. The rest is for crops, gradients, workspaces and what the allocator wastes."""
_PROBES = 1, 3


def held_bytes(forward: Callable[[], Any]) -> int:
    """What a forward pass keeps for the backward one."""
    held: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        held[tensor.untyped_storage()._cdata] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        forward()
    return sum(held.values())


def room_on(device: torch.device) -> float:
    return _USABLE_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else CPU_BYTES


def fewest_parts(samples: int, room: float, forward: Callable[[int], Any]) -> int:
    """`forward` takes a number of samples."""
    few, more = (held_bytes(lambda count=count: forward(count)) for count in _PROBES)  # type: ignore[misc]
    each = (more - few) / (_PROBES[1] - _PROBES[0])
    fitting = (
        parts for parts in range(1, samples) if not samples % parts and few + each * (samples // parts - 1) <= room
    )
    return next(fitting, samples)
