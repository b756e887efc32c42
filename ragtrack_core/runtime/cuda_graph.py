"""A function of fixed-shape tensors replayed as one CUDA graph."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Function = Callable[..., tuple[Tensor, ...]]
BATCH_SIZES = (1, 2, 4, 8, 16)
_WARM_UPS = 3


class _Capture:
    def __init__(self, function: Function, inputs: Sequence[Tensor], stream: Any, pool: Any) -> None:
        self.inputs = inputs
        # Libraries choose kernels and allocate workspaces on their first calls, which a capture must not see.
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UPS):
                function(*inputs)
        torch.cuda.current_stream().wait_stream(stream)
        self.graph = torch.cuda.CUDAGraph()
        # Thread-local, because the grounder may be using the GPU from another thread.
        with torch.cuda.graph(self.graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
            self.outputs = function(*inputs)


class Graphed:
    """Captures every size at its first call, which warming up makes. Other batches are padded or split.

    The graphs share one pool, which is safe since they run in turn and their outputs are copied at once.
    Inputs may be on any device.
    """

    def __init__(self, function: Function, device: torch.device, sizes: Sequence[int] = BATCH_SIZES) -> None:
        self._function, self._device, self._sizes = function, device, sizes
        self._captures: dict[int, _Capture] = {}

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        self._captures = self._captures or self._capture(inputs)
        parts = [self._replay(part) for part in zip(*(one.split(self._sizes[-1]) for one in inputs), strict=True)]
        return parts[0] if len(parts) == 1 else tuple(map(torch.cat, zip(*parts, strict=True)))

    def _capture(self, inputs: Sequence[Tensor]) -> dict[int, _Capture]:
        stream, pool = torch.cuda.Stream(self._device), torch.cuda.graph_pool_handle()
        static = [one[:1].to(self._device).repeat_interleave(self._sizes[-1], 0) for one in inputs]
        # The largest comes first, so that the others fit in what it frees.
        return {
            size: _Capture(self._function, [one[:size] for one in static], stream, pool) for size in self._sizes[::-1]
        }

    def _replay(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        count = len(inputs[0])
        capture = self._captures[next(size for size in self._sizes if size >= count)]
        for static, tensor in zip(capture.inputs, inputs, strict=True):
            static[:count].copy_(tensor, non_blocking=True)
        capture.graph.replay()
        return tuple(output[:count].clone() for output in capture.outputs)
