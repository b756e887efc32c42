"""Real footage seen by a camera that swings at 90 degrees a second, with its rotation from TF and without."""

import argparse
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from ragtrack_core import Box, Tracker
from ragtrack_core.io.datasets import find_sequences
from ragtrack_core.sensors.frame import View
from ragtrack_core.sensors.lens import Lens

RATE, FRAMES, FIRST_SWUNG, LAST_SWUNG = 30, 60, 15, 51
DEGREES_A_SECOND, SWING, FOOTAGE_DEGREES, EXPOSURE = 90, 9, 40, 0.01


def camera_matrix(focal, size):
    return np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])


def swung(sequence):
    """Each frame's blurred view, the camera's rotation and the true box. The view is two thirds of the footage."""
    for index, sample in enumerate(islice(sequence.footage.samples(), FRAMES)):
        image, truth = sample.rgb.pixels, Box(*sequence.truths[0, index].tolist())
        (height, width), size = image.shape[:2], tuple(2 * extent // 3 for extent in image.shape[1::-1])
        focal = width / 2 / np.tan(np.radians(FOOTAGE_DEGREES / 2))
        if index == 0:
            pan, tilt = np.arctan(np.subtract(truth.centre, (width / 2, height / 2)) / focal)
        travel = DEGREES_A_SECOND * (np.clip(index, FIRST_SWUNG, LAST_SWUNG) - FIRST_SWUNG) / RATE
        blur = DEGREES_A_SECOND * EXPOSURE * (FIRST_SWUNG < index < LAST_SWUNG) * np.linspace(-0.5, 0.5, 7)
        angles = pan + np.radians(abs((travel + 3 * SWING) % (4 * SWING) - 2 * SWING) - SWING + blur)
        turns = [cv2.Rodrigues(np.array([0, a, 0]))[0] @ cv2.Rodrigues(np.array([-tilt, 0, 0]))[0] for a in angles]
        own = camera_matrix(focal, size)
        warps = [own @ turn.T @ np.linalg.inv(camera_matrix(focal, (width, height))) for turn in turns]
        views = [cv2.warpPerspective(image, warp, size, borderMode=cv2.BORDER_REFLECT) for warp in warps]
        low, high = cv2.perspectiveTransform(np.array([[truth[:2], np.add(truth[:2], truth[2:])]]), warps[3])[0]
        lens = Lens(tuple(own.ravel()), tuple(np.eye(3).ravel()), (), False, (0, 0, *size))
        yield np.mean(views, 0).astype(np.uint8), lens, turns[3], Box(*low, *(high - low))


def held(tracker, frames, with_tf):
    """The shares of the swing's frames that are found, and that are `tracking` on something else."""
    outcomes = []
    for index, (pixels, lens, turn, truth) in enumerate(frames):
        view = View(pixels, True, lens=lens, orientation=turn if with_tf else None)
        result = tracker.update(view, time=index / RATE) if index else tracker.start(view, box=truth)
        outcomes.append((result.seen and result.box.iou(truth) >= 0.3, result.seen and result.box.iou(truth) < 0.1))
    return 100 * np.mean(outcomes[FIRST_SWUNG:LAST_SWUNG], 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=Path)
    tracker, rows = Tracker.load(), []
    for sequence in find_sequences(parser.parse_args().sequences):
        if sequence.footage.rgb and (sequence.truths[0, :FRAMES, 2] > 0).all():
            frames = list(swung(sequence))
            rows.append([*held(tracker, frames, True), *held(tracker, frames, False)])
            print("{:20} found {:.0f}, wrong {:.0f}; without TF {:.0f}, {:.0f}".format(sequence.name, *rows[-1]))
    print("{} sequences: found {:.1f}, wrong {:.1f}; without TF {:.1f}, {:.1f}".format(len(rows), *np.mean(rows, 0)))


if __name__ == "__main__":
    main()
