"""A bag's messages, of ROS 1 or 2, as rclpy's."""

from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from sensor_msgs.msg import CameraInfo, CompressedImage

from ragtrack_core.sensors.lens import Lens
from ragtrack_core.sensors.stream import header_of, video_format
from ragtrack_ros.common.messages import byte_array


def _filled(message: Any, fields: dict[str, Any]) -> Any:
    fields = {name.lower(): value for name, value in fields.items()}  # ROS 1 spells matrices in capitals.
    for name in message.get_fields_and_field_types():
        value = fields[name]
        if name == "transforms":
            value = [_filled(TransformStamped(), vars(one)) for one in value]
        elif isinstance(value, np.ndarray):
            value = byte_array(value) if name == "data" else value.tolist()
        elif hasattr(value, "__dict__"):
            value = _filled(getattr(message, name), vars(value))
        setattr(message, name, value)
    return message


def live_message(kind: Any, content: Any) -> Any:
    if kind is CompressedImage and (name := video_format(content)) is not None:
        return _filled(kind(), {"header": header_of(content), "format": name, "data": content.data})
    return _filled(kind(), vars(content))


def as_raw(info: CameraInfo) -> CameraInfo:
    """The CameraInfo that is true of a rectified image when it is published as a raw one."""
    if (lens := Lens.from_camera_info(info, rectified=True)) is None:
        return info
    size = [round(extent) for extent in lens.size]
    k = lens.matrix(tuple(size))
    matrices = {"k": k, "r": np.eye(3), "p": np.column_stack([k, np.zeros(3)])}
    fields = {name: matrix.ravel().tolist() for name, matrix in matrices.items()}
    return CameraInfo(header=info.header, width=size[0], height=size[1], distortion_model="plumb_bob", **fields)
