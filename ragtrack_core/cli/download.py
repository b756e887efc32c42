"""ragtrack download"""

import argparse

from ragtrack_core import hub


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", metavar="NAME", help="further hub models, such as another describer")


def run(args: argparse.Namespace) -> None:
    for model in (*hub.DEFAULTS, *map(hub.HubModel, args.models)):
        print(f"{model.name}: {model.folder()}")
