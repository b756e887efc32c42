"""A gimbal behind ros2_control: a joint state broadcaster, and a position controller for pan and tilt."""

from collections.abc import Callable
from typing import Any

from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from ragtrack_core.sensors.pairing import nanoseconds


class PositionController:
    def __init__(self, node: Any, settings: Any, on_joints: Callable[[float, float, float], None]) -> None:
        self._on_joints, self._names = on_joints, (settings.pan_joint, settings.tilt_joint)
        self._signs = [-1 if reverse else 1 for reverse in (settings.pan_reversed, settings.tilt_reversed)]
        self._others: list[str] = []
        self._commands = node.create_publisher(Float64MultiArray, "ragtrack/gimbal/commands", 10)
        self._states = node.create_subscription(JointState, "joint_states", self._receive, qos_profile_sensor_data)

    def problem(self, has_joints: bool) -> str | None:
        if not has_joints:
            others = f"; it has {', '.join(self._others)}" if self._others else ""
            return f"{self._states.topic_name} has no recent positions of {' and '.join(self._names)}{others}"
        return None if self._commands.get_subscription_count() else f"nothing reads {self._commands.topic_name}"

    def command(self, angles: tuple[float, float] | None) -> None:
        if angles:
            data = [sign * angle for sign, angle in zip(self._signs, angles, strict=True)]
            self._commands.publish(Float64MultiArray(data=data))

    def _receive(self, message: JointState) -> None:
        positions = dict(zip(message.name, message.position, strict=False))
        if not positions.keys() >= set(self._names):
            self._others = list(positions)[:12]
            return
        pan, tilt = (sign * positions[name] for sign, name in zip(self._signs, self._names, strict=True))
        self._on_joints(nanoseconds(message.header.stamp) / 1e9, pan, tilt)
