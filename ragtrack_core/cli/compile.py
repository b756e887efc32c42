"""ragtrack compile"""

import argparse

from ragtrack_core.cli import options
from ragtrack_core.model.weights import locate
from ragtrack_core.runtime import compiled
from ragtrack_core.runtime.cache import engine_path
from ragtrack_core.runtime.loading import load_folded

configure = options.add_engine


def run(args: argparse.Namespace) -> None:
    network, in_int8 = load_folded(args.model, args.device, args.precision)
    if in_int8:
        print("There is nothing to compile: on a CPU this model runs in int8, unless --precision says otherwise.")
        return
    path = engine_path(locate(args.model), network).with_suffix(compiled.SUFFIX)
    print("Compiling; this takes a few minutes and a C++ compiler.", flush=True)
    compiled.build(network, path)
    print(f"wrote {path}, which the tracker uses from now on")
