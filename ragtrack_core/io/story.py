"""The demo's made-up recording: someone in a red jacket meets a look-alike, goes behind a shed, and night falls."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ragtrack_core.io.footage import Sample
from ragtrack_core.io.scene import SIZE, recorded, yard
from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import View

REQUEST = "the person in the red jacket"
RATE, SECONDS = 10, 26
FOCAL_LENGTH = 550.0
CHAPTERS = {
    0: "Two people are in the yard.",
    5: "A look-alike comes from the right and crosses the target.",
    12: "The target goes behind a shed.",
    18: "Night falls, and only the thermal camera sees.",
}
SHED = Box(372, 250, 92, 200)
_DETAIL = 4
"""Figures are drawn this much larger, and reduced."""
Colour = tuple[int, int, int]


class Walker(NamedTuple):
    top: Colour
    trousers: Colour
    hair: Colour
    height: int
    ground: int
    path: dict[float, float]
    """Its x at some times."""

    def box(self, seconds: float) -> Box:
        x = float(np.interp(seconds, list(self.path), list(self.path.values())))
        return Box.around(x, self.ground - self.height / 2, 0.38 * self.height, self.height)


TARGET = Walker(
    (205, 30, 35), (40, 65, 140), (50, 32, 20), 140, 420, {0: 60, 4: 100, 12: 345, 17: 530, 20: 590, 26: 500}
)
_OTHERS = (
    Walker((235, 200, 50), (45, 45, 50), (30, 25, 25), 104, 335, {0: 330, 8: 250, 26: 60}),
    Walker((195, 45, 40), (95, 95, 100), (150, 110, 50), 128, 396, {3: 690, 9: 255, 15: -60}),
)


def _figure(walker: Walker, stride: float) -> np.ndarray:
    """Red, green, blue, heat and cover, each times the cover, in a square of the walker's height."""
    side = walker.height * _DETAIL
    paint, warmth = np.zeros((side, side, 3), np.uint8), np.zeros((side, side), np.uint8)

    def limb(points: list[tuple[float, float]], width: float, colour: Colour, heat: int) -> None:
        line = np.array([[(0.5 + x) * side, y * side] for x, y in points], np.int32)
        for layer, value in ((paint, colour), (warmth, (heat,))):
            cv2.polylines(layer, [line], False, value, round(width * side))

    skin, swing = (225, 175, 140), 0.075 * math.sin(stride)
    for sign in (-1, 1):
        foot = 0.05 * sign + swing * sign
        limb([(0.045 * sign, 0.52), (0.05 * sign + swing * sign / 2, 0.73), (foot, 0.93)], 0.085, walker.trousers, 195)
        limb([(foot - 0.01, 0.972), (foot + 0.035, 0.975)], 0.045, (35, 30, 30), 150)
    limb([(0, 0.13), (0, 0.2)], 0.05, skin, 250)
    limb([(-0.035, 0.25), (-0.025, 0.46), (0.025, 0.46), (0.035, 0.25), (-0.035, 0.25)], 0.135, walker.top, 170)
    sleeve = (round(0.85 * walker.top[0]), round(0.85 * walker.top[1]), round(0.85 * walker.top[2]))
    for sign in (-1, 1):
        hand = 0.14 * sign - swing * sign / 3
        limb([(hand, 0.5), (hand, 0.53)], 0.042, skin, 240)
        limb([(0.095 * sign, 0.225), (0.135 * sign, 0.35), (hand, 0.47)], 0.06, sleeve, 185)
    limb([(0, 0.2), (0, 0.5)], 0.006, sleeve, 170)
    limb([(0, 0.06), (0, 0.07)], 0.118, walker.hair, 205)
    limb([(0.004, 0.088), (0.004, 0.112)], 0.09, skin, 255)
    for x in (-0.015, 0.025):
        limb([(x, 0.088), (x, 0.09)], 0.012, (40, 30, 30), 255)
    limb([(-0.008, 0.128), (0.018, 0.128)], 0.006, (150, 80, 70), 255)
    cover = (warmth > 0).astype(np.float32)
    roundness = 0.55 + 0.5 * np.roll(cv2.GaussianBlur(cover, (0, 0), side / 40), -side // 80, 1)
    layers = np.dstack([paint * roundness[..., None], warmth / np.float32(255)])
    return np.dstack([cv2.resize(one, (walker.height,) * 2, interpolation=cv2.INTER_AREA) for one in (layers, cover)])


def _draw(world: np.ndarray, walker: Walker, seconds: float) -> None:
    box = walker.box(seconds)
    figure, left = _figure(walker, box.x / 9), round(box.centre[0] - walker.height / 2)
    first, last = max(0, -left), min(walker.height, SIZE[0] - left)
    if first < last:
        area, figure = world[round(box.y) : walker.ground, left + first : left + last], figure[:, first:last]
        area[:] = area * (1 - figure[..., 4:]) + figure[..., :4]


def _draw_shed(world: np.ndarray) -> None:
    x, y, w, h = map(round, SHED)
    planks = 1 - 0.25 * (np.arange(w) % 13 == 0) + 0.05 * np.sin(np.arange(w) // 13 * 2.0)
    world[y : y + h, x : x + w] = planks[:, None] * (135, 105, 75, 0.42)
    world[y - 12 : y, x - 6 : x + w + 6] = 70, 65, 65, 0.25


def samples() -> Iterator[tuple[Sample, np.ndarray]]:
    """Frames with 8-bit RGB and raw 16-bit thermal, each with the target's box, or zeros while it is hidden."""
    random = np.random.default_rng(2)
    for index in range(SECONDS * RATE):
        seconds, world = index / RATE, np.dstack(yard())
        for walker in (*_OTHERS, TARGET):
            _draw(world, walker, seconds)
        _draw_shed(world)
        daylight = float(np.interp(seconds, (18, 20.5), (1, 0.01)))
        rgb, thermal = recorded(world[..., :3] * daylight, world[..., 3], random)
        box = TARGET.box(seconds)
        truth = np.array(box) * (box.overlap(SHED) < 0.85 * box.w * box.h)
        yield Sample(View(rgb), View(thermal), seconds, round(seconds * 1e9)), truth
