"""Timing `Tracker.update` on moving footage, template renewals included."""

import time
from collections.abc import Sequence
from itertools import cycle, islice
from typing import TYPE_CHECKING

import cv2
import numpy as np
import psutil
import torch

from ragtrack_core.io.footage import Sample
from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Size, View, size_of

if TYPE_CHECKING:
    from ragtrack_core.tracking.tracker import Tracker

WARM_UP = 5


def _resized(view: View | None, size: Size) -> View | None:
    return view and View(cv2.resize(view.pixels, size), view.bgr)


def time_updates(
    tracker: "Tracker", samples: Sequence[Sample], box: Box, size: Size, frames: int, targets: int = 1
) -> dict[str, float]:
    """Plays the samples back and forth at this size. Making each image is not timed."""
    first = samples[0].rgb or samples[0].thermal
    assert first is not None
    box = box.scaled(*np.divide(size, size_of(first.pixels)))
    tracker.clear()
    for _ in range(targets):
        tracker.add(_resized(samples[0].rgb, size), _resized(samples[0].thermal, size), box)
    seconds, seen = [], 0
    for sample in islice(cycle([*samples[1:], *samples[-2::-1]]), WARM_UP + frames):
        rgb, thermal = _resized(sample.rgb, size), _resized(sample.thermal, size)
        started = time.perf_counter()
        seen += tracker.update(rgb, thermal).seen
        seconds.append(time.perf_counter() - started)
    median, p99 = np.percentile(seconds[WARM_UP:], (50, 99)) * 1000
    device = tracker.engine.device
    return {
        "median_ms": round(float(median), 2),
        "mean_ms": round(1000 * float(np.mean(seconds[WARM_UP:])), 2),
        "p99_ms": round(float(p99), 2),
        "seen": round(seen / len(seconds), 2),
        "memory_mb": round(psutil.Process().memory_info().rss / 2**20),
        "gpu_memory_mb": round(torch.cuda.max_memory_reserved(device) / 2**20) if device.type == "cuda" else 0,
    }
