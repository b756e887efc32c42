"""The node that points a gimbal at the first target: `python -m ragtrack_ros.gimbal_node`."""

from typing import Any

from ragtrack_ros.tools.build_interfaces import ensure_interfaces

if __name__ == "__main__":
    ensure_interfaces()  # Before the imports that need them.

from geometry_msgs.msg import Vector3Stamped
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from ragtrack_core.errors import InputError
from ragtrack_core.geometry.pointing import Limits, Pointing
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_ros import parameters
from ragtrack_ros.common import process
from ragtrack_ros.common.diagnostics import Finding, Recent, Reporter
from ragtrack_ros.gimbal.position_controller import PositionController


def _gimbal_class(interface: str) -> Any:
    if interface != "mavros":
        return PositionController
    try:
        from ragtrack_ros.gimbal.gimbal_manager import GimbalManager
    except ImportError as error:
        raise InputError(f"the mavros interface needs the ROS package mavros_msgs ({error})") from error
    return GimbalManager


class GimbalNode(Node):
    def __init__(self) -> None:
        super().__init__("ragtrack_gimbal")
        parameters.declare(self, parameters.GIMBAL)
        settings = self._settings = parameters.read(self, parameters.GIMBAL)
        low, high = (settings.pan_min, settings.tilt_min), (settings.pan_max, settings.tilt_max)
        if low[0] > high[0] or low[1] > high[1]:
            raise InputError("pan_min and tilt_min must not be above pan_max and tilt_max")
        max_age = settings.max_age + settings.camera_delay
        self._pointing = Pointing(Limits(low, high, settings.max_rate, settings.lag, settings.timeout, max_age))
        self._gimbal = _gimbal_class(settings.interface)(self, settings, self._pointing.add_joints)
        self._reporter, self._refusal, self._is_moving = Reporter(self), Recent(), False
        self.create_subscription(Vector3Stamped, "ragtrack/bearing", self._on_bearing, 5)
        self.create_timer(1 / settings.command_rate, self._command)
        self.create_timer(1.0, self._report, clock=Clock(clock_type=ClockType.STEADY_TIME))

    @property
    def _now(self) -> float:
        return self.get_clock().now().nanoseconds / 1e9

    def _on_bearing(self, bearing: Vector3Stamped) -> None:
        exposed, ray = nanoseconds(bearing.header.stamp) / 1e9 - self._settings.camera_delay, bearing.vector
        try:
            self._pointing.add_bearing(exposed, (ray.x, ray.y, ray.z), self._now)
        except InputError as error:
            self._refusal.note(f"holding still: {error}")

    def _command(self) -> None:
        self._gimbal.command(angles := self._pointing.command(self._now))
        self._is_moving = angles is not None

    def _report(self) -> None:
        problem = self._refusal.problem or self._gimbal.problem(self._pointing.has_joints(self._now))
        state = "following" if self._is_moving else "holding"
        self._reporter.publish([Finding("gimbal", problem, {"state": state})], log=True)


def main() -> None:
    process.run(GimbalNode)


if __name__ == "__main__":
    main()
