"""A small detector of people, vehicles and aircraft in thermal images, which `fitting/spotter.py` fits."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ragtrack_core.allocator import reuse_freed_memory
from ragtrack_core.result import Box

FORMAT = {"format": "ragtrack-spotter", "version": "1"}
SHIPPED = Path(__file__).with_name("spotter.safetensors")
KINDS = ("person", "vehicle", "cycle", "drone", "airplane", "helicopter", "bird", "animal")
STRIDE = 4
LARGEST_SIDE = 120
"""Of an object that one pass can see whole; a reduced pass finds larger ones."""
_WIDTH, _REACH = 48, 12.0
_LONGEST, _SHORTEST, _REDUCTION = 1024, 400, 0.4
_LEAST_SCORE, _MOST_SPOTS, _SAME = 0.1, 100, 0.4


def _convolution(inputs: int, outputs: int, size: int, dilation: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, size, padding=dilation * (size // 2), dilation=dilation, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    """ResNet's basic block. Importing torchvision's would take 200 MB."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential(*shortcut if stride > 1 else ())

    def forward(self, x: Tensor) -> Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())) + self.downsample(x)).relu_()


class _Trunk(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(_Residual(inputs, outputs), _Residual(outputs, outputs))
            for inputs, outputs in ((64, 64), (64, 128), (128, 256))
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine = self.layer1(F.max_pool2d(self.bn1(self.conv1(x)).relu_(), 3, 2, 1))
        middle = self.layer2(fine)
        return fine, middle, self.layer3(middle)


class SpotterNetwork(nn.Module):
    """ResNet-18 less its last stage, merged back to a quarter of the image's resolution."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = _Trunk()
        self.context = nn.Sequential(_convolution(256, 96, 3, 2), _convolution(96, _WIDTH, 3, 2))
        self.sideways = nn.ModuleList(_convolution(channels, _WIDTH, 1) for channels in (256, 128, 64))
        self.merge = nn.ModuleList(_convolution(_WIDTH, _WIDTH, 3) for _ in range(3))
        self.head = nn.Conv2d(_WIDTH, len(KINDS) + 4, 1)

    def forward(self, grey: Tensor) -> tuple[Tensor, Tensor]:
        """B x 1 x H x W in 0..255 -> each cell's logits, and its distances to the left, top, right and bottom."""
        fine, middle, coarse = self.trunk((grey - 114) / 58)
        merged = self.merge[0](self.context(coarse) + self.sideways[0](coarse))
        for level, features in ((1, middle), (2, fine)):
            merged = self.merge[level](F.interpolate(merged, scale_factor=2) + self.sideways[level](features))
        logits, reaches = self.head(merged).float().split((len(KINDS), 4), 1)
        return logits, _REACH * reaches.clamp(max=4).exp()


def _folded(network: SpotterNetwork) -> SpotterNetwork:
    """With each batch norm inside the convolution before it, which spares a copy of every map."""
    for module in list(network.modules()):
        for (name, layer), (following, norm) in pairwise(list(module.named_children())):
            if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                module.add_module(name, fuse_conv_bn_eval(layer, norm))
                module.add_module(following, nn.Identity())
    return network


class Spot(NamedTuple):
    box: Box
    scores: np.ndarray
    """For each of `KINDS`."""


class Spotter:
    def __init__(self, network: SpotterNetwork, device: torch.device) -> None:
        self._network, self._device = _folded(network).to(device), device
        self._network.to(memory_format=torch.channels_last)

    def spot(self, grey: np.ndarray) -> list[Spot]:
        """Best first."""
        reuse_freed_memory()  # Its blocks and the other models' differ in size, so they would add up.
        longest = max(grey.shape)
        scale = min(max(longest, _SHORTEST), _LONGEST) / longest
        small = [one for one in self._pass(grey, scale) if one.box.side * scale < LARGEST_SIDE]
        large = [one for one in self._pass(grey, scale * _REDUCTION) if one.box.side * scale > LARGEST_SIDE / 2]
        reuse_freed_memory()
        kept: list[Spot] = []
        for spot in sorted(small + large, key=lambda one: -one.scores.max()):
            if all(spot.box.iou(other.box) < _SAME or other.scores.argmax() != spot.scores.argmax() for other in kept):
                kept.append(spot)
        return kept

    @torch.inference_mode()
    def _pass(self, grey: np.ndarray, scale: float) -> list[Spot]:
        size = tuple(16 * max(1, round(extent * scale / 16)) for extent in grey.shape[::-1])
        pixels = cv2.resize(grey, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
        logits, reaches = (
            out[0].cpu() for out in self._network(torch.from_numpy(pixels).to(self._device)[None, None].float())
        )
        scores = logits.sigmoid()
        best = scores.amax(0, keepdim=True)
        peaks = torch.where(F.max_pool2d(best, 3, 1, 1) == best, best, 0).flatten()
        values, cells = peaks.topk(min(_MOST_SPOTS, len(peaks)))
        spots = []
        for cell in cells[values > _LEAST_SCORE].tolist():
            row, column = divmod(cell, scores.shape[2])
            left, top, right, bottom = reaches[:, row, column].tolist()
            box = Box(STRIDE * (column + 0.5) - left, STRIDE * (row + 0.5) - top, left + right, top + bottom)
            box = box.clipped((size[0], size[1]), 1).scaled(grey.shape[1] / size[0], grey.shape[0] / size[1])
            spots.append(Spot(box, scores[:, row, column].numpy().copy()))
        return spots
