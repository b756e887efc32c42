"""ragtrack gpu-report"""

import argparse
import os
import sys
from pathlib import Path

import torch

from ragtrack_core.checkup import gpu_report, install
from ragtrack_core.cli import options, outputs
from ragtrack_core.errors import InputError
from ragtrack_core.files import check_outputs, write_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, help="by default a new file under results/")
    parser.add_argument("--model", default="small")
    parser.add_argument("--device", default="cuda", help="cuda (default) or cuda:N; cpu runs the same trials there")
    parser.add_argument("--repeats", type=options.number(int, 1), default=400, help="of each timing; default: 400")
    parser.add_argument("--minutes", type=options.number(float, 1), default=gpu_report.SECONDS / 60, help="the limit")
    outputs.add_force(parser)


def run(args: argparse.Namespace) -> None:
    if args.device != "cpu" and not torch.cuda.is_available():
        found = next(install.gpu())
        raise InputError(
            f"there is no GPU that torch can use, so nothing was measured ({found.found}). {found.advice}".strip()
        )
    path = args.output or outputs.new_folder("gpu") / "report.md"
    check_outputs([path], options.setting_files(args), args.force)
    os.environ["HF_HUB_OFFLINE"] = "1"  # For the trials' processes: a missing model is a fault, and not a download.
    report = f"# ragtrack on {args.device}\n"
    for section in gpu_report.sections(args.model, args.device, args.repeats, 60 * args.minutes):
        section = section.replace(f"{Path.home()}/", "~/")
        print(section, end="\n\n", flush=True)
        write_text(path, report := f"{report}\n{section}\n")
    print(f"wrote {path}")
    if "FAULT" in report:
        sys.exit("the report has faults")
