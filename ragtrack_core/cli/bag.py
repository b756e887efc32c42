"""ragtrack bag"""

import argparse
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from ragtrack_core.cli import options, outputs
from ragtrack_core.errors import InputError
from ragtrack_core.interrupts import uninterrupted
from ragtrack_core.io.bag_writer import bag_writer
from ragtrack_core.io.datasets import read_sequence


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sequence", type=Path, help="one sequence's folder, in any layout that `eval` reads")
    parser.add_argument("output", type=Path, help="the bag's folder, which must not exist")
    parser.add_argument(
        "--rate", type=options.number(float, 0.6, 1000), help="frames a second; default: the video's, or 30"
    )


def run(args: argparse.Namespace) -> None:
    sequence = read_sequence(args.sequence)
    if sequence is None or sequence.footage is None:
        raise InputError(f"{args.sequence} is not a sequence: it has no visible or infrared images")
    truths = sequence.truths[0] if sequence.truth_files else []
    with bag_writer(args.output, outputs.command_id(args)) as writer:
        for index, sample in enumerate(tqdm(sequence.footage.samples(), total=len(sequence.footage), unit="frame")):
            time = index / args.rate if args.rate else sample.time
            timed = replace(sample, time=time, stamp=round(time * 1e9))
            with uninterrupted():
                writer.write_sample(timed, truths[index] if index < len(truths) else None)
    print(f"wrote {args.output}")
