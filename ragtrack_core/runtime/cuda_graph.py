"""A function of fixed-shape tensors replayed as one CUDA graph."""

from collections.abc import Callable

import torch
from torch import Tensor

Function = Callable[..., tuple[Tensor, ...]]


class _Capture:
    def __init__(self, function: Function, inputs: tuple[Tensor, ...], device: torch.device) -> None:
        self.inputs = [tensor.to(device, copy=True) for tensor in inputs]
        # Libraries choose kernels and allocate workspaces on their first calls, which a capture must not see.
        stream = torch.cuda.Stream(device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                function(*self.inputs)
        torch.cuda.current_stream().wait_stream(stream)
        self.graph = torch.cuda.CUDAGraph()
        # Thread-local, because the grounder may be using the GPU from another thread.
        with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
            self.outputs = function(*self.inputs)


class Graphed:
    """Captures a graph for each batch size on its first use. Inputs may be on any device."""

    def __init__(self, function: Function, device: torch.device) -> None:
        self._function, self._device = function, device
        self._captures: dict[int, _Capture] = {}

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        with torch.cuda.device(self._device):
            batch = len(inputs[0])
            if batch not in self._captures:
                self._captures[batch] = _Capture(self._function, inputs, self._device)
            capture = self._captures[batch]
            for static, tensor in zip(capture.inputs, inputs, strict=True):
                static.copy_(tensor, non_blocking=True)
            capture.graph.replay()
            return tuple(output.clone() for output in capture.outputs)
