"""The node that turns boxes into bearings and positions: `python -m ragtrack_ros.locator_node`."""

import time
from collections import Counter, deque
from functools import partial
from typing import Any, NamedTuple

from ragtrack_ros.tools.build_interfaces import ensure_interfaces

if __name__ == "__main__":
    ensure_interfaces()  # Before the imports that need them.

from ragtrack.msg import TrackStatus
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, NavSatFix
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from ragtrack_core.errors import InputError
from ragtrack_core.geometry.locator import Locator
from ragtrack_core.geometry.ranging import Ranging
from ragtrack_core.geometry.sight import Sight
from ragtrack_core.io.message_types import box_of
from ragtrack_core.sensors.lens import Lens
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_core.sensors.stream import CameraStream
from ragtrack_core.sensors.topics import camera_info_topic, is_rectified
from ragtrack_ros import parameters
from ragtrack_ros.common import process
from ragtrack_ros.common.camera import Camera
from ragtrack_ros.common.diagnostics import Finding, Recent, Reporter
from ragtrack_ros.common.listening import InfoListener, listen_to_tf
from ragtrack_ros.locator.first_target import FirstTarget
from ragtrack_ros.locator.outputs import Outputs


class _Waiting(NamedTuple):
    deadline: float
    header: Header
    sights: list[tuple[Any, Sight]]
    first: str | None


class LocatorNode(Node):
    def __init__(self) -> None:
        super().__init__("ragtrack_locator")
        parameters.declare(self, parameters.LOCATOR)
        settings = self._settings = parameters.read(self, parameters.LOCATOR)
        ranging = Ranging(*(getattr(settings, name) for name in Ranging._fields))
        self._locator = Locator(
            settings.fixed_frame, ranging, bool(settings.depth_topic), settings.enu_frame, settings.acceleration
        )
        self._outputs, self._reporter, self._first = Outputs(self, settings.goal_topic), Reporter(self), FirstTarget()
        self._problems = {name: Recent() for name in ("bearing", "position", "fix")}
        self._counts: Counter[str] = Counter()
        self._waiting: deque[_Waiting] = deque(maxlen=200)
        self._cameras: dict[str, tuple[str, CameraStream]] = {}
        topics = {name: getattr(settings, f"{name}_topic") for name in ("rgb", "thermal")}
        resolved = {name: self.resolve_topic_name(topic) for name, topic in topics.items() if topic not in ("", "none")}
        self._infos = [
            InfoListener(
                self, camera_info_topic(topic), partial(self._on_info, name, CameraStream(False, is_rectified(topic)))
            )
            for name, topic in resolved.items()
        ]
        self._depth: Camera | None = None
        self._is_listening = False
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._overdue = self.create_timer(0.02, self._locate_due, clock=steady)
        self.create_timer(0.2, self._match_publishers, clock=steady)
        self.create_timer(1.0, self._report, clock=steady)

    def _on_info(self, camera: str, stream: CameraStream, info: CameraInfo) -> None:
        stream.calibrate(info)
        self._cameras[camera] = info.header.frame_id.lstrip("/"), stream
        if stream.is_calibrated and not self._is_listening:
            self._listen()

    def _listen(self) -> None:
        self._is_listening, settings = True, self._settings
        self.create_subscription(Detection2DArray, "ragtrack/detections", self._on_detections, 10)
        self.create_subscription(TrackStatus, "ragtrack/status", self._first.on_status, 10)
        if self._locator.has_source:
            listen_to_tf(self, self._locator.transforms, self._locate_due)
        if settings.depth_topic:
            self._depth = Camera(self, settings.depth_topic, CameraStream(True, False), "auto", 5, self._on_depth)
        if settings.enu_frame:
            self.create_subscription(NavSatFix, settings.fix_topic, self._locator.add_fix, qos_profile_sensor_data)

    def _match_publishers(self) -> None:
        for info in self._infos:
            info.match_publishers()
        if self._depth:
            self._depth.match_publishers()

    def _on_depth(self, image: Any) -> None:
        self._locator.add_depth(image)
        self._locate_due()

    def _lens(self, header: Header) -> Lens:
        """Boxes are in thermal pixels until there has been an RGB image, and their frame_id says so."""
        frame = header.frame_id.lstrip("/")
        for _, (own, stream) in sorted(self._cameras.items()):
            if (own == frame or not (own and frame)) and (lens := stream.lens_at(nanoseconds(header.stamp))):
                return lens
        known = ", ".join(repr(own) for own, stream in self._cameras.values() if stream.is_calibrated)
        raise InputError(f"detections are in the frame {frame!r}, but there is CameraInfo only for {known or 'none'}")

    def _on_detections(self, message: Detection2DArray) -> None:
        first, sights = self._first.among([one.id for one in message.detections]), []
        for detection in message.detections:
            try:
                sights.append((detection, sight := Sight(box_of(detection.bbox), self._lens(message.header))))
            except InputError as error:
                self._problems["bearing"].note(error)
                continue
            if detection.id == first:
                self._outputs.publish_bearing(message.header, sight.ray)
                self._counts["bearings"] += 1
        if self._locator.has_source:
            self._waiting.append(_Waiting(time.monotonic() + self._settings.max_wait, message.header, sights, first))
            self._locate_due()

    def _locate_due(self) -> None:
        while self._waiting:
            deadline, header, sights, first = self._waiting[0]
            stamp = nanoseconds(header.stamp)
            if sights and time.monotonic() < deadline and not self._locator.is_ready(stamp, header.frame_id):
                if self._overdue.is_canceled():
                    self._overdue.reset()
                return
            self._waiting.popleft()
            self._locate(header, sights, first)
        self._overdue.cancel()

    def _locate(self, header: Header, sights: list[tuple[Any, Sight]], first: str | None) -> None:
        stamp, targets = nanoseconds(header.stamp), []
        fixed = Header(stamp=header.stamp, frame_id=self._settings.fixed_frame)
        for detection, sight in sights:
            stage = "position"
            try:
                located = self._locator.locate(detection.id, sight, stamp, header.frame_id)
                targets.append((located, detection.results))
                self._counts[f"from_{located.source}"] += 1
                if detection.id == first:
                    self._outputs.publish_first(fixed, located)
                    if self._settings.enu_frame:
                        stage = "fix"
                        self._outputs.publish_fix(fixed, located, *self._locator.place(located, stamp))
            except InputError as error:
                self._problems[stage].note(f"no {stage}: {error}")
        self._outputs.publish_all(fixed, targets)

    def _report(self) -> None:
        refused = next((info.problem for info in self._infos if info.problem), None)
        state = (
            "active"
            if self._is_listening
            else f"idle until {' or '.join(i.topic for i in self._infos)} has a focal length"
        )
        findings = [Finding("bearing", refused or self._problems["bearing"].problem, {"state": state, **self._counts})]
        if self._locator.has_source:
            problem = self._problems["position"].problem or (self._depth.problem() if self._depth else None)
            findings.append(Finding("position", problem if self._is_listening else state))
        if self._settings.enu_frame:
            findings.append(Finding("fix", self._problems["fix"].problem))
        self._reporter.publish(findings, log=True)


def main() -> None:
    process.run(LocatorNode)


if __name__ == "__main__":
    main()
