"""ragtrack train"""

import argparse
import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from ragtrack_core.cli import options
from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.recordings import Timeline, read_truths
from ragtrack_core.evaluation.replay import Job, replay
from ragtrack_core.evaluation.results import starts
from ragtrack_core.evaluation.summary import Evaluation
from ragtrack_core.files import check_outputs
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.io.datasets import find_sequences, guess_benchmark
from ragtrack_core.io.footage import Footage
from ragtrack_core.result import Box
from ragtrack_core.sensors.registration import Registration
from ragtrack_core.tracking.tracker import Tracker
from ragtrack_core.training.corpus import Track, bag_track, folder_tracks
from ragtrack_core.training.recipe import Recipe
from ragtrack_core.training.trainer import CHECKPOINT_FILE, WEIGHTS_FILE, Trainer, Validation

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", type=Path, help="labelled bags, dataset folders or training packs")
    parser.add_argument("--recipe", default="finetune", help="finetune (default), small, paper or a YAML file")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the run's folder; a run in it is resumed")
    parser.add_argument("--weights", help="the weights to start from, instead of the recipe's")
    parser.add_argument(
        "--set", action="append", default=[], metavar="FIELD=VALUE", help="change a field of the recipe"
    )
    parser.add_argument(
        "--minutes", type=options.number(float, 0.01), help="train for this long, with the schedule fitted to it"
    )
    parser.add_argument("--validate", type=Path, metavar="DATA", help="a bag or dataset to track as training goes")
    parser.add_argument("--ground-truth", metavar="TOPIC_OR_FILE", help="of the training bags")
    options.add_label_choice(parser)
    parser.add_argument("--calibration", help="of the bags' cameras")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto", choices=("auto", "float32", "float16", "bfloat16"))
    parser.add_argument("--workers", type=options.number(int, 0, 256), help="processes that read images")
    parser.add_argument("--compile", action="store_true", help="compile the blocks; worth it for long runs on a GPU")
    options.add_topics(parser)


def _tracks(path: Path, args: argparse.Namespace, scratch: Path) -> list[Track]:
    if not options.is_bag(path):
        return folder_tracks(path, scratch)
    registration = Registration.load(args.calibration) if args.calibration else None
    return [
        bag_track(options.open_bag(path, args), args.ground_truth, registration, scratch, options.label_choice(args))
    ]


def _validation(args: argparse.Namespace) -> Validation:
    cases: dict[str, tuple[Footage | BagFootage, np.ndarray, str]]
    benchmark = guess_benchmark(args.validate)
    if options.is_bag(args.validate):
        bag = options.open_bag(args.validate, args)
        cases = {args.validate.stem: (bag, read_truths(bag, Timeline.of(bag), None), "")}
    else:
        cases = {
            s.name: (s.footage, s.truths, s.description(0))
            for s in find_sequences(args.validate, benchmark)
            if s.footage
        }

    def validate(weights: Path) -> dict[str, float]:
        tracker = Tracker.load(weights, args.device, calibration=args.calibration)
        jobs = (
            Job(name, footage, [(Box(*truths[0, start]), text)], start)
            for name, (footage, truths, text) in cases.items()
            for start in starts(truths, multi_start=False)
        )
        runs = [run for (run,) in replay(tracker, jobs, batch=8 if tracker.engine.batches else 1)]
        figures = Evaluation("", benchmark, {name: case[1] for name, case in cases.items()}, {"": runs}).headline("")
        return {name: figures[name] for name in ("pr", "sr")}

    return validate


def run(args: argparse.Namespace) -> None:
    if malformed := [item for item in args.set if "=" not in item]:
        raise InputError(f"--set takes FIELD=VALUE, not {malformed[0]!r}")
    overrides = dict(item.split("=", 1) for item in args.set) | ({"start": args.weights} if args.weights else {})
    overrides |= {"minutes": args.minutes} if args.minutes else {}
    recipe, validate = Recipe.load(args.recipe, overrides), _validation(args) if args.validate else None
    written = [args.output / name for name in (WEIGHTS_FILE, CHECKPOINT_FILE)]
    check_outputs(written, [Path(recipe.start).expanduser()], replace=True)
    trainer = Trainer(recipe, args.output, args.device, args.precision)
    if args.compile:
        trainer.compile()
    spare_cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1
    workers = args.workers if args.workers is not None else min(16, spare_cores) * torch.cuda.is_available()
    with TemporaryDirectory(prefix="ragtrack-") as scratch:
        trainer.run([track for path in args.data for track in _tracks(path, args, Path(scratch))], validate, workers)
    logger.info("the weights are in %s", trainer.weights)
