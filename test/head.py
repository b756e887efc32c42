"""A simulated pan and tilt head with lag, whose camera cuts its view from a panorama. Angles are in degrees."""

from collections import deque

import cv2
import numpy as np
from recorded import camera_info
from world import projected, turned

from ragtrack_core import Box
from ragtrack_core.io import scene
from ragtrack_core.sensors.transforms import Pose

SIZE, FOCAL = (384, 288), 380
INFO = camera_info(SIZE, FOCAL)
PIXELS_A_DEGREE, TARGET_DEGREES = 7, 5
DEAD_SECONDS, LAG_SECONDS = 0.03, 0.08


class Head:
    def __init__(self):
        self.time, self.angles = 0.0, np.zeros(2)
        self._goal, self._coming = np.zeros(2), deque()

    def command(self, angles):
        self._coming.append((self.time + DEAD_SECONDS, np.array(angles)))

    def advance(self, seconds):
        for _ in range(10):
            self.time += seconds / 10
            while self._coming and self._coming[0][0] <= self.time:
                self._goal = self._coming.popleft()[1]
            self.angles = self.angles + (self._goal - self.angles) * (1 - np.exp(-seconds / 10 / LAG_SECONDS))


class Panorama:
    """Mottled ground with a red ball before it. With little `contrast`, flow finds nothing to hold on to."""

    def __init__(self, contrast=1.0):
        random, size = np.random.default_rng(0), (300 * PIXELS_A_DEGREE, 110 * PIXELS_A_DEGREE)
        self._random = random
        noises = (random.normal(0, 1, (size[1] // cell, size[0] // cell, 1)).astype(np.float32) for cell in (5, 17, 60))
        mottle = sum(cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC) for noise in noises)[..., None]
        self._ground = (np.array([110, 135, 120]) + 14 * contrast * mottle).clip(0, 255).astype(np.uint8)
        x, y, w, h = map(round, scene.target_box(0))
        side = TARGET_DEGREES * PIXELS_A_DEGREE
        self._ball = cv2.resize(next(scene.samples())[0].rgb.pixels[y : y + h, x : x + w], (side, side))
        self._inside = np.hypot(*(np.mgrid[:side, :side] - (side - 1) / 2)) < side / 2
        x, y = np.meshgrid(*(np.arange(extent) - (extent - 1) / 2 for extent in SIZE))
        self._rays = (np.dstack([x, y, np.full_like(x, FOCAL)]) / np.sqrt(x**2 + y**2 + FOCAL**2)[..., None]).astype(
            "f4"
        )

    def view(self, angles, *balls, smear=(0, 0)):
        """`smear` is how far the head turns during the exposure."""
        world, side = self._ground.copy(), len(self._ball)
        for ball in balls:
            x, y = (round(at - (side - 1) / 2) for at in self._place(*ball))
            world[y : y + side, x : x + side][self._inside] = self._ball[self._inside]
        views = []
        for share in np.linspace(-0.5, 0.5, 7) if any(smear) else [0]:
            x, y, z = (self._rays @ turned(*(angles + share * np.array(smear))).T.astype("f4")).transpose(2, 0, 1)
            views.append(cv2.remap(world, *self._place(np.degrees(np.arctan2(y, x)), -np.degrees(np.arcsin(z))), 1))
        noise = self._random.integers(-1, 2, views[0].shape)
        return (np.mean(views, 0) + noise).clip(0, 255).astype(np.uint8)

    def _place(self, pan, tilt):
        return (150 - pan) * PIXELS_A_DEGREE, (55 + tilt) * PIXELS_A_DEGREE


def box_of_ball(angles, ball):
    ends = [turned(ball[0] + side * TARGET_DEGREES / 2, ball[1] - side * TARGET_DEGREES / 2)[:, 2] for side in (1, -1)]
    low, high = projected(ends, Pose(turned(*angles)), INFO)
    return Box(*low.tolist(), *(high - low).tolist())
