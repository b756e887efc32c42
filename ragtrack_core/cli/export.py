"""ragtrack export"""

import argparse
from contextlib import ExitStack
from pathlib import Path

import torch

from ragtrack_core.errors import InputError
from ragtrack_core.files import check_outputs, replacing
from ragtrack_core.model.weights import load_network, locate, save_network
from ragtrack_core.runtime import onnx_step
from ragtrack_core.runtime.devices import PRECISIONS
from ragtrack_core.runtime.fold import fold


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", type=Path, help="the .onnx file; a .safetensors file is written beside it")
    parser.add_argument("--model", default="small", help="small (default), base or a weights file")
    parser.add_argument("--precision", default="float32", choices=("float32", "float16"))
    parser.add_argument("--force", action="store_true", help="replace files that exist")


def run(args: argparse.Namespace) -> None:
    if args.output.suffix != ".onnx":
        raise InputError(f"{args.output} must end in .onnx")
    weights = args.output.with_suffix(".safetensors")
    is_source = weights.resolve() == locate(args.model).resolve()
    check_outputs([args.output] if is_source else [args.output, weights], [locate(args.model)], args.force)
    network = load_network(args.model)
    with ExitStack() as drafts:  # The weights take their place only once the export has succeeded.
        if not is_source:
            save_network(network, drafts.enter_context(replacing(weights)))
        onnx_step.export(fold(network, torch.device("cpu"), PRECISIONS[args.precision]), args.output)
    print(f"wrote {args.output}; keep {weights.name} beside it")
