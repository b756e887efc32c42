"""A gimbal behind MAVROS's gimbal manager. MAVLink's yaw turns right and its pitch up, in degrees."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from mavros_msgs.msg import GimbalDeviceAttitudeStatus
from mavros_msgs.srv import GimbalManagerConfigure, GimbalManagerPitchyaw
from rclpy.qos import qos_profile_sensor_data

from ragtrack_core.sensors.transforms import rotation_of
from ragtrack_ros.common.diagnostics import Recent

_ROLL_LOCK, _PITCH_LOCK, _YAW_LOCK, _YAW_IN_VEHICLE_FRAME, _YAW_IN_EARTH_FRAME = 4, 8, 16, 32, 64
_SENDER, _UNCHANGED = -2, -1
_REPLY_SECONDS = 1.0
_NEW_RUN_SECONDS = 2.0
"""After this long at rest, control is asked for again."""


class GimbalManager:
    """One call at a time, and always of the newest command. If a pilot takes control, it is not taken back."""

    def __init__(self, node: Any, settings: Any, on_joints: Callable[[float, float, float], None]) -> None:
        self._node, self._on_joints, self._device = node, on_joints, settings.mavros_device
        plugin = settings.mavros_plugin.rstrip("/")
        self._configure = node.create_client(GimbalManagerConfigure, f"{plugin}/manager/configure")
        self._pitchyaw = node.create_client(GimbalManagerPitchyaw, f"{plugin}/manager/pitchyaw")
        self._status = node.create_subscription(
            GimbalDeviceAttitudeStatus, f"{plugin}/device/attitude_status", self._receive, qos_profile_sensor_data
        )
        self._fault, self._in_control = Recent(), False
        self._call: tuple[Any, Any] | None = None
        self._unsent: tuple[float, float] | None = None
        self._commanded_at = self._called_at = -math.inf

    def problem(self, has_joints: bool) -> str | None:
        absent = next((one.srv_name for one in (self._configure, self._pitchyaw) if not one.service_is_ready()), None)
        if self._fault.problem or absent:
            return self._fault.problem or f"{absent} is not available; is MAVROS's gimbal_control plugin loaded?"
        return None if has_joints else f"{self._status.topic_name} is silent"

    def command(self, angles: tuple[float, float] | None) -> None:
        now = time.monotonic()
        if angles:
            self._in_control &= now - self._commanded_at < _NEW_RUN_SECONDS
            self._unsent, self._commanded_at = angles, now
        if self._call and now - self._called_at > _REPLY_SECONDS:
            client, reply = self._call
            client.remove_pending_request(reply)
            self._call = None
            self._fault.note(f"{client.srv_name} did not answer")
        # The last command before a stop is the one that stops it, so it may wait a moment for its turn.
        if self._call or not self._unsent or now - self._commanded_at > 0.1:
            return
        if self._in_control:
            (yaw, pitch), self._unsent = (-math.degrees(angle) for angle in self._unsent), None
            fields = {"pitch": pitch, "yaw": math.remainder(yaw, 360), "pitch_rate": math.nan, "yaw_rate": math.nan}
            self._send(self._pitchyaw, flags=_ROLL_LOCK | _PITCH_LOCK, **fields)
        elif now - self._called_at > _REPLY_SECONDS:
            secondary = {"sysid_secondary": _UNCHANGED, "compid_secondary": _UNCHANGED}
            self._send(self._configure, sysid_primary=_SENDER, compid_primary=_SENDER, **secondary)

    def _send(self, client: Any, **fields: Any) -> None:
        if client.service_is_ready():
            reply = client.call_async(client.srv_type.Request(gimbal_device_id=self._device, **fields))
            self._call, self._called_at = (client, reply), time.monotonic()
            reply.add_done_callback(partial(self._answered, client))

    def _answered(self, client: Any, reply: Any) -> None:
        self._call = None
        if reply.result().success:
            self._in_control |= client is self._configure
        else:
            self._fault.note(f"{client.srv_name} was refused with MAV_RESULT {reply.result().result}")

    def _receive(self, status: GimbalDeviceAttitudeStatus) -> None:
        q, flags = status.q, status.flags
        if flags & _YAW_IN_EARTH_FRAME or (flags & _YAW_LOCK and not flags & _YAW_IN_VEHICLE_FRAME):
            self._fault.note("the gimbal reports its yaw from north; switch it to follow mode")
        elif abs(math.hypot(q.x, q.y, q.z, q.w) - 1) < 0.05:
            # The yaw is that of the camera's right, which stays level when it looks straight down.
            rotation = rotation_of((q.x, q.y, q.z, q.w))
            pan, tilt = math.atan2(rotation[0, 1], rotation[1, 1]), math.atan2(rotation[2, 0], rotation[2, 2])
            # Its stamp is made from the gimbal's own uptime, which MAVROS takes for the autopilot's.
            self._on_joints(self._node.get_clock().now().nanoseconds / 1e9, pan, tilt)
