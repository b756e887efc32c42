"""The locator's error, how often its covariance holds the truth, and its time, on simulated boxes."""

import time
from contextlib import suppress
from types import SimpleNamespace

import cv2
import numpy as np

from ragtrack_core import Box, InputError
from ragtrack_core.geometry.locator import Locator
from ragtrack_core.geometry.ranging import Ranging
from ragtrack_core.geometry.sight import Sight
from ragtrack_core.io.bag_writer import header, image_message
from ragtrack_core.sensors.frame import View
from ragtrack_core.sensors.lens import Lens

RUNS, FRAMES, RATE = 150, 30, 30
SIZE, K, D = (640, 512), np.array([[600, 0, 319.5], [0, 600, 255.5], [0, 0, 1]]), (-0.2, 0.05, 0, 0)
LENS = Lens(tuple(K.ravel()), tuple(np.eye(3).ravel()), D, False, (0, 0, *SIZE))
CHI2_95 = {2: 5.99, 3: 7.81}
CYLINDER = np.array([(np.cos(turn) / 4, np.sin(turn) / 4, z) for turn in np.arange(0, 6.3, 0.3) for z in (0, 1)])
# The camera's height and depression, the target's distances, the source, and whether its stated errors are drawn.
SCENES = {
    "Drone at 20 m and 45°, exact TF": (20, 45, (17, 25), "ground", False),
    "The same, with 0.5° and 0.1 m of error": (20, 45, (17, 25), "ground", True),
    "Depth from 1 to 8 m, with noise and holes": (0.85, 0, (1.3, 8.2), "depth", True),
    "Height from 3 to 15 m, off by 6%": (1, 0, (3, 15), "height", True),
}


def optical(angles):
    turn = cv2.Rodrigues(np.radians([0, angles[1], 0]))[0] @ cv2.Rodrigues(np.radians([angles[0], 0, angles[2]]))[0]
    return turn @ [[0, 0, 1], [-1, 0, 0], [0, -1, 0]]


def transforms(stamp, position, rotation):
    vector = cv2.Rodrigues(rotation)[0].ravel()
    angle = np.linalg.norm(vector)
    q = SimpleNamespace(**dict(zip("xyzw", [*vector / angle * np.sin(angle / 2), np.cos(angle / 2)], strict=True)))
    placed = SimpleNamespace(translation=SimpleNamespace(**dict(zip("xyz", position, strict=True))), rotation=q)
    return SimpleNamespace(
        transforms=[SimpleNamespace(header=header(stamp, "odom"), child_frame_id="c", transform=placed)]
    )


def depth_image(box, distance, random):
    depth, (x, y, w, h) = np.full((256, 320), distance + 2.0), box.scaled(0.5, 0.5)
    depth[int(y) : int(y + h), int(x + 0.15 * w) : int(x + 0.85 * w)] = distance
    noisy = 1000 * depth * random.normal(1, 0.01 + 0.003 * distance, depth.shape)
    return View((noisy * (random.random(depth.shape) > 0.2)).astype(np.uint16))


def run(random, height, depression, distances, source, has_errors):
    """The camera moves along with the target, at 1.4 m/s."""
    settings = Ranging(**{"ground": {"ground_height": 0}, "height": {"target_height": 1.7}, "depth": {}}[source])
    locator, seconds, located = Locator("odom", settings, source == "depth"), [], None
    tilt, lift, tall, far = (
        random.normal(0, has_errors * error, count) for error, count in zip(settings[2:], (3, 1, 1, 1), strict=True)
    )
    offset, stature = (
        random.uniform(*distances) * np.array([1, random.uniform(-0.2, 0.2), 0]),
        1.7 * (1 + tall[0] * (source == "height")),
    )
    for index in range(FRAMES):
        stamp, camera = 10**9 + index * 10**9 // RATE, np.array([1.4 * index / RATE, 0, height])
        foot, rotation = camera * [1, 1, 0] + offset, optical((0, depression, 0))
        pixels = cv2.projectPoints(
            (foot + CYLINDER * [1, 1, stature] - camera) @ rotation, np.zeros(3), np.zeros(3), K, np.array(D)
        )[0][:, 0]
        noise = random.normal(0, 1 + 0.02 * np.sqrt(np.ptp(pixels, axis=0).prod()), (2, 2))
        low, high = pixels.min(0) + noise[0], pixels.max(0) + noise[1]
        box = Box(*low, *(high - low)).clipped(SIZE, 1)
        truth = (
            foot
            + [0, 0, stature / 2 * (source != "ground")]
            - offset / np.linalg.norm(offset) / 4 * (source == "depth")
        )
        locator.transforms.add(
            transforms(stamp, camera + [0, 0, lift[0] * (source == "ground")], optical(tilt + (0, depression, 0))),
            False,
        )
        if source == "depth":
            locator.add_depth(
                image_message(header(stamp, "c"), depth_image(box, (truth - camera)[0] * (1 + far[0]), random))
            )
        started = time.perf_counter()
        with suppress(InputError):
            located = locator.locate("1", Sight(box, LENS), stamp, "c"), truth, np.linalg.norm(truth - camera)
        seconds.append(time.perf_counter() - started)
    (one, truth, distance), axes = located, 2 if source == "ground" else 3
    error = (one.position - truth)[:axes]
    holds = error @ np.linalg.solve(one.covariance[:axes, :axes], error) < CHI2_95[axes]
    return (
        100 * np.linalg.norm(error) / distance,
        100 * holds,
        np.linalg.norm(one.velocity - [1.4, 0, 0]),
        1000 * np.median(seconds),
    )


def main():
    for name, scene in SCENES.items():
        errors, holds, speeds, times = np.array([run(np.random.default_rng(seed), *scene) for seed in range(RUNS)]).T
        print(
            f"{name}: error {np.median(errors):.1f}% of the range, p95 {np.percentile(errors, 95):.1f}%; inside the "
            f"95% ellipse {holds.mean():.0f}%; velocity off by {np.median(speeds):.2f} m/s; {np.median(times):.2f} ms"
        )


if __name__ == "__main__":
    main()
