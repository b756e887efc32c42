"""Core values as ROS messages, and what both ends of a topic must agree on."""

import array
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import BoundingBox2D, Detection2D, ObjectHypothesisWithPose

from ragtrack_core.result import Box, Result

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
PREVIEW = "ragtrack/preview"
OFFERS, DESCRIPTIONS = "ragtrack/describer/offer", "ragtrack/describer/answer"


def byte_array(data: Any) -> array.array:
    """The one form of `uint8[]` that rclpy takes without checking every element."""
    values = array.array("B")
    values.frombytes(memoryview(data).cast("B"))
    return values


def header_message(stamp: int, frame_id: str) -> Header:
    header = Header(frame_id=frame_id)
    header.stamp.sec, header.stamp.nanosec = divmod(stamp, 10**9)
    return header


def image_message(picture: np.ndarray, header: Any) -> Image:
    height, width, _ = picture.shape
    data = byte_array(np.ascontiguousarray(picture))
    return Image(header=header, height=height, width=width, encoding="rgb8", step=3 * width, data=data)


def box_message(box: Box) -> BoundingBox2D:
    message = BoundingBox2D(size_x=float(box.w), size_y=float(box.h))
    message.center.position.x, message.center.position.y = map(float, box.centre)
    return message


def detection_message(result: Result, header: Any) -> Detection2D:
    hypothesis = ObjectHypothesisWithPose()
    hypothesis.hypothesis.class_id, hypothesis.hypothesis.score = "target", float(result.score)
    return Detection2D(header=header, results=[hypothesis], bbox=box_message(result.box), id=result.id)
