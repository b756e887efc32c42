"""ragtrack doctor"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import chain

from ragtrack_core.checkup import install
from ragtrack_core.checkup.verdict import Check

_ROS_SECONDS = 120


def configure(parser: argparse.ArgumentParser) -> None:
    for camera in ("rgb", "thermal"):
        parser.add_argument(f"--{camera}-topic", default=f"{camera}/image_raw", help="as for the tracker; or none")
    parser.add_argument("--no-ros", action="store_true", help="leave out DDS and the cameras")


def _ros(args: argparse.Namespace) -> Iterator[Check]:
    if find_spec("rclpy") is None:
        yield Check("ROS 2", "not found, so DDS and the cameras are not checked; on a robot, source its setup.bash")
        return
    command = [sys.executable, "-m", "ragtrack_ros.tools.doctor", args.rgb_topic, args.thermal_topic]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=_ROS_SECONDS)
    except subprocess.TimeoutExpired:
        yield Check("ROS 2", "a node hangs when it starts", "Check the DDS profile and the network interfaces.")
        return
    yield from (Check(*json.loads(line)) for line in done.stdout.splitlines() if line.startswith('["'))
    if done.returncode:
        advice = (
            "Source the workspace's install/setup.bash. With Humble's or Jazzy's own packages, pip install \"numpy<2\"."
        )
        yield Check("ROS 2", f"a node cannot start: {done.stderr.strip().rpartition(chr(10))[2]}", advice)


def run(args: argparse.Namespace) -> None:
    faults = 0
    for check in chain(install.checks(), () if args.no_ros else _ros(args)):
        print(check, flush=True)
        faults += bool(check.advice)
    if faults:
        sys.exit(f"{faults} fault(s)")
