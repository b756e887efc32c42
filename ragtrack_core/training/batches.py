"""Samples from worker processes to the device, a few at a time, so that little waits in shared memory."""

import math
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import torch
from torch.utils.data import DataLoader

from ragtrack_core.training.sampling import Samples

LARGEST_CHUNK, CHUNKS_AHEAD = 4, 2
"""Samples that a worker sends at once, and how many such it prepares."""


def batches(
    samples: Samples, first: int, size: int, stride: int, workers: int, device: torch.device
) -> Iterator[dict[str, Any]]:
    """Each has `size` samples in a row, and starts `stride` after the last."""
    chunks = math.ceil(size / LARGEST_CHUNK)
    order = (
        list(range(start + offset, start + min(size, offset + LARGEST_CHUNK)))
        for start in count(first, stride)
        for offset in range(0, size, LARGEST_CHUNK)
    )
    # With a generator of its own, the loader draws nothing from the one that each step seeds.
    ahead = CHUNKS_AHEAD if workers else None
    pinned = device.type == "cuda"
    loaded = iter(
        DataLoader(
            samples,
            batch_sampler=order,
            generator=torch.Generator(),
            num_workers=workers,
            prefetch_factor=ahead,
            pin_memory=pinned,
        )
    )
    while True:
        yield joined(list(islice(loaded, chunks)), device)


def joined(chunks: list[dict[str, Any]], device: torch.device) -> dict[str, Any]:
    texts = [[text for part in parts for text in part] for parts in zip(*(one["texts"] for one in chunks), strict=True)]
    names = [name for name in chunks[0] if name != "texts"]
    return {name: torch.cat([one[name].to(device, non_blocking=True) for one in chunks]) for name in names} | {
        "texts": texts
    }
