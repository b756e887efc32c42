"""ragtrack download"""

import argparse

from ragtrack_core import hub
from ragtrack_core.language.models import load_models


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", metavar="NAME", help="further hub models, such as a describer")


def run(args: argparse.Namespace) -> None:
    for model in (*hub.DEFAULTS, *map(hub.HubModel, args.models)):
        print(f"{model.name}: {model.folder()}")
    # Converting takes more time and memory than a robot's first request should.
    load_models("auto").load_all()
