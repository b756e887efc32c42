"""How well a box is carried between late answers, with and without the aligner. The truth stands in for the network."""

import argparse
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "fitting"))

import cases
import runs

from ragtrack_core.io.datasets import find_sequences
from ragtrack_core.sensors.rig import Rig
from ragtrack_core.tracking.camera_motion import CameraMotion
from ragtrack_core.tracking.motion import Motion

DELAYS = (3, 6, 15)
"""The frames that each answer takes."""
SCORE = 0.7


def carried(moments, truths, delay, aligning):
    """The mean IoU of the boxes as they are published, where the target has been in view since the answer before."""
    motion, overlaps = Motion(moments[0].frame, truths[0]), []
    if not aligning:
        motion.align = lambda: None
    motion.predict()
    for index, moment in enumerate(moments[1:], 1):
        motion.advance(moment)
        if all(truth.w for truth in truths[max(0, index - 2 * delay) : index + 1]):
            overlaps.append(motion.estimate.box.iou(truths[index]))
        if index % delay == 0:
            motion.correct(answer, SCORE) if (answer := truths[index - delay]).w else motion.coast()
            motion.predict()
        motion.align()
    return np.mean(overlaps)


def measure(case):
    rig, camera, shots = Rig(), CameraMotion(), list(case.shots())
    moments = [camera.moment(rig.frame(shot.rgb, shot.thermal, shot.time)) for shot in shots]
    truths = [shot.truths[0] for shot in shots]
    return [[carried(moments, truths, delay, aligning) for aligning in (False, True)] for delay in DELAYS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+", help="folders of sequences, each played at 30 Hz for 10 s")
    cv2.setNumThreads(1)
    for folder in parser.parse_args().data:
        chosen = [cases.stretch("", sequence, seconds=10, hertz=30, rate=30) for sequence in find_sequences(folder)]
        table = np.array(runs.in_parallel([partial(measure, case) for case in chosen]))
        for delay, (alone, aligned) in zip(DELAYS, table.transpose(1, 2, 0), strict=True):
            print(
                f"{folder.name}, {delay:2} frames late: IoU {alone.mean():.3f} by flow alone, {aligned.mean():.3f} "
                f"aligned; better in {(aligned > alone).sum()} of {len(alone)}, at worst {(aligned - alone).min():+.3f}"
            )


if __name__ == "__main__":
    main()
