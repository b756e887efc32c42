"""ragtrack convert"""

import argparse
from pathlib import Path

from ragtrack_core.files import check_outputs
from ragtrack_core.model.weights import load_network, named_file, save_network


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("output", nargs="?", type=Path, help="by default, where the model name `base` finds it")
    parser.add_argument("--force", action="store_true", help="replace the output if it exists")


def run(args: argparse.Namespace) -> None:
    output = args.output or named_file("base")
    check_outputs([output], [args.checkpoint], args.force)
    network = load_network(args.checkpoint)
    save_network(network, output)
    print(f"wrote {output}; ATF's adapters are {'applied' if network.config.adapter_width else 'bypassed'}")
