"""Options that several commands share, and the objects that they stand for."""

import argparse
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ragtrack_core.errors import InputError
from ragtrack_core.files import file_digest
from ragtrack_core.io.bag import Bag, storage_files
from ragtrack_core.io.bag_footage import BagFootage, find_cameras
from ragtrack_core.io.datasets import read_sequence
from ragtrack_core.io.footage import Footage
from ragtrack_core.io.labels.tracks import Choice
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


def numbers_in(words: list[str]) -> list[float]:
    return list(map(float, " ".join(words).strip("()[] ").replace(",", " ").split()))


def box_from(words: list[str]) -> Box:
    try:
        return Box(*numbers_in(words))
    except (TypeError, ValueError):
        raise InputError(f"--box takes x,y,w,h in pixels, not {' '.join(words)!r}") from None


def add_engine(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="small", help="small (default), base, a weights file or an .onnx file")
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda, cuda:N or tensorrt")
    parser.add_argument("--precision", default="auto", choices=("auto", "float32", "float16", "bfloat16", "int8"))


def add_describer(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    parser.add_argument(
        "--describer", nargs="?", const="auto", default=default, metavar="MODEL",
        help="describe targets by what is measured, and with this image-text model if one is named",
    )  # fmt: skip
    parser.add_argument("--server", default="", metavar="URL", help="an OpenAI-compatible server that runs that model")
    parser.add_argument("--prompt", default="auto", choices=("auto", "crop", "paper"))


def add_tracker(parser: argparse.ArgumentParser) -> None:
    add_engine(parser)
    parser.add_argument("--policy", default="robust", choices=("robust", "paper"))
    parser.add_argument("--calibration", help="a file from `ragtrack calibrate`, or `aligned`")
    parser.add_argument("--grounder", default="auto", help="a further zero-shot detector to propose boxes for a text")
    add_describer(parser)
    parser.add_argument("--describe-every", type=number(int, 1), default=30, metavar="FRAMES", help="default: 30")


def add_topics(parser: argparse._ActionsContainer) -> None:
    for camera in ("rgb", "thermal"):
        parser.add_argument(f"--{camera}-topic", help="in a bag; found by its name if left out, and `none` ignores it")
    parser.add_argument(
        "--thermal-offset", type=number(float, -4e9, 4e9), metavar="SECONDS",
        help="thermal stamp minus RGB stamp; estimated if left out",
    )  # fmt: skip


def add_label_choice(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--track", metavar="ID", help="the track's id or label, where the ground truth has several")
    parser.add_argument(
        "--frames-from", type=number(int, 0), metavar="N", help="the ground truth's number for the first frame"
    )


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
    rgb, thermal = [*args.inputs, None][:2] if args.inputs else (args.rgb, args.thermal)
    return Footage(rgb, thermal)


def label_choice(args: argparse.Namespace) -> Choice:
    return Choice(args.track, args.frames_from)


def setting_files(args: argparse.Namespace) -> list[Path]:
    """The options that may name a file."""
    values = (getattr(args, name, None) for name in ("model", "calibration", "ground_truth"))
    return [path for value in values if value and os.path.isfile(path := Path(value).expanduser())]


def tracker_settings(args: argparse.Namespace) -> dict[str, Any]:
    """What tells one tracker's results from another's."""
    from ragtrack_core.model.weights import locate

    names = ("policy", "precision", "calibration", "grounder", "describer", "describe_every", "prompt")
    settings = {name: getattr(args, name) for name in names} | {"model": file_digest(locate(args.model))}
    if args.calibration and (path := Path(args.calibration).expanduser()).is_file():
        settings["calibration"] = file_digest(path)
    return settings


def pairing_settings(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("rgb_topic", "thermal_topic", "thermal_offset")}


def load_tracker(args: argparse.Namespace, ablation: dict[str, Any] | None = None) -> "Tracker":
    from ragtrack_core.tracking.tracker import Tracker

    options = {"calibration": args.calibration, "grounder": args.grounder, "ablation": ablation}
    return Tracker.load(args.model, args.device, args.precision, args.policy, **options)


def load_describer(args: argparse.Namespace) -> "Describer | None":
    if not (args.describer or args.server):
        return None
    from ragtrack_core.language.describer import Describer

    device = "auto" if args.device == "tensorrt" else args.device
    # A local model gets no time limit here: where it cut a sentence would depend on the machine's load.
    return Describer.load(args.describer or "auto", device, args.prompt, args.server, 120 if args.server else None)
