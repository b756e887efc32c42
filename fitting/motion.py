"""Fits the filter's noise and the framing's share: records flow and answers once, and replays them at each delay."""

import argparse
import pickle
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cases
import numpy as np
import runs
from verifier import FOLDS, fold_of

from ragtrack_core import Tracker
from ragtrack_core.io.datasets import find_sequences
from ragtrack_core.tracking import framing
from ragtrack_core.tracking.filter import Estimate, Noise
from ragtrack_core.tracking.framing import Framing
from ragtrack_core.tracking.motion import Motion

DELAYS = (0, 2)
"""In frames: a recording's, and a robot's."""
START = {
    **{"flow": 0.1, "speed": 0.2, "blind": 1.0, "slip": 1.0, "slip_seconds": 0.4, "size": 0.2, "zoom_trust": 0.5},
    **{"answer": 0.02, "answer_size": 0.04, "surprise": 0.3, "share": 0.5},
}
LEAST_GAIN = 1e-4


def record(case):
    """The video, the first frame's two boxes, and for each frame the odometry, the answer and the truth."""
    tracker, frames = Tracker(runs.engine()), []
    with (
        patch.object(Estimate, "moved", autospec=True, side_effect=Estimate.moved) as moved,
        patch.object(Motion, "correct", autospec=True, side_effect=Motion.correct) as correct,
        patch.object(Framing, "learn", autospec=True, side_effect=Framing.learn) as learn,
    ):
        shots = case.shots()
        first = next(shots)
        tracker.start(first.rgb, first.thermal, first.truths[0])
        used, *boxes = learn.call_args.args
        for shot in shots:
            correct.reset_mock()
            if tracker.update(shot.rgb, shot.thermal, shot.time).box.iou(shot.truths[0]) < 0.2:
                break
            answer = correct.called and (used.undone(correct.call_args.args[1]), correct.call_args.args[2] or 1)
            frames.append((moved.call_args.args[1], answer, shot.truths[0]))
    return case.video, boxes, frames


def mean_overlap(recordings, values):
    noise, means = Noise(*(values[name] for name in Noise._fields)), []
    for _, boxes, frames in recordings:
        (frame := Framing()).learn(*boxes, values["share"])
        estimates, total = [Estimate.at(boxes[1])], 0.0
        for index, (odometry, answer, truth) in enumerate(frames):
            estimate = estimates[-1].moved(odometry, noise)
            estimates.append(estimate.corrected(frame.applied(answer[0]), answer[1], noise) if answer else estimate)
            for delay in DELAYS:
                estimate = estimates[known := max(0, index + 1 - delay)]
                for later, *_ in frames[known : index + 1]:
                    estimate = estimate.moved(later, noise)
                total += estimate.box.iou(truth)
        means.append(total / len(frames) / len(DELAYS))
    return np.mean(means)


def fit(recordings):
    values, best = START, mean_overlap(recordings, START)
    for step in (2, 2, 1.4, 1.4):
        for name in values:
            for factor in (step, 1 / step):
                tried = values | {name: values[name] * factor}
                is_share = max(tried["share"], tried["zoom_trust"]) <= 1
                if is_share and (overlap := mean_overlap(recordings, tried)) > best + LEAST_GAIN:
                    values, best = tried, overlap
                    break
    return values


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    args = parser.parse_args()
    if not (path := args.cache / "motion.pickle").exists():
        chosen = [case for case in cases.pack_videos(args.data) if case.kind != "halmstad"]
        for sequence in find_sequences(args.data / "occlusions"):
            starts = np.linspace(0, 0.6 * sequence.truths.shape[1], 3).astype(int)
            chosen += [cases.stretch("", sequence, start, 4, 30, 30) for start in starts]
        path.write_bytes(pickle.dumps(runs.in_parallel([partial(record, case) for case in chosen])))
    recordings = [one for one in pickle.loads(path.read_bytes()) if len(one[2]) >= 15]
    rests = [[one for one in recordings if fold_of(one[0]) != fold] for fold in range(FOLDS + 1)]
    *folds, whole = runs.in_parallel([partial(fit, rest) for rest in rests])
    plain = START | {"answer": 1e-6, "answer_size": 1e-6, "slip": 0, "share": 0}
    for name, choices in (("each answer as it is", [plain] * FOLDS), ("fitted without the video", folds)):
        overlap = np.mean([mean_overlap([one], choices[fold_of(one[0])]) for one in recordings])
        print(f"{name}: mean IoU {overlap:.3f} on {len(recordings)} runs")
    print("fitted:", {name: round(value, 3) for name, value in whole.items()})
    print("in use:", Noise()._asdict() | {"share": framing.SHARE})


if __name__ == "__main__":
    main()
