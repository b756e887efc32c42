"""Helpers that several test files share."""

from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ragtrack_core import Box
from ragtrack_core.io.bag_writer import header
from ragtrack_core.io.datasets import read_sequence
from ragtrack_core.model.config import ModelConfig
from ragtrack_core.model.network import Network
from ragtrack_core.model.weights import save_network

ROOT = Path(__file__).parents[1]
TINY = ModelConfig(
    name="tiny",
    width=32,
    depth=2,
    heads=1,
    patch=4,
    mlp_width=64,
    fusion_layers=(1,),
    adapter_width=8,
    guide_width=8,
    reasoning_mlp_width=32,
    head_widths=(16, 8, 8),
    fuse_kernel=1,
    text_width=64,
    text_depth=1,
)


def shared(*parts):
    path = ROOT.parent.joinpath("shared", *parts)
    if not path.exists():
        pytest.skip(f"needs the research data in ../shared/{'/'.join(parts)}")
    return path


def save_tiny(path):
    """Random weights, for tests of everything around the network."""
    torch.manual_seed(0)
    save_network(Network(TINY), path)
    return path


def clip(name, count, start=0):
    """Real frames as (RGB, grey thermal, box); a camera that the sequence lacks is None."""
    sequence = read_sequence(shared("data", "sequences", name))
    samples = islice(sequence.footage.samples(start), count)
    return [
        (s.rgb and s.rgb.pixels[..., ::-1].copy(), s.thermal and s.thermal.pixels[..., 1].copy(), Box(*box))
        for s, box in zip(samples, sequence.truths[0, start:].tolist(), strict=False)
    ]


def follow(tracker, frames, text=None):
    tracker.start(*frames[0], text=text)
    return [tracker.update(rgb, thermal) for rgb, thermal, _ in frames[1:]]


def mean_iou(results, frames):
    return float(np.mean([result.box.iou(frame[2]) for result, frame in zip(results, frames[1:], strict=True)]))


def stamped(seconds, frame_id="camera", **fields):
    return SimpleNamespace(header=header(round(seconds * 1e9), frame_id), **{"data": b"", "encoding": "", **fields})


def raw_image(pixels, encoding, seconds=1.0, padding=0, big_endian=False):
    rows = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<")).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    size = {"height": pixels.shape[0], "width": pixels.shape[1], "step": rows.shape[1]}
    return stamped(seconds, encoding=encoding, is_bigendian=int(big_endian), data=rows.tobytes(), **size)


def needs_native(precision):
    if precision in ("float16", "bfloat16") and torch.backends.cpu.get_cpu_capability() != "AVX512":
        pytest.skip(f"this processor emulates {precision}, which takes minutes")
