"""Pixels to patch tokens."""

import torch
from torch import Tensor, nn

from ragtrack_core.model.config import ModelConfig
from ragtrack_core.model.layers import Linear, by_camera, layer_norm


class Patches(nn.Module):
    """A convolution whose stride is its size, as a matrix product on B x H x W x C."""

    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.proj = Linear(inputs * size * size, outputs)

    def forward(self, x: Tensor) -> Tensor:
        count, height, width, channels = x.shape
        rows = x.reshape(count, height // self.size, self.size, width // self.size, self.size * channels)
        return self.proj(rows.transpose(2, 3).flatten(3))


class StemBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = layer_norm(width)
        self.expand = Linear(width, 3 * width)
        self.inner_norm = layer_norm(3 * width)
        self.reduce = Linear(3 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.reduce(self.inner_norm(self.expand(self.norm(x), gelu=True)), residual=x)


class Stem(nn.Module):
    gain: Tensor
    shift: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        if config.itpn:
            layers.append(Patches(3, config.width // 4, config.patch // 4))
            for width in (config.width // 4, config.width // 2):
                layers += [*(StemBlock(width) for _ in range(3)), layer_norm(width), Patches(width, 2 * width, 2)]
        else:
            layers.append(Patches(3, config.width, config.patch))
        self.layers = nn.Sequential(*layers)
        mean = torch.tensor([[0.485, 0.456, 0.406], [0.449] * 3], device="cpu")[:, None, None]
        deviation = torch.tensor([[0.229, 0.224, 0.225], [0.226] * 3], device="cpu")[:, None, None]
        self.register_buffer("gain", 1 / (255 * deviation), persistent=False)
        self.register_buffer("shift", -mean / deviation, persistent=False)

    def forward(self, crops: Tensor, dtype: torch.dtype) -> Tensor:
        """crops: B x cameras x S x S x 3 in 0..255, RGB then thermal -> B x cameras x N x C"""
        cameras = crops.shape[1]
        pixels = (crops.float() * self.gain[:cameras] + self.shift[:cameras]).to(dtype)
        return by_camera(self.layers(pixels.flatten(0, 1)).flatten(1, 2), cameras)
