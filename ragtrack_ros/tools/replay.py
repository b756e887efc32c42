"""Plays a bag to the real nodes in real time, and scores what the robot would have known at each moment."""

import argparse
import sys
import time
from contextlib import ExitStack

from ragtrack_ros.tools.build_interfaces import ensure_interfaces

if __name__ == "__main__":
    ensure_interfaces()  # Before the imports that need them.

import numpy as np
from rclpy.utilities import remove_ros_args
from std_msgs.msg import String
from vision_msgs.msg import Detection2DArray

from ragtrack_core.cli import evaluate
from ragtrack_core.cli.bag_case import BagCase
from ragtrack_core.evaluation.recordings import Timeline, published_run
from ragtrack_core.io.bag_detections import Detection, detection_of
from ragtrack_ros.common import process
from ragtrack_ros.common.messages import LATCHED
from ragtrack_ros.tools.children import child_node, isolate
from ragtrack_ros.tools.client import Client


def _start_nodes(nodes: ExitStack, args: argparse.Namespace, case: BagCase) -> None:
    settings = {name: getattr(args, name) for name in ("model", "device", "precision", "policy", "grounder")}
    settings |= {f"{camera}_topic": "none" for camera in ("rgb", "thermal") if camera not in case.footage.cameras}
    settings |= {"calibration": args.calibration or "", "expect_describer": bool(args.describer)}
    if args.thermal_offset is not None:
        settings |= {"thermal_offset": args.thermal_offset, "estimate_offset": False}
    nodes.enter_context(child_node("tracker_node", settings))
    if args.describer:
        describer = {"model": args.describer, "server": args.server, "prompt": args.prompt}
        nodes.enter_context(child_node("describer_node", describer))


def _play(client: Client, args: argparse.Namespace, case: BagCase) -> None:
    detections: list[Detection] = []
    texts: list[tuple[int, str]] = []
    sent = np.zeros(len(case.timeline.stamps), np.int64)
    frame = -1

    def on_detections(message: Detection2DArray) -> None:
        detections.append(detection_of(message, time.monotonic_ns()))

    client.create_subscription(Detection2DArray, "ragtrack/detections", on_detections, 100)
    client.create_subscription(String, "ragtrack/description", lambda text: texts.append((frame, text.data)), LATCHED)
    client.wait_for_nodes(describer=bool(args.describer))
    # The message after which the first frame has both its images, and the bag pauses for the request.
    arrivals, paused_for_start = case.timeline.arrivals, False
    partner_window = 0 if len(case.footage.cameras) == 1 else 1
    for message, moment in client.play(args.rate):
        while frame + 1 < len(arrivals) and arrivals[frame + 1] <= message.time + 1000:
            frame += 1
            sent[frame] = round(moment * 1e9)
        is_thermal = message.topic == case.footage.topics.get("thermal")
        if not paused_for_start and frame >= case.start and (is_thermal or frame >= case.start + partner_window):
            client.set_target(case.box, args.text, int(case.timeline.stamps[case.start]) if frame > case.start else 0)
            paused_for_start = True
            detections.clear()
    client.drain()
    run = published_run(
        case.name, detections, Timeline(case.timeline.stamps, sent), case.start, case.box, as_known=True
    )
    run.texts = [(frame, text) for frame, text in texts if text]
    case.finish(args, {args.name: run})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    evaluate.configure(parser)
    parser.add_argument("--attach", action="store_true", help="use nodes that are running, instead of starting them")
    args = parser.parse_args(remove_ros_args(sys.argv)[1:])
    if not args.attach:
        isolate()
    cases = []

    def create() -> Client:
        cases.append(BagCase.open(args))
        return Client(cases[0].footage)

    def play(client: Client) -> None:
        with ExitStack() as nodes:
            if not args.attach:
                _start_nodes(nodes, args, cases[0])
            _play(client, args, cases[0])

    process.run(create, play)


if __name__ == "__main__":
    main()
