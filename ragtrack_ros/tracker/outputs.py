"""The tracker's topics."""

import time
from typing import Any

from ragtrack.msg import TrackStatus
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String
from vision_msgs.msg import Detection2D, Detection2DArray

from ragtrack_core.live.session import Update
from ragtrack_core.result import Result, State
from ragtrack_core.sensors.drawing import annotated
from ragtrack_ros.common.messages import LATCHED, detection_message, image_message


class Outputs:
    def __init__(self, node: Any) -> None:
        self._detection = node.create_publisher(Detection2D, "ragtrack/detection", 10)
        self._detections = node.create_publisher(Detection2DArray, "ragtrack/detections", 10)
        self._status = node.create_publisher(TrackStatus, "ragtrack/status", 10)
        self._description = node.create_publisher(String, "ragtrack/description", LATCHED)
        self._debug_image = node.create_publisher(Image, "ragtrack/debug_image", 1)
        self._text = ""

    def publish(self, update: Update) -> None:
        header, first = update.pair.header, next(iter(update.results), Result())
        seen = [detection_message(result, header) for result in update.results if result.seen]
        if first.seen:
            self._detection.publish(seen[0])
        self._detections.publish(Detection2DArray(header=header, detections=seen))
        cameras = list(update.frame.views if first.state is State.IDLE else first.cameras)
        status = TrackStatus(
            header=header, id=first.id, state=str(first.state), score=float(first.score), cameras=cameras
        )
        status.rgb, status.thermal = update.camera_status["rgb"], update.camera_status["thermal"]
        if status.thermal == "ok" and "thermal" not in cameras:
            status.thermal = "out_of_view"
        status.latency_ms, status.step_ms = 1000 * (time.monotonic() - update.pair.arrival), 1000 * update.step_seconds
        self._status.publish(status)
        if self._debug_image.get_subscription_count():
            self._debug_image.publish(image_message(annotated(update.frame, update.results), header))

    def publish_no_frames(self, results: list[Result], stamp: Any) -> None:
        """With no image, nothing is seen, whatever the last frame showed."""
        first = next(iter(results), Result())
        state = State.LOST if results else State.IDLE
        header = Header(stamp=stamp)
        self._status.publish(
            TrackStatus(header=header, id=first.id, state=str(state), rgb="missing", thermal="missing")
        )

    def publish_description(self, results: list[Result]) -> None:
        text = results[0].text if results else ""
        if text != self._text:
            self._text = text
            self._description.publish(String(data=text))
