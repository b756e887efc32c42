"""Through the real nodes at 30 Hz: from publishing both images to receiving their detection, and the times to start."""

import argparse
import time
from contextlib import ExitStack
from itertools import product

import numpy as np
import psutil
from looped import LoopedScene
from ragtrack.action import FindTarget
from ragtrack.msg import Targets, TrackStatus
from ragtrack.srv import SetTarget
from rclpy.action import ActionClient
from viewers import viewers
from vision_msgs.msg import Detection2D

from ragtrack_core.console.access import PORT
from ragtrack_core.io.scene import REQUEST
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_ros.common import process
from ragtrack_ros.common.messages import box_message
from ragtrack_ros.tools.children import child_node, isolate
from ragtrack_ros.tools.client import Client

REQUEST_FRAME, SETTLED_FRAME = 5, 45


class Bench(Client):
    def __init__(self):
        super().__init__()
        self.received, self.ages, self.inside = {}, [], []
        self.create_subscription(TrackStatus, "ragtrack/status", lambda one: self.inside.append(one.latency_ms), 100)
        self.requests = self.create_client(SetTarget, "set_target")
        self.finder = ActionClient(self, FindTarget, "find_target")
        self.create_subscription(Detection2D, "ragtrack/detection", self._on_detection, 100)
        self.create_subscription(Targets, "ragtrack/targets", lambda message: self.ages.append(message.targets), 100)

    def _on_detection(self, message):
        self.received[nanoseconds(message.header.stamp)] = time.monotonic()

    def play(self, footage, requests, awaited=""):
        """Each frame's stamp and time of sending, and when the first request was answered. The cameras never pause."""
        self.restart_tracker()
        self.received.clear()
        sent, replied = [], []
        for frame in self.play_samples(footage, 0, 1):
            sent.append(frame)
            for request in requests if len(sent) == REQUEST_FRAME + 1 else ():
                self.requests.call_async(request).add_done_callback(lambda _: replied.append(time.monotonic()))
            if awaited and len(sent) == REQUEST_FRAME + 5:
                self.finder.send_goal_async(FindTarget.Goal(text=awaited, add=True))
            if len(sent) == SETTLED_FRAME:
                self.ages.clear()
                self.inside.clear()
        self.drain(0.2)
        return sent, replied[0]

    def summary(self, sent):
        times = [self.received[stamp] - moment for stamp, moment in sent[SETTLED_FRAME:] if stamp in self.received]
        if not times:
            return "no frame was answered"
        outside, inside = (np.percentile(values, (50, 99)).round(1) for values in (1000 * np.array(times), self.inside))
        first = [stamp in self.received for stamp, _ in sent].index(True) - REQUEST_FRAME
        tracking, age = np.mean([(one.state == "tracking", one.answer_age) for row in self.ages for one in row], 0)
        return (
            f"{len(times)} of {len(sent) - SETTLED_FRAME} frames answered, median and p99 {outside} ms, in the node "
            f"{inside}; {tracking:.0%} tracking on answers {1000 * age:.0f} ms old; first after {first} frame(s)"
        )


def measure(bench, args):
    with ExitStack() as nodes:
        tracker = psutil.Process(nodes.enter_context(child_node("tracker_node", {}, log_level="error")).pid)
        if args.describer:
            nodes.enter_context(child_node("describer_node", {}, log_level="error"))
        if args.viewers != [0]:
            nodes.enter_context(child_node("console_node", {}, log_level="error"))
        bench.wait_for_nodes(args.describer)
        for size in args.sizes:
            footage = LoopedScene(tuple(map(int, size.split("x"))), args.frames)
            box = box_message(footage.box(REQUEST_FRAME))
            for count, watching in product(args.targets, args.viewers):
                with viewers(PORT, watching):
                    bench.drain(4 * (args.viewers != [0]))
                    requests = [SetTarget.Request(box=box, text="the ball", add=True)] * count
                    sent, _ = bench.play(footage, requests, args.wait_for)
                megabytes = tracker.memory_info().rss >> 20
                print(f"{size}, {count} target(s), {watching} viewer(s): {bench.summary(sent)}; {megabytes} MB")
        for _ in range(args.searches):
            sent, replied = bench.play(LoopedScene((640, 512), args.frames), [SetTarget.Request(text=REQUEST)])
            wait, search = min(bench.received.values()) - replied, replied - sent[REQUEST_FRAME][1]
            print(f"first detection {wait:.2f} s after a search of {search:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--describer", action="store_true")
    parser.add_argument("--frames", type=int, default=945)
    parser.add_argument("--sizes", nargs="*", default=["640x512", "160x120", "1920x1080"])
    parser.add_argument("--targets", nargs="+", type=int, default=[1])
    parser.add_argument("--viewers", nargs="+", type=int, default=[0], help="of the console")
    parser.add_argument("--wait-for", default="", metavar="TEXT", help="keep find_target searching for this meanwhile")
    parser.add_argument("--searches", type=int, default=0, help="starts from text; the first also loads the grounder")
    args = parser.parse_args()
    isolate()
    process.run(Bench, lambda bench: measure(bench, args))


if __name__ == "__main__":
    main()
