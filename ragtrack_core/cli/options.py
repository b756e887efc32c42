"""Options that several commands share, and the objects that they stand for."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ragtrack_core.errors import InputError
from ragtrack_core.io.bag import Bag, storage_files
from ragtrack_core.io.bag_footage import BagFootage, find_cameras
from ragtrack_core.io.datasets import read_sequence
from ragtrack_core.io.footage import Footage
from ragtrack_core.result import Box

if TYPE_CHECKING:
    from ragtrack_core.language.describer import Describer
    from ragtrack_core.tracking.tracker import Tracker


def number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    def bounded(text: str) -> Any:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low:g} to {high:g}")
        return value

    return bounded


def box_from(words: list[str]) -> Box:
    try:
        return Box(*map(float, " ".join(words).strip("()[] ").replace(",", " ").split()))
    except (TypeError, ValueError):
        raise InputError(f"--box takes x,y,w,h in pixels, not {' '.join(words)!r}") from None


def add_engine(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="small", help="small (default), base, a weights file or an .onnx file")
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda, cuda:N or tensorrt")
    parser.add_argument("--precision", default="auto", choices=("auto", "float32", "float16", "bfloat16", "int8"))


def add_describer(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    parser.add_argument(
        "--describer", nargs="?", const="auto", default=default, metavar="MODEL",
        help="describe targets with the default image-text model, or with this one",
    )  # fmt: skip
    parser.add_argument("--server", default="", metavar="URL", help="an OpenAI-compatible server that runs that model")
    parser.add_argument("--prompt", default="auto", choices=("auto", "crop", "paper"))


def add_tracker(parser: argparse.ArgumentParser) -> None:
    add_engine(parser)
    parser.add_argument("--policy", default="robust", choices=("robust", "paper"))
    parser.add_argument("--calibration", help="a file from `ragtrack calibrate`, or `aligned`")
    parser.add_argument("--grounder", default="auto", help="the zero-shot detector that finds a target from text")
    add_describer(parser)
    parser.add_argument("--describe-every", type=number(int, 1), default=30, metavar="FRAMES", help="default: 30")


def add_topics(parser: argparse._ActionsContainer) -> None:
    for camera in ("rgb", "thermal"):
        parser.add_argument(f"--{camera}-topic", help="in a bag; found by its name if left out, and `none` ignores it")
    parser.add_argument(
        "--thermal-offset", type=number(float, -4e9, 4e9), metavar="SECONDS",
        help="thermal stamp minus RGB stamp; estimated if left out",
    )  # fmt: skip


def add_footage(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="*", type=Path, metavar="INPUT",
        help="a bag, a dataset's sequence, or an RGB and then a thermal video or image folder",
    )  # fmt: skip
    parser.add_argument("--rgb", type=Path, help="a video or an image folder")
    parser.add_argument("--thermal", type=Path, help="a video or an image folder")
    add_topics(parser)


def is_bag(path: Path) -> bool:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return bool(storage_files(path)) or (path / "metadata.yaml").is_file()


def open_bag(path: Path, args: argparse.Namespace) -> BagFootage:
    bag = Bag(path)
    return BagFootage(bag, find_cameras(bag, args.rgb_topic, args.thermal_topic), args.thermal_offset)


def open_footage(args: argparse.Namespace) -> Footage | BagFootage:
    if len(args.inputs) > 2 or bool(args.inputs) == bool(args.rgb or args.thermal):
        raise InputError("give a bag, a sequence's folder, or an RGB and a thermal video or image folder")
    if len(args.inputs) == 1:
        path = args.inputs[0]
        if is_bag(path):
            return open_bag(path, args)
        if path.is_dir() and (sequence := read_sequence(path)) and sequence.footage:
            return sequence.footage
    return Footage(*[*args.inputs, None][:2]) if args.inputs else Footage(args.rgb, args.thermal)


def load_tracker(
    args: argparse.Namespace, footage: Footage | BagFootage | None = None, ablation: dict[str, Any] | None = None
) -> "Tracker":
    from ragtrack_core.tracking.tracker import Tracker

    options = {"calibration": args.calibration, "grounder": args.grounder, "ablation": ablation}
    tracker = Tracker.load(args.model, args.device, args.precision, args.policy, **options)
    if isinstance(footage, BagFootage) and not args.calibration:
        tracker.rig.registration = footage.registration()
    return tracker


def load_describer(args: argparse.Namespace) -> "Describer | None":
    if not (args.describer or args.server):
        return None
    from ragtrack_core.language.describer import Describer

    device = "auto" if args.device == "tensorrt" else args.device
    # A local model gets no time limit here: where it cut a sentence would depend on the machine's load.
    return Describer.load(args.describer or "auto", device, args.prompt, args.server, 120 if args.server else None)
