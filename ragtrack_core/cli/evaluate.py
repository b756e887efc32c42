"""ragtrack eval"""

import argparse
import re
import sys
from collections.abc import Collection
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ragtrack_core.cli import options, score
from ragtrack_core.cli.bag_case import BagCase, output_folder
from ragtrack_core.cli.outputs import recorder
from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.benchmark import run_benchmark
from ragtrack_core.evaluation.csrt import Csrt
from ragtrack_core.evaluation.realtime import Setup, real_nodes
from ragtrack_core.evaluation.recordings import published_run
from ragtrack_core.evaluation.replay import Job, Observer, Play, replay
from ragtrack_core.evaluation.run import Run
from ragtrack_core.files import file_digest
from ragtrack_core.io.bag_detections import read_detections
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.io.datasets import Sequence, find_sequences, guess_benchmark
from ragtrack_core.io.footage import Footage
from ragtrack_core.model.config import ABLATIONS

_OPTIONS_OF = {
    "bag": ("ground_truth", "text", "recorded", "output_bag"),
    "video": ("ground_truth", "text", "thermal", "multi_start", "camera"),
    "dataset": ("multi_start", "sequences", "text_missing", "camera"),
}


def _shard(text: str) -> tuple[int, int]:
    index, count = map(int, text.split("/"))
    if not 1 <= index <= count:
        raise argparse.ArgumentTypeError("a shard is I/N, with I from 1 to N")
    return index, count


def _layers(text: str) -> tuple[int, ...]:
    return () if text == "none" else tuple(map(int, text.split(",")))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="a bag, a video, a dataset's folder or one sequence's")
    parser.add_argument("-o", "--output", type=Path, help="default: results/ and the input's name")
    parser.add_argument("--name", default="ragtrack", help="the tracker's name in files and reports")
    parser.add_argument("--baseline", choices=("csrt",), help="also run OpenCV's CSRT")
    score.add_common(parser)
    options.add_tracker(parser)
    live = parser.add_argument_group("real time")
    live.add_argument("--realtime", action="store_true", help="play the input to the real nodes over DDS")
    live.add_argument("--rate", type=options.number(float, 0.01, 100), default=1.0, help="playback speed")
    live.add_argument("--attach", action="store_true", help="use nodes that are running, instead of starting them")
    live.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[], help="for the node that plays")
    bags = parser.add_argument_group("bags and videos")
    bags.add_argument("--thermal", type=Path, metavar="VIDEO", help="the thermal video beside an RGB one")
    bags.add_argument("--ground-truth", metavar="TOPIC_OR_FILE", help="default: the one topic named like ground truth")
    bags.add_argument("--text", default="", help="the target's description")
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
    kind = "bag" if options.is_bag(args.input) else "video" if args.input.is_file() else "dataset"
    for name in (name for names in _OPTIONS_OF.values() for name in names if name not in _OPTIONS_OF[kind]):
        if getattr(args, name):
            raise InputError(f"--{name.replace('_', '-')} does not apply to a {kind}")
    if not re.fullmatch(r"[\w.+-]+", args.name):
        raise InputError("--name becomes part of file names, so it takes only letters, digits and ._+-")
    if args.realtime and (_ablation(args) or args.baseline or args.recorded or args.output_bag):
        raise InputError("--realtime cannot be combined with ablations, --baseline, --recorded or --output-bag")
    with ExitStack() as resources:
        (_evaluate_bag if kind == "bag" else _evaluate_sequences)(args, resources)


def _node_setup(args: argparse.Namespace, cameras: Collection[str]) -> Setup:
    tracker = {name: getattr(args, name) for name in ("model", "device", "precision", "policy", "grounder")}
    tracker |= {f"{camera}_topic": "none" for camera in ("rgb", "thermal") if camera not in cameras}
    tracker |= {"calibration": args.calibration or "", "expect_describer": bool(args.describer)}
    if args.thermal_offset is not None:
        tracker |= {"thermal_offset": args.thermal_offset, "estimate_offset": False}
    nodes = {"tracker_node": tracker}
    if args.describer:
        nodes["describer_node"] = {"model": args.describer, "server": args.server, "prompt": args.prompt}
    return Setup({} if args.attach else nodes, bool(args.describer), args.rate)


def _player(args: argparse.Namespace, resources: ExitStack, bag: BagFootage | None = None) -> Play:
    if args.realtime:
        setup = _node_setup(args, bag.cameras if bag else ("rgb", "thermal"))
        return resources.enter_context(real_nodes(setup, args.ros_args))
    tracker, describer = options.load_tracker(args, bag, _ablation(args)), options.load_describer(args)
    batch = args.batch or (8 if tracker.engine.batches else 1)
    return partial(replay, tracker, batch=batch, describer=describer, describe_every=args.describe_every)


def _evaluate_bag(args: argparse.Namespace, resources: ExitStack) -> None:
    case = BagCase.open(args)

    def played(name: str, play: Play, observer: Observer | None = None) -> Run:
        job = Job(case.name, case.footage, [(case.box, args.text)], case.start, observer=observer)
        with tqdm(desc=name, total=len(case.timeline.stamps) - case.start, unit="frame") as bar:
            ((one,),) = play([job], bar.update)
        return one

    if args.recorded:
        detections = list(read_detections(case.footage.bag, args.recorded))
        runs = {args.name: published_run(case.name, detections, case.timeline, case.start, case.box, as_known=False)}
    else:
        play = _player(args, resources, case.footage)
        runs = {args.name: played(args.name, play, recorder(resources, case.footage, None, args.output_bag))}
    if args.baseline:
        runs["csrt"] = played("csrt", partial(replay, Csrt()))
    case.finish(args, runs)


def _sequences(args: argparse.Namespace, benchmark: str | None) -> list[Sequence]:
    if args.input.is_file():
        if not args.ground_truth:
            raise InputError(f"{args.input} is taken as a video, which needs a box file as --ground-truth")
        footage = Footage(args.input, args.thermal)
        return [Sequence(args.input.stem, args.input, (Path(args.ground_truth),), footage, args.text)]
    sequences = find_sequences(args.input, benchmark)
    if unknown := set(args.sequences or ()) - {sequence.name for sequence in sequences}:
        raise InputError(f"{args.input} has no sequence {min(unknown)}")
    return [sequence for sequence in sequences if sequence.name in (args.sequences or [sequence.name])]


def _evaluate_sequences(args: argparse.Namespace, resources: ExitStack) -> None:
    from ragtrack_core.model.weights import locate

    benchmark, output = args.benchmark or guess_benchmark(args.input), output_folder(args)
    sequences = _sequences(args, benchmark)
    args.calibration = args.calibration or (benchmark and "aligned")
    protocol = {name: getattr(args, name) for name in ("multi_start", "text_missing", "camera")}
    settings = {
        name: getattr(args, name)
        for name in ("policy", "precision", "calibration", "describer", "describe_every", "prompt")
    }
    settings |= {"model": file_digest(locate(args.model)), "ablation": _ablation(args), **protocol}
    settings |= {"realtime": args.rate if args.realtime else None, "text": args.text or None}
    results = {args.name: output}
    complete = run_benchmark(_player(args, resources), args.name, sequences, output, settings, args.shard)
    if args.baseline:
        results["csrt"] = output / "csrt"
        complete &= run_benchmark(partial(replay, Csrt()), "csrt", sequences, results["csrt"], protocol, args.shard)
    if complete:
        score.score_folders(results, args.input, benchmark, sequences, output, args.json)
    else:
        print(
            f"this shard is done; when the others' files are in {output} too, run this again to score", file=sys.stderr
        )
