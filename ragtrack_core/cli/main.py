"""Follow a target through RGB and thermal cameras."""

import argparse
import logging
import re
import sys
from importlib import import_module

from ragtrack_core import __version__
from ragtrack_core.errors import RagtrackError
from ragtrack_core.interrupts import Interrupted, interruptible

# A command's module is imported only when it runs, since most of them bring torch along.
COMMANDS = {
    "track": ("track", "follow targets through a bag, videos or image folders"),
    "console": ("console", "choose and watch targets in a browser, on a bag or videos"),
    "review": ("review", "write a page about a recorded mission"),
    "doctor": ("doctor", "check this machine, and say what to do about each fault"),
    "download": ("download", "fetch every model, so that a robot starts offline"),
    "calibrate": ("calibrate", "estimate the homography from the thermal camera to the RGB one"),
    "eval": ("evaluate", "run and score the tracker on a bag, a video or a dataset"),
    "score": ("score", "score result folders against a benchmark's ground truth"),
    "bag": ("bag", "turn a sequence into a bag with ground truth"),
    "annotate": ("annotate", "write model-labelled descriptions for a dataset"),
    "train": ("train", "train or fine-tune a model"),
    "convert": ("convert", "write the authors' checkpoint as safetensors"),
    "compile": ("compile", "compile the step for this machine, once"),
    "export": ("export", "write the step as ONNX"),
    "gpu-report": ("gpu_report", "check and time every GPU backend, and write a report"),
    "bench": ("bench", "time the tracker"),
}


def main(arguments: list[str] | None = None) -> None:
    # argparse would take `-5,50,30,30` for an option.
    arguments = [re.sub(r"^(?=-[\d.]+,)", " ", word) for word in (sys.argv[1:] if arguments is None else arguments)]
    parser = argparse.ArgumentParser(prog="ragtrack", description=__doc__)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if arguments[:1] == [name]:
            module = import_module(f"ragtrack_core.cli.{module_name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ragtrack_core").setLevel(logging.INFO)
    try:
        with interruptible():
            args.run(args)
    except (RagtrackError, OSError) as error:
        sys.exit(f"ragtrack: {error}")
    except Interrupted as interruption:
        sys.exit(interruption.status)
