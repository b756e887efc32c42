"""Mean time of `Tracker.update` on real sequences. It uses only the public names, so it also times other releases."""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from ragtrack_core import Tracker


def images(path, count):
    video = cv2.VideoCapture(str(path)) if path.exists() else None
    for _ in range(count):
        yield cv2.cvtColor(video.read()[1], cv2.COLOR_BGR2RGB) if video else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=Path)
    parser.add_argument("--frames", type=int, default=100, help="of each sequence")
    parser.add_argument("--precision", default="auto")
    args = parser.parse_args()
    tracker, seconds = Tracker.load(precision=args.precision), defaultdict(list)
    for folder in sorted(args.sequences.iterdir()):
        labels = sorted(folder.glob("*.txt"))
        truths = np.loadtxt(labels[-1], delimiter=",")[: args.frames]
        first, *frames = zip(
            *(images(folder / f"{name}.mp4", len(truths)) for name in ("visible", "infrared")), strict=True
        )
        tracker.start(*first, truths[0])
        for frame in frames:
            started = time.perf_counter()
            tracker.update(*frame)
            seconds[len(labels)].append(time.perf_counter() - started)
    for cameras, times in seconds.items():
        print(
            f"{tracker.engine.name}, {cameras} camera(s): mean {1000 * np.mean(times):.1f} ms over {len(times)} frames"
        )


if __name__ == "__main__":
    main()
