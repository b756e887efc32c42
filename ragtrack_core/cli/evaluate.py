"""ragtrack eval"""

import argparse
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ragtrack_core.cli import options, outputs, players, score
from ragtrack_core.cli.evaluate_bag import evaluate_bag
from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.benchmark import run_benchmark, source_of
from ragtrack_core.evaluation.csrt import Csrt
from ragtrack_core.evaluation.replay import Play, replay
from ragtrack_core.evaluation.result_folder import ResultFolder
from ragtrack_core.io.datasets import Sequence, find_sequences, guess_benchmark, read_sequence
from ragtrack_core.io.footage import Footage

_OPTIONS_OF = {
    "bag": ("ground_truth", "text", "recorded", "output_bag", "track", "frames_from"),
    "video": ("ground_truth", "text", "thermal", "multi_start", "camera", "track", "frames_from"),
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
    parser.add_argument(
        "input", type=Path, help="a bag, a video, an image folder, a dataset's folder or one sequence's"
    )
    parser.add_argument("-o", "--output", type=Path, help="default: results/ and the input's name")
    outputs.add_force(parser)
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
    options.add_label_choice(bags)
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


def run(args: argparse.Namespace) -> None:
    kind = "bag" if options.is_bag(args.input) else "video" if args.input.is_file() or args.ground_truth else "dataset"
    for name in (name for names in _OPTIONS_OF.values() for name in names if name not in _OPTIONS_OF[kind]):
        if getattr(args, name):
            raise InputError(f"--{name.replace('_', '-')} does not apply to a {kind}")
    if not re.fullmatch(r"[\w.+-]+", args.name):
        raise InputError("--name becomes part of file names, so it takes only letters, digits and ._+-")
    if args.realtime and (players.ablation(args) or args.baseline or args.recorded or args.output_bag):
        raise InputError("--realtime cannot be combined with ablations, --baseline, --recorded or --output-bag")
    if args.force and args.shard != (1, 1):
        raise InputError("--force would remove the other shards' results; empty the folder instead")
    with ExitStack() as resources:
        (evaluate_bag if kind == "bag" else _evaluate_sequences)(args, resources)


def _sequences(args: argparse.Namespace, benchmark: str | None) -> list[Sequence]:
    if args.input.is_dir() and not args.ground_truth:
        return find_sequences(args.input, benchmark)
    if not args.ground_truth:
        raise InputError(f"{args.input} is taken as a video, which needs a box file as --ground-truth")
    laid_out = read_sequence(args.input) if args.input.is_dir() else None
    footage, choice = (laid_out and laid_out.footage) or Footage(args.input, args.thermal), options.label_choice(args)
    return [Sequence(args.input.resolve().stem, args.input, (Path(args.ground_truth),), footage, args.text, choice)]


def _evaluate_sequences(args: argparse.Namespace, resources: ExitStack) -> None:
    benchmark = args.benchmark or guess_benchmark(args.input)
    name, everything = args.input.resolve().stem, _sequences(args, benchmark)
    output = args.output or (outputs.new_folder(name, "") if args.ground_truth else Path("results", name))
    names = {sequence.name for sequence in everything}
    if unknown := set(args.sequences or ()) - names:
        raise InputError(f"{args.input} has no sequence {min(unknown)}")
    sequences = [sequence for sequence in everything if sequence.name in (args.sequences or names)]
    args.calibration = args.calibration or (benchmark and "aligned")
    protocol = {name: getattr(args, name) for name in ("multi_start", "text_missing", "camera")}
    ours = ResultFolder(output, args.name, players.settings(args) | protocol)
    folders: dict[ResultFolder, Callable[[], Play]] = {ours: partial(players.player, args, resources)}
    if args.baseline:
        folders[ResultFolder(output / "csrt", "csrt", protocol)] = lambda: partial(replay, Csrt())
    sources = {sequence.name: source_of(sequence) for sequence in sequences}
    inputs = [*options.setting_files(args), *(file for sequence in everything for file in sequence.truth_files)]
    for folder in folders:
        folder.claim(sources, names, inputs, args.force)
    complete = [run_benchmark(player, folder, sequences, protocol, args.shard) for folder, player in folders.items()]
    if all(complete):
        results = {folder.tracker: folder.path for folder in folders}
        score.score_folders(results, args.input, benchmark, sequences, output, args.json)
    else:
        print(
            f"this shard is done; when the others' files are in {output} too, run this again to score", file=sys.stderr
        )
