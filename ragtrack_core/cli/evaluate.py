"""ragtrack eval"""

import argparse
import os
import re
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ragtrack_core.cli import options, score
from ragtrack_core.cli.bag_case import BagCase, output_folder
from ragtrack_core.cli.outputs import recorder
from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.benchmark import run_benchmark
from ragtrack_core.evaluation.csrt import Csrt
from ragtrack_core.evaluation.recordings import published_run
from ragtrack_core.evaluation.replay import Job, replay
from ragtrack_core.files import file_digest
from ragtrack_core.io.bag_detections import read_detections
from ragtrack_core.io.datasets import find_sequences, guess_benchmark
from ragtrack_core.model.config import ABLATIONS

_BAG_ONLY = ("ground_truth", "text", "realtime", "recorded", "output_bag")
_DATASET_ONLY = ("multi_start", "sequences", "text_missing", "camera")


def _shard(text: str) -> tuple[int, int]:
    index, count = map(int, text.split("/"))
    if not 1 <= index <= count:
        raise argparse.ArgumentTypeError("a shard is I/N, with I from 1 to N")
    return index, count


def _layers(text: str) -> tuple[int, ...]:
    return () if text == "none" else tuple(map(int, text.split(",")))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="a bag, a dataset's folder or one sequence's")
    parser.add_argument("-o", "--output", type=Path, help="default: results/ and the input's name")
    parser.add_argument("--name", default="ragtrack", help="the tracker's name in files and reports")
    parser.add_argument("--baseline", choices=("csrt",), help="also run OpenCV's CSRT")
    score.add_common(parser)
    options.add_tracker(parser)
    bags = parser.add_argument_group("bags")
    bags.add_argument("--ground-truth", metavar="TOPIC_OR_FILE", help="default: the one topic named like ground truth")
    bags.add_argument("--text", default="", help="the target's description")
    bags.add_argument("--realtime", action="store_true", help="play the bag to the real nodes over DDS")
    bags.add_argument("--rate", type=options.number(float, 0.01, 100), default=1.0, help="real-time playback speed")
    bags.add_argument(
        "--recorded", nargs="?", const="/ragtrack/detections", metavar="TOPIC", help="score detections in the bag"
    )
    bags.add_argument("--output-bag", type=Path, help="write the images and results as a bag")
    options.add_topics(bags)
    datasets = parser.add_argument_group("datasets")
    datasets.add_argument(
        "--multi-start", action="store_true", help="two-camera sequences also start at every 50th frame"
    )
    datasets.add_argument("--sequences", nargs="+", metavar="NAME", help="only these")
    datasets.add_argument("--shard", type=_shard, default=(1, 1), metavar="I/N", help="this process's share")
    datasets.add_argument(
        "--batch", type=options.number(int, 1, 64), help="runs at a time; default: 8 on a GPU, else 1"
    )
    datasets.add_argument("--camera", choices=("rgb", "thermal"), help="use only this camera where there are two")
    datasets.add_argument(
        "--text-missing", type=options.number(float, 0, 1), default=0.0, metavar="SHARE", help="of sequences"
    )
    ablations = parser.add_argument_group("ablations")
    ablations.add_argument("--atf-layers", dest="fusion_layers", type=_layers, metavar="6,12,18,24", help="or `none`")
    for name, kind in (("keep-ratio", float), ("exchange-ratio", float), ("knowledge-size", int), ("top-k", int)):
        ablations.add_argument(f"--{name}", type=kind)
    ablations.add_argument(
        "--no-crm", dest="use_reasoning", action="store_false", default=None, help="no retrieval or reasoning token"
    )


def _ablation(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ABLATIONS if getattr(args, name) is not None}


def run(args: argparse.Namespace) -> None:
    is_bag = options.is_bag(args.input)
    if misplaced := [name for name in (_DATASET_ONLY if is_bag else _BAG_ONLY) if getattr(args, name)]:
        raise InputError(f"--{misplaced[0].replace('_', '-')} does not apply to a {'bag' if is_bag else 'dataset'}")
    if not re.fullmatch(r"[\w.+-]+", args.name):
        raise InputError("--name becomes part of file names, so it takes only letters, digits and ._+-")
    if args.realtime:
        _hand_over_to_ros(args)
    (_evaluate_bag if is_bag else _evaluate_dataset)(args)


def _hand_over_to_ros(args: argparse.Namespace) -> None:
    if find_spec("rclpy") is None:
        raise InputError("--realtime needs ROS 2: source your install, or install this package's `ros` extra")
    if _ablation(args) or args.baseline or args.recorded or args.output_bag:
        raise InputError("--realtime cannot be combined with ablations, --baseline, --recorded or --output-bag")
    os.execv(sys.executable, [sys.executable, "-m", "ragtrack_ros.tools.replay", *args.arguments])


def _evaluate_bag(args: argparse.Namespace) -> None:
    case = BagCase.open(args)

    def play(name: str, tracker: Any, describer: Any = None, observer: Any = None) -> Any:
        job = Job(case.name, case.footage.samples(case.start), [(case.box, args.text)], case.start, observer=observer)
        with tqdm(desc=name, total=len(case.timeline.stamps) - case.start, unit="frame") as bar:
            ((one,),) = replay(tracker, [job], 1, describer, args.describe_every, bar.update)
        return one

    if args.recorded:
        detections = list(read_detections(case.footage.bag, args.recorded))
        runs = {args.name: published_run(case.name, detections, case.timeline, case.start, case.box, as_known=False)}
    else:
        tracker, describer = options.load_tracker(args, case.footage, _ablation(args)), options.load_describer(args)
        with ExitStack() as files:
            runs = {
                args.name: play(args.name, tracker, describer, recorder(files, case.footage, None, args.output_bag))
            }
    if args.baseline:
        runs["csrt"] = play("csrt", Csrt())
    case.finish(args, runs)


def _evaluate_dataset(args: argparse.Namespace) -> None:
    from ragtrack_core.model.weights import locate

    benchmark, output = args.benchmark or guess_benchmark(args.input), output_folder(args)
    sequences = find_sequences(args.input, benchmark)
    args.calibration = args.calibration or (benchmark and "aligned")
    if unknown := set(args.sequences or ()) - {sequence.name for sequence in sequences}:
        raise InputError(f"{args.input} has no sequence {min(unknown)}")
    sequences = [sequence for sequence in sequences if sequence.name in (args.sequences or [sequence.name])]
    protocol = {name: getattr(args, name) for name in ("multi_start", "text_missing", "camera")}
    settings = {
        name: getattr(args, name)
        for name in ("policy", "precision", "calibration", "describer", "describe_every", "prompt")
    }
    settings |= {"model": file_digest(locate(args.model)), "ablation": _ablation(args), **protocol}
    tracker, describer = options.load_tracker(args, None, _ablation(args)), options.load_describer(args)
    playing = {
        "batch": args.batch or (8 if tracker.engine.device.type == "cuda" else 1),
        "describe_every": args.describe_every,
    }
    results = {args.name: output}
    complete = run_benchmark(
        tracker, args.name, sequences, output, settings, args.shard, describer=describer, **playing
    )
    if args.baseline:
        results["csrt"] = output / "csrt"
        complete &= run_benchmark(Csrt(), "csrt", sequences, results["csrt"], protocol, args.shard)
    if complete:
        score.score_folders(results, args.input, benchmark, sequences, output, args.json)
    else:
        print(
            f"this shard is done; when the others' files are in {output} too, run this again to score", file=sys.stderr
        )
