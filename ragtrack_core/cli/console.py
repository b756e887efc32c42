"""ragtrack console"""

import argparse
import sys
from contextlib import closing

from ragtrack_core.cli import options
from ragtrack_core.console.access import HOST, PORT, TOKEN_VARIABLE
from ragtrack_core.console.playback import Playback
from ragtrack_core.console.server import Console
from ragtrack_core.live import threads
from ragtrack_core.tracking.tracker import Tracker


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_footage(parser)
    parser.add_argument(
        "--host", default=HOST, help=f"any but loopback needs a token, from {TOKEN_VARIABLE} or made up"
    )
    parser.add_argument("--port", type=options.number(int, 0, 65535), default=PORT, help=f"default: {PORT}")
    options.add_engine(parser)
    parser.add_argument("--calibration", help="a file from `ragtrack calibrate`, or `aligned`")


def run(args: argparse.Namespace) -> None:
    footage = options.open_footage(args)
    sys.setswitchinterval(threads.SWITCH_SECONDS)
    choices = args.model, args.device, args.precision
    tracker = Tracker.load(*choices, calibration=args.calibration, threads=threads.network_threads())
    with closing(Playback(tracker)) as playback, closing(Console(playback, args.host, args.port)) as console:
        print(f"Open {console.url} in a browser. Ctrl-C ends this.", flush=True)
        playback.play(footage)
