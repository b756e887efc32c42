"""The ROS half of `ragtrack eval --realtime`: plays each job to the real nodes, and returns what the robot got."""

import sys
import time
from contextlib import ExitStack
from multiprocessing.connection import Connection

import numpy as np

from ragtrack_ros.tools.build_interfaces import ensure_interfaces

if __name__ == "__main__":
    ensure_interfaces()  # Before the imports that need them.

from std_msgs.msg import String
from vision_msgs.msg import Detection2DArray

from ragtrack_core.errors import RagtrackError
from ragtrack_core.evaluation.realtime import Setup
from ragtrack_core.evaluation.recordings import Timeline, published_run
from ragtrack_core.evaluation.replay import Job
from ragtrack_core.evaluation.run import Run
from ragtrack_core.io.bag_detections import Detection, detections_of
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_ros.common import process
from ragtrack_ros.common.messages import LATCHED
from ragtrack_ros.tools.children import child_node, isolate
from ragtrack_ros.tools.client import Client


class Replay(Client):
    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self._setup = setup
        self._detections: list[Detection] = []
        self._texts: list[tuple[int, str]] = []
        self._frame = -1
        self.create_subscription(Detection2DArray, "ragtrack/detections", self._on_detections, 100)
        self.create_subscription(String, "ragtrack/description", self._on_description, LATCHED)

    def run(self, job: Job) -> Run:
        ((box, text),) = job.targets
        assert box is not None
        self.restart_tracker()
        self._frame, self._texts = -1, []
        timeline = self._play_bag(job, job.footage) if isinstance(job.footage, BagFootage) else self._play_samples(job)
        self.drain(0.3)
        run = published_run(job.name, self._detections, timeline, job.start, box, as_known=True)
        run.texts = [(frame, text) for frame, text in self._texts if text]
        return run

    def _start(self, job: Job, stamp: int) -> None:
        self.set_target(*job.targets[0], stamp)
        self._detections.clear()

    def _play_samples(self, job: Job) -> Timeline:
        stamps, sent = [0] * job.start, [0] * job.start
        for stamp, moment in self.play_samples(job.footage, job.start, self._setup.rate):
            self._frame = len(stamps)
            stamps.append(stamp)
            sent.append(round(moment * 1e9))
            if self._frame == job.start:
                self._start(job, stamp)
        return Timeline(np.array(stamps), np.array(sent))

    def _play_bag(self, job: Job, footage: BagFootage) -> Timeline:
        stamps, arrivals = (timeline := Timeline.of(footage)).stamps, timeline.arrivals
        sent, started = np.zeros(len(stamps), np.int64), False
        for message, moment in self.play_bag(footage, self._setup.rate):
            while self._frame + 1 < len(arrivals) and arrivals[self._frame + 1] <= message.time + 1000:
                self._frame += 1
                sent[self._frame] = round(moment * 1e9)
            # The bag pauses for the request once the first frame has both its images.
            paired = message.topic == footage.topics.get("thermal", message.topic) or self._frame > job.start
            if not started and self._frame >= job.start and paired:
                self._start(job, int(stamps[job.start]) if self._frame > job.start else 0)
                started = True
        return Timeline(stamps, sent)

    def _on_detections(self, message: Detection2DArray) -> None:
        self._detections.append(detections_of(message, time.monotonic_ns())[0])

    def _on_description(self, text: String) -> None:
        self._texts.append((self._frame, text.data))


def main() -> None:
    parent = Connection(int(sys.argv[1]))
    setup: Setup = parent.recv()
    if setup.nodes:
        isolate()

    def serve(replay: Replay) -> None:
        with ExitStack() as nodes:
            for module, parameters in setup.nodes.items():
                nodes.enter_context(child_node(module, parameters, log_level="warn"))
            while True:
                job = parent.recv()
                try:
                    replay.wait_for_nodes(setup.describing)
                    parent.send(replay.run(job))
                except RagtrackError as error:
                    parent.send(error)

    process.run(lambda: Replay(setup), serve)


if __name__ == "__main__":
    main()
