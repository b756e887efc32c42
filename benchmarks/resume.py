"""A target saved after three seconds, and loaded by another tracker later in the video; both at 10 Hz."""

import argparse
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "fitting"))

from cases import true_rate

from ragtrack_core import Box, Tracker
from ragtrack_core.evaluation.metrics import FOUND_FROM, WRONG_BELOW
from ragtrack_core.io.datasets import find_sequences

SAVED_AFTER, AWAY, SEARCHED = 3, 3, 4


def frames(sequence, start, seconds):
    rate = true_rate(sequence)
    first, step = round(start * rate), round(rate / 10)
    samples = enumerate(sequence.footage.samples(first), first)
    for index, sample in islice(samples, 0, round(seconds * rate), step):
        yield sample.rgb, sample.thermal, index / rate, Box(*sequence.truths[0, index])


def outcome(tracker, sequence, path):
    (rgb, thermal, _, box), *rest = frames(sequence, 0, SAVED_AFTER)
    tracker.start(rgb, thermal, box)
    for *frame, _ in rest:
        tracker.update(*frame)
    tracker.save_target(path)
    (tracker := tracker.sibling()).load_target(path)
    for count, (*frame, truth) in enumerate(frames(sequence, SAVED_AFTER + AWAY, SEARCHED), 1):
        if (result := tracker.update(*frame)).seen:
            overlap = result.box.iou(truth)
            return "found" if overlap >= FOUND_FROM else "wrong" if overlap < WRONG_BELOW else "loose", count / 10
    return "still lost", SEARCHED


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    tracker, outcomes = Tracker.load(), {}
    sequences = [one for folder in parser.parse_args().folders for one in find_sequences(folder)]
    with TemporaryDirectory() as folder:
        for sequence in sequences:
            if sequence.truths.shape[1] >= (SAVED_AFTER + AWAY + SEARCHED / 2) * true_rate(sequence):
                outcomes[sequence.name] = outcome(tracker.sibling(), sequence, Path(folder) / "target")
    for name in sorted({name for name, _ in outcomes.values()}):
        own = {video: seconds for video, (result, seconds) in outcomes.items() if result == name}
        print(
            f"{name}: {len(own)} of {len(outcomes)}, after {np.median(list(own.values())):.1f} s at the median:", *own
        )


if __name__ == "__main__":
    main()
