"""ragtrack compile"""

import argparse

from ragtrack_core.cli import options
from ragtrack_core.model.weights import locate
from ragtrack_core.runtime import compiled
from ragtrack_core.runtime.loading import load_folded

configure = options.add_engine


def run(args: argparse.Namespace) -> None:
    network = load_folded(args.model, args.device, args.precision)
    path = compiled.cache_path(locate(args.model), network)
    print("Compiling; this takes a few minutes and a C++ compiler.", flush=True)
    compiled.build(network, path)
    print(f"wrote {path}, which the tracker uses from now on")
