"""ragtrack compile"""

import argparse

from ragtrack_core.cli import options
from ragtrack_core.errors import InputError
from ragtrack_core.runtime import compiled
from ragtrack_core.runtime.loading import ladder

configure = options.add_engine


def run(args: argparse.Namespace) -> None:
    order = ladder(args.model, args.device, args.precision)[0].order
    if order.path.suffix == ".onnx":
        raise InputError("an ONNX file is not compiled; TensorRT builds its engine when the file is first loaded")
    if order.precision == "int8":
        print("There is nothing to compile: on a CPU this model runs in int8, unless --precision says otherwise.")
        return
    if lacking := compiled.obstacles(order.device.type == "cuda"):
        raise InputError(f"compiling needs {' and '.join(lacking)}. The tracker runs without it")
    print("Compiling; this takes a few minutes.", flush=True)
    print(f"wrote {order.compile()}, which the tracker uses from now on")
