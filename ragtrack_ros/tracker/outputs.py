"""The tracker's topics."""

import time
from typing import Any

from ragtrack.msg import Preview, Target, Targets, TrackStatus
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header, String
from vision_msgs.msg import Detection2D, Detection2DArray

from ragtrack_core.live import preview as previews
from ragtrack_core.live.updates import Update
from ragtrack_core.result import Result, State
from ragtrack_core.sensors.drawing import annotated, jpeg
from ragtrack_ros.common.messages import (
    LATCHED,
    PREVIEW,
    box_message,
    byte_array,
    detection_message,
    header_message,
    image_message,
)

DEBUG_IMAGE = "ragtrack/debug_image"


def _target_message(result: Result) -> Target:
    message = Target(id=result.id, state=str(result.state), text=result.text, edge=result.edge)
    message.score, message.answer_age, message.box = float(result.score), result.answer_age, box_message(result.box)
    message.velocity_x, message.velocity_y = map(float, result.velocity)
    return message


def _status_message(results: list[Result], header: Header, **fields: Any) -> TrackStatus:
    first = next(iter(results), Result())
    return TrackStatus(header=header, id=first.id, state=str(first.state), score=float(first.score), **fields)


class Outputs:
    def __init__(self, node: Any) -> None:
        self._detection = node.create_publisher(Detection2D, "ragtrack/detection", 10)
        self._detections = node.create_publisher(Detection2DArray, "ragtrack/detections", 10)
        self._targets = node.create_publisher(Targets, "ragtrack/targets", 10)
        self._status = node.create_publisher(TrackStatus, "ragtrack/status", 10)
        self._description = node.create_publisher(String, "ragtrack/description", LATCHED)
        self._debug_image = node.create_publisher(Image, DEBUG_IMAGE, 1)
        self._debug_jpeg = node.create_publisher(CompressedImage, f"{DEBUG_IMAGE}/compressed", 1)
        self._preview, self._pace = node.create_publisher(Preview, PREVIEW, 1), previews.Pace()
        self._text = ""
        self.last_shown: tuple[int, tuple[int, int]] | None = None
        """The stamp and the frame's size of the last debug image."""

    def publish(self, update: Update) -> None:
        header, first = header_message(update.pair.stamp, update.pair.frame_id), next(iter(update.results), Result())
        seen = [detection_message(result, header) for result in update.results if result.seen]
        if first.seen:
            self._detection.publish(seen[0])
        self._detections.publish(Detection2DArray(header=header, detections=seen))
        cameras = list(update.frame.views if first.state is State.IDLE else first.cameras)
        status = _status_message(update.results, header, cameras=cameras, **update.camera_status)
        if status.thermal == "ok" and first.id and "thermal" not in update.frame.seeing(first.box):
            status.thermal = "out_of_view"
        status.latency_ms, status.step_ms = 1000 * (time.monotonic() - update.pair.arrival), 1000 * update.step_seconds
        self._status.publish(status)
        self._publish_targets(update.results, header)

    def publish_silence(self, results: list[Result], stamp: Any) -> None:
        header = Header(stamp=stamp)
        if results:
            self._detections.publish(Detection2DArray(header=header))
        self._status.publish(_status_message(results, header, rgb="missing", thermal="missing"))
        self._publish_targets(results, header)

    def publish_description(self, results: list[Result]) -> None:
        text = results[0].text if results else ""
        if text != self._text:
            self._text = text
            self._description.publish(String(data=text))

    def wants_debug_image(self) -> bool:
        return bool(self._debug_image.get_subscription_count() or self._debug_jpeg.get_subscription_count())

    def publish_debug_image(self, update: Update) -> None:
        header = header_message(update.pair.stamp, update.pair.frame_id)
        picture = annotated(update.frame, update.results)
        self.last_shown = update.pair.stamp, update.frame.size
        if self._debug_image.get_subscription_count():
            self._debug_image.publish(image_message(picture, header))
        if self._debug_jpeg.get_subscription_count():
            data = byte_array(jpeg(picture))
            self._debug_jpeg.publish(CompressedImage(header=header, format="rgb8; jpeg compressed bgr8", data=data))

    def wants_preview(self) -> bool:
        return self._pace.is_due() and bool(self._preview.get_subscription_count())

    def publish_preview(self, update: Update) -> None:
        preview, header = previews.Preview.of(update), header_message(update.pair.stamp, update.pair.frame_id)
        fields: dict[str, Any] = {camera: byte_array(picture) for camera, picture in preview.pictures.items()}
        fields |= {f"{camera}_status": status for camera, status in preview.camera_status.items()}
        fields |= {"width": preview.size[0], "height": preview.size[1]}
        self._preview.publish(Preview(header=header, targets=list(map(_target_message, preview.results)), **fields))

    def _publish_targets(self, results: list[Result], header: Header) -> None:
        if self._targets.get_subscription_count():
            self._targets.publish(Targets(header=header, targets=list(map(_target_message, results))))
