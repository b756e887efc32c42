"""Describes each video's target on four frames, and gives each description back as a request on its frame.

Whether a sentence is true is looked up in the model-labelled `fitting/labels/descriptions.csv`.
"""

import argparse
import csv
import json
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from ragtrack_core import AmbiguousTarget, Box, TargetNotFound, Tracker
from ragtrack_core.io.datasets import find_sequences
from ragtrack_core.language.describer import Describer
from ragtrack_core.language.views import thumbnail
from ragtrack_core.sensors.rig import Rig
from ragtrack_core.tracking.wish import Wish

LABELS = Path(__file__).parents[1] / "fitting" / "labels" / "descriptions.csv"
MOMENTS, LARGE_FROM = (0.05, 0.3, 0.55, 0.85), 24


def targets(data):
    words = json.loads((data / "text_queries.json").read_text())["present"]
    for sequence in (*find_sequences(data / "sequences"), *find_sequences(data / "occlusions")):
        present = np.flatnonzero(sequence.truths[0, :500, 2])
        for moment, index in enumerate(present[[int(share * len(present)) for share in MOMENTS]].tolist()):
            sample, box = next(sequence.footage.samples(index)), Box(*sequence.truths[0, index].tolist())
            # The user's words come with one of the four, where there are any.
            yield (
                sequence.name,
                index,
                Rig().frame(sample.rgb, sample.thermal),
                box,
                words.get(sequence.name, "") * (not moment),
            )


def request_outcome(tracker, frame, box, text):
    try:
        return "finds it" if tracker.resolve(frame, Wish(text)).box.iou(box) >= 0.3 else "finds another"
    except TargetNotFound as refusal:
        return "is ambiguous" if isinstance(refusal, AmbiguousTarget) else "finds nothing"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--describer", default="auto")
    parser.add_argument("--pictures", type=Path, help="a folder for the targets' pictures, to label new sentences")
    parser.add_argument("--no-requests", action="store_true")
    args = parser.parse_args()
    describer, tracker, tally, seconds = Describer.load(args.describer), Tracker.load(), Counter(), []
    truths = {tuple(row[:3]): row[3] for row in csv.reader(LABELS.open())}
    for name, index, frame, box, words in targets(args.data):
        started, description = time.perf_counter(), describer.describe(frame, box, words)
        seconds.append(time.perf_counter() - started)
        text = description.text * description.accepted
        tally[f"over {LARGE_FROM} pixels {'with' if text else 'without'} one"] += box.side > LARGE_FROM
        if text:
            outcome = "" if args.no_requests else request_outcome(tracker, frame, box, text)
            tally.update(["published", truths.get((name, str(index), text), "not labelled"), outcome])
            print(name, index, text, outcome, sep=",", flush=True)
            if args.pictures:
                cv2.imwrite(str(args.pictures / f"{name}.{index}.png"), thumbnail(frame, box, 160)[:, :160, ::-1])
    print(dict(sorted(tally.items())), f"median {np.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
