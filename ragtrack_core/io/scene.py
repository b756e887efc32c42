"""A made-up recording for benchmarks and tests: a warm red ball rolls through darkness past a blue one."""

import math
from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

from ragtrack_core.io.footage import Sample
from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Size, View

REQUEST = "follow the red ball"
RATE, SECONDS, SIZE = 8, 24, (640, 512)
_RADIUS = 30


def target_box(seconds: float) -> Box:
    phase = 2 * math.pi * seconds / SECONDS
    return Box.around(320 - 230 * math.cos(phase), 350 + 50 * math.sin(2 * phase), 2 * _RADIUS, 2 * _RADIUS)


@cache
def yard() -> tuple[np.ndarray, np.ndarray]:
    """Colours from 0 to 255, and temperatures from 0 to 1."""
    random = np.random.default_rng(0)
    colours, heat = np.zeros((SIZE[1], SIZE[0], 3), np.float32), np.zeros(SIZE[::-1], np.float32)

    def block(x: int, y: int, w: int, h: int, colour: tuple[float, ...], warmth: float) -> None:
        colours[y : y + h, x : x + w], heat[y : y + h, x : x + w] = colour, warmth

    block(0, 0, 640, 240, (150, 190, 230), 0.05)
    block(0, 240, 640, 272, (85, 135, 65), 0.3)
    for x in range(10, 620, 105):
        top = int(random.integers(50, 140))
        block(
            x,
            top,
            90,
            240 - top,
            tuple(random.uniform(120, 170) + random.uniform(0, 30, 3)),
            random.uniform(0.35, 0.55),
        )
        for y in range(top + 12, 215, 34):
            for window in (12, 38, 64):
                block(x + window, y, 15, 20, (50, 60, 80), 0.2)
    grain = sum(
        cv2.resize(random.normal(size=(n, n)).astype(np.float32), SIZE, interpolation=cv2.INTER_CUBIC)
        for n in (12, 60, 240)
    )
    grain = grain * np.where(np.arange(SIZE[1]) < 240, 0.01, 0.05).astype(np.float32)[:, None]
    return colours * (1 + grain[..., None]), heat + 0.3 * grain


def _draw_ball(colours: np.ndarray, heat: np.ndarray, box: Box, colour: tuple[int, int, int], warmth: float) -> None:
    area = slice(int(box.y) - 1, int(box.y + box.h) + 2), slice(int(box.x) - 1, int(box.x + box.w) + 2)
    rows, columns = np.mgrid[area] + 0.5
    x, y = (columns - box.centre[0]) / _RADIUS, (rows - box.centre[1]) / _RADIUS
    cover, z = np.clip((1 - np.hypot(x, y)) * _RADIUS + 0.5, 0, 1), np.sqrt(np.clip(1 - x * x - y * y, 0, 1))
    light = np.clip(-0.4 * x - 0.55 * y + 0.73 * z, 0, 1)[..., None]
    colours[area] += cover[..., None] * (np.multiply(colour, 0.3 + 0.7 * light) + 200 * light**40 - colours[area])
    heat[area] += cover * (warmth * (0.8 + 0.2 * z) - heat[area])


def recorded(colours: np.ndarray, heat: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    noise = random.standard_normal(heat.shape, np.float32)
    rgb = np.clip(colours + 2 + 2 * noise[..., None], 0, 255).astype(np.uint8)
    return rgb, (7000 + 400 * heat + 2 * noise[::-1]).astype(np.uint16)


def samples(size: Size = SIZE, rate: float = RATE) -> Iterator[tuple[Sample, np.ndarray]]:
    """Frames with 8-bit RGB and raw 16-bit thermal, each with the red ball's box."""
    random = np.random.default_rng(1)
    for index in range(round(SECONDS * rate)):
        seconds = index / rate
        box, (colours, heat) = target_box(seconds), map(np.copy, yard())
        _draw_ball(colours, heat, Box.around(560 - 14 * seconds, 280, box.w, box.h), (30, 70, 230), 0.4)
        _draw_ball(colours, heat, box, (235, 25, 25), 1.0)
        daylight = float(np.clip((abs(seconds - 11) - 2.5) / 1.5, 0.01, 1))
        rgb, thermal = (cv2.resize(one, size) for one in recorded(colours * daylight, heat, random))
        truth = np.array(box.scaled(size[0] / SIZE[0], size[1] / SIZE[1]))
        yield Sample(View(rgb), View(thermal), seconds, round(seconds * 1e9)), truth
