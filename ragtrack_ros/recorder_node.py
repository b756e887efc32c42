"""The node that records a mission for `ragtrack review`: `python -m ragtrack_ros.recorder_node`."""

import shutil
import time
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from pathlib import Path

from ragtrack_ros.tools.build_interfaces import ensure_interfaces

if __name__ == "__main__":
    ensure_interfaces()  # Before the imports that need them.

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from ragtrack_core.errors import InputError
from ragtrack_core.io.bag_writer import BagWriter, bag_writer
from ragtrack_core.io.message_types import typestore
from ragtrack_core.live.threads import CHORE_NICENESS, yield_processor
from ragtrack_core.sensors.topics import TRANSPORTS, camera_info_topic
from ragtrack_ros import parameters
from ragtrack_ros.common import process
from ragtrack_ros.common.diagnostics import ERROR, Finding, Reporter
from ragtrack_ros.common.listening import any_best_effort, message_class

_OUTPUTS = ("preview", "targets", "status", "detections", "description", "bearing", "detections_3d", "fix")
_QUEUE = 100


def _new_bag(folder: Path) -> Path:
    name = time.strftime("mission_%Y-%m-%d_%H-%M-%S")
    return next(path for number in count() if not (path := folder / (name + f"_{number}" * bool(number))).exists())


class RecorderNode(Node):
    def __init__(self) -> None:
        yield_processor(CHORE_NICENESS)
        super().__init__("ragtrack_recorder")
        parameters.declare(self, parameters.RECORDER)
        settings = parameters.read(self, parameters.RECORDER)
        self._least_free, self._path = (
            settings.least_free * 2**20,
            _new_bag(Path(settings.folder).expanduser().absolute()),
        )
        self._wanted = [[self.resolve_topic_name(f"ragtrack/{name}")] for name in _OUTPUTS] + [["/diagnostics"]]
        """Each is a choice of topics, best first, of which one is recorded."""
        if settings.cameras:
            cameras = [self.resolve_topic_name(one) for one in (settings.rgb_topic, settings.thermal_topic) if one]
            self._wanted += [[one, *(f"{one}/{transport}" for transport in TRANSPORTS)] for one in cameras]
            self._wanted += [[one] for one in ("/tf", "/tf_static", *set(map(camera_info_topic, cameras)))]
        self._files, self._reporter, self._problem = ExitStack(), Reporter(self), ""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._bag: BagWriter | None = self._files.enter_context(bag_writer(self._path))
        except OSError as error:
            raise InputError(f"cannot record in {self._path.parent}: {error.strerror}") from error
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(0.2, self._match_publishers, clock=steady)
        self.create_timer(1.0, self._report, clock=steady)
        self.get_logger().info(f"recording to {self._path}")

    def destroy_node(self) -> None:
        self._end("")
        super().destroy_node()

    def _match_publishers(self) -> None:
        self._wanted = [choice for choice in self._wanted if not any(map(self._subscribe, choice))]

    def _subscribe(self, topic: str) -> bool:
        publishers = self.get_publishers_info_by_topic(topic)
        if not publishers or (kind := publishers[0].topic_type) not in typestore().types:
            return False
        latched = all(one.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for one in publishers)
        qos = QoSProfile(
            depth=_QUEUE,
            reliability=ReliabilityPolicy.BEST_EFFORT if any_best_effort(publishers) else ReliabilityPolicy.RELIABLE,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        if message_type := message_class(kind):
            self.create_subscription(message_type, topic, partial(self._record, topic, kind), qos, raw=True)
        return bool(message_type)

    def _record(self, topic: str, kind: str, data: bytes) -> None:
        try:
            if self._bag:
                self._bag.write_serialised(topic, kind, data, time.time_ns())
        except OSError as error:
            self._end(f"recording has stopped: {error}")

    def _report(self) -> None:
        if self._bag and (free := shutil.disk_usage(self._path).free) < self._least_free:
            self._end(f"recording has stopped, with {free >> 20} MB left on the disk")
        self._reporter.publish([Finding("recording", self._problem or None, {"bag": self._path}, ERROR)], log=True)

    def _end(self, problem: str) -> None:
        self._bag, self._problem = None, problem
        with suppress(OSError):  # What was written can still be read.
            self._files.close()


def main() -> None:
    process.run(RecorderNode)


if __name__ == "__main__":
    main()
