"""ragtrack track"""

import argparse
import logging
from contextlib import ExitStack
from itertools import count, zip_longest
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ragtrack_core.cli import options
from ragtrack_core.cli.outputs import recorder
from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.replay import Job, replay
from ragtrack_core.files import write_text
from ragtrack_core.io.tables import format_boxes
from ragtrack_core.language.request import checked_text
from ragtrack_core.result import Box

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_footage(parser)
    parser.add_argument(
        "--box", action="append", nargs="+", default=[], metavar="X,Y,W,H", help="repeat for more targets"
    )
    parser.add_argument(
        "--text", action="append", default=[],
        help="describes the box in the same position; with no such box, it is searched for",
    )  # fmt: skip
    parser.add_argument("--start", type=options.number(int, 0), default=0, metavar="FRAME", help="default: 0")
    parser.add_argument("-o", "--output", type=Path, help="a folder; by default a new one under results/")
    parser.add_argument("--no-video", action="store_true")
    parser.add_argument("--output-bag", type=Path, help="also write the images and results as a bag")
    options.add_tracker(parser)


def _targets(args: argparse.Namespace) -> list[tuple[Box | None, str]]:
    pairs = zip_longest(map(options.box_from, args.box), args.text)
    if not (targets := [(box, checked_text(text or "")) for box, text in pairs]):
        raise InputError("say what to follow with --box, --text or both")
    return targets


def run(args: argparse.Namespace) -> None:
    targets, footage = _targets(args), options.open_footage(args)
    frames = len(footage) - args.start
    output = args.output or next(path for n in count(1) if not (path := Path(f"results/track{n}")).exists())
    tracker, describer = options.load_tracker(args, footage), options.load_describer(args)
    with ExitStack() as files, tqdm(total=max(frames, 0), unit="frame") as bar:
        observer = recorder(files, footage, None if args.no_video else output / "tracked.mp4", args.output_bag)
        job = Job(
            str(args.inputs[0] if args.inputs else args.rgb or args.thermal),
            footage,
            targets,
            args.start,
            observer=observer,
        )
        (runs,) = replay(tracker, [job], bar.update, 1, describer, args.describe_every)
    if len(runs[0].boxes) < frames:
        logger.warning("the input announced %d frames but ended after %d", frames, len(runs[0].boxes))
    for number, one in enumerate(runs, 1):
        path = output / ("boxes.txt" if number == 1 else f"boxes_{number}.txt")
        write_text(path, format_boxes(np.array(one.boxes)))
        one.save(path.with_suffix(".json"))
        print(f"target {number}: seen in {one.seen.sum()} of {len(one.boxes)} frames; wrote {path}")
