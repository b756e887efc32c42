"""ragtrack bench"""

import argparse
import json
from itertools import islice, product
from pathlib import Path

from ragtrack_core.cli import options
from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.speed import time_updates
from ragtrack_core.io import scene
from ragtrack_core.io.datasets import read_sequence
from ragtrack_core.result import Box
from ragtrack_core.tracking.loop import MAX_TARGETS
from ragtrack_core.tracking.tracker import Tracker

_DISTINCT_FRAMES = 40


def _size(text: str) -> tuple[int, int]:
    width, height = map(options.number(int, 32, 8192), text.lower().split("x"))
    return width, height


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_engine(parser)
    parser.add_argument("--policy", default="robust", choices=("robust", "paper"))
    sizes = [(160, 120), (640, 512), (1920, 1080), (3840, 2160)]
    parser.add_argument("--sizes", nargs="+", type=_size, default=sizes, metavar="WxH", help="default: 160x120 to 4K")
    parser.add_argument("--targets", nargs="+", type=options.number(int, 1, MAX_TARGETS), default=[1], metavar="N")
    parser.add_argument("--frames", type=options.number(int, 1), help="for each row; default: 100, or 1000 on a GPU")
    parser.add_argument("--sequence", type=Path, help="a labelled sequence to use instead of the made-up scene")
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> None:
    if args.sequence is None:
        samples, box = [sample for sample, _ in islice(scene.samples(), _DISTINCT_FRAMES)], scene.target_box(0)
    elif (sequence := read_sequence(args.sequence)) and sequence.footage and sequence.truth_files:
        samples, box = list(islice(sequence.footage.samples(), _DISTINCT_FRAMES)), Box(*sequence.truths[0, 0])
    else:
        raise InputError(f"{args.sequence} is not a sequence with images and ground truth")
    tracker, rows = Tracker.load(args.model, args.device, args.precision, args.policy), []
    frames = args.frames or (100 if tracker.engine.device.type == "cpu" else 1000)
    for targets, size in product(args.targets, args.sizes):
        rows.append(
            {
                "size": "{}x{}".format(*size),
                "targets": targets,
                **time_updates(tracker, samples, box, size, frames, targets),
            }
        )
        for line in () if args.json else ([rows[0].keys()] if len(rows) == 1 else []) + [rows[-1].values()]:
            print("".join(f"{cell:>14}" for cell in line), flush=True)
    if args.json:
        print(json.dumps({"engine": tracker.engine.name, "rows": rows}))
