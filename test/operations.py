"""Counting what a piece of torch code would launch on a GPU, and by which file."""

import sys
from collections import Counter
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode

_FREE = ("_unsafe_view", "empty", "new_empty", "detach")


class Operations(TorchDispatchMode):
    """Views are free. Each other operation counts for the innermost of `files` that called it."""

    def __init__(self, *files):
        super().__init__()
        self.files, self.counts = files, Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if not function.is_view and function.overloadpacket.__name__ not in _FREE:
            frame = sys._getframe()
            while frame and Path(frame.f_code.co_filename).name not in self.files:
                frame = frame.f_back
            self.counts[frame and Path(frame.f_code.co_filename).name, function.overloadpacket.__name__] += 1
        return function(*args, **kwargs or {})

    def of(self, *files):
        return sum(count for (file, _), count in self.counts.items() if file in files)


def count_step(network, inputs):
    with torch.no_grad(), sdpa_kernel(SDPBackend.FLASH_ATTENTION), Operations("fusion.py", "reasoning.py") as counted:
        network.step(*inputs)
    return counted
