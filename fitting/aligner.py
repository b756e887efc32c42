"""Fits the aligner on the training packs alone. `benchmarks/carrying.py` measures it on other footage."""

import argparse
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnx
import runs
import torch
import torch.nn.functional as F
from drifts import Drifts, Sources
from torch import nn
from tqdm import trange

from ragtrack_core.allocator import reuse_freed_memory
from ragtrack_core.runtime import aligner
from ragtrack_core.runtime.tracing import traced
from ragtrack_core.tracking.anchor import GRID

CUES, WIDTH, HIDDEN = 12, 32, 96
BATCH, RATE, DECAY = 128, 4e-3, 0.05
CHUNK = 10_000


def convolution(inputs, outputs, size=3, stride=1):
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


class Network(nn.Module):
    """It chooses whose flow is the target's, and corrects the mean of that. The first cues are flow and the match."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(convolution(CUES + 5, 24, size=1), convolution(24, WIDTH, stride=2))
        self.near, self.far = convolution(WIDTH, WIDTH), convolution(WIDTH, WIDTH)
        self.overall, self.choice = nn.Linear(WIDTH, WIDTH), nn.Conv2d(WIDTH, 3, 1)
        reduced = convolution(WIDTH, WIDTH, stride=2), nn.Flatten(), nn.Linear(WIDTH * (GRID // 4) ** 2, HIDDEN)
        self.summary = nn.Sequential(*reduced, nn.ReLU())
        self.head = nn.Sequential(nn.Linear(HIDDEN + 12, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 4))
        self.head[-1].weight.data *= 0.1
        steps = (torch.arange(GRID) + 0.5) / GRID - 0.5
        self.register_buffer("cells", torch.stack(torch.meshgrid(steps, steps, indexing="xy")))

    def forward(self, cues, extent):
        size = extent[..., None, None]
        places, inside = self.cells / size, ((size / 2 - self.cells.abs()) * GRID + 0.5).clamp(0, 1).prod(1, True)
        x = torch.cat([cues, inside, places, places.abs()], 1)
        x = self.stem(x.contiguous(memory_format=torch.channels_last) if self.training else x)
        x = x + self.near(x)
        x = x + self.far(x + self.overall(x.mean((2, 3)))[..., None, None])
        weights = (F.interpolate(self.choice(x), scale_factor=2, mode="bilinear") + 4 * inside).flatten(2).softmax(2)
        flow, places = (one.flatten(2).transpose(1, 2) for one in (0.1 * cues[:, :2] / size, places))
        steps, first, peak = weights @ flow, weights[:, :1], cues[:, 2:3].flatten(2) ** 2
        arms = places - first @ places
        zoom = first @ (arms * flow) / (first @ arms**2 + 0.01)
        measures = torch.cat([steps, zoom, peak @ places / peak.sum(2, True) / 2, extent[:, None] - 0.45], 1)
        answer = self.head(torch.cat([self.summary(x), 5 * measures.flatten(1)], 1)) / 5
        return torch.cat([answer[:, :2] + steps[:, 0], answer[:, 2:]], 1)


def chunk(sources, seed):
    drifts = Drifts(sources, np.random.default_rng(seed))
    cues, rows = zip(*(drifts.example() for _ in range(CHUNK)), strict=True)
    return np.array(cues, np.float16), np.array(rows)


def examples(data, cache, count):
    cv2.setNumThreads(1)  # Its pool would not survive the fork.
    sources = Sources(data, np.random.default_rng(0))
    chunks = runs.cached([partial(chunk, sources, seed) for seed in range(count // CHUNK)], cache / "aligner")
    return [torch.from_numpy(np.concatenate(column)) for column in zip(*chunks, strict=True)]


def fit(cues, rows, steps):
    torch.manual_seed(0)
    network = Network().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), RATE, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(step / 200, 1) * (1 - step / steps))
    recent = 0.0
    for _ in (progress := trange(steps, mininterval=10)):
        chosen = torch.randint(len(cues), (BATCH,))
        errors = (network(cues[chosen].float(), rows[chosen, :2]) - rows[chosen, 2:]).abs()
        # The root favours exact answers where there is one, and forgives those that nothing shows.
        (10 * (errors * torch.tensor([1, 1, 0.5, 0.5]) + 0.05).sqrt().mean()).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        recent += 0.01 * (errors[:, :2].mean().item() - recent)
        progress.set_postfix(offset=recent, refresh=False)
    return network.eval()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--examples", type=int, default=400_000)
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--output", type=Path, default=aligner.SHIPPED)
    args = parser.parse_args()
    cues, rows = examples(args.data, args.cache, args.examples)
    reuse_freed_memory()
    torch.set_flush_denormal(True)
    model = traced(fit(cues, rows, args.steps), {"cues": cues[:1].float(), "extent": rows[:1, :2]}, {})
    onnx.helper.set_model_props(model, aligner.FORMAT)
    onnx.save(model, args.output)


if __name__ == "__main__":
    main()
