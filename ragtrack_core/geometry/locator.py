"""Targets' positions from their boxes, TF, depth images and the robot's fixes. For the node and for bags alike."""

import math
from collections import deque
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.geometry.course import FORGOTTEN_SECONDS, Course
from ragtrack_core.geometry.earth import Place
from ragtrack_core.geometry.ranging import Measurement, Ranging, from_depth, from_ground, from_height
from ragtrack_core.geometry.sight import Sight
from ragtrack_core.sensors.decode import decode_message
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_core.sensors.transforms import NoTransform, Pose, TransformTree

ACCELERATION = 1.0
DEPTH_SKEW = 0.05
_KEPT_DEPTHS, _KEPT_FIXES = 32, 64
_OLDEST_FIX = 5.0
_UNKNOWN_FIX_ERROR = 5.0
_UP, _OPTICAL_UP = np.array([0, 0, 1.0]), np.array([0, -1.0, 0])


class Located(NamedTuple):
    id: str
    source: str
    position: np.ndarray
    velocity: np.ndarray
    covariance: np.ndarray
    """6 x 6, of the position and the velocity."""
    size: tuple[float, float]


class Locator:
    def __init__(
        self,
        fixed_frame: str,
        ranging: Ranging,
        uses_depth: bool,
        enu_frame: str = "",
        acceleration: float = ACCELERATION,
    ) -> None:
        self.fixed_frame, self.enu_frame, self.transforms = fixed_frame, enu_frame, TransformTree()
        self._ranging, self._uses_depth, self._acceleration = ranging, uses_depth, acceleration
        self._depths: deque[tuple[int, Callable[[], np.ndarray]]] = deque(maxlen=_KEPT_DEPTHS)
        self._fixes: deque[Any] = deque(maxlen=_KEPT_FIXES)
        self._courses: dict[str, Course] = {}

    @property
    def has_source(self) -> bool:
        return self._uses_depth or not math.isnan(self._ranging.ground_height) or self._ranging.target_height > 0

    def add_depth(self, message: Any) -> None:
        self._depths.append((nanoseconds(message.header.stamp), lru_cache(1)(lambda: decode_message(message).pixels)))

    def add_fix(self, fix: Any) -> None:
        if fix.status.status >= 0 and abs(fix.latitude) <= 90 and math.isfinite(fix.longitude):
            self._fixes.append(fix)

    def is_ready(self, stamp: int, frame_id: str) -> bool:
        """Whether TF and depth have reached this stamp, so that waiting would bring nothing."""
        if self._uses_depth and not (self._depths and self._depths[-1][0] >= stamp - 0.2 * DEPTH_SKEW * 1e9):
            return False
        try:
            self.transforms.pose(frame_id, self.fixed_frame, stamp)
        except NoTransform:
            return False
        return True

    def locate(self, id: str, sight: Sight, stamp: int, frame_id: str) -> Located:
        """Raises InputError with the cause where there is no position."""
        time, camera = stamp / 1e9, self.transforms.pose(frame_id, self.fixed_frame, stamp)
        measurement = self._measure(sight, camera, stamp, is_optical=frame_id == self.fixed_frame)
        self._courses = {key: one for key, one in self._courses.items() if abs(time - one.time) < FORGOTTEN_SECONDS}
        if course := self._courses.get(id):
            course.update(time, measurement)
        else:
            course = self._courses[id] = Course(time, measurement, self._acceleration)
        return Located(id, measurement.source, course.state[:3], course.state[3:], course.covariance, measurement.size)

    def place(self, located: Located, stamp: int) -> tuple[Place, np.ndarray]:
        """Also its covariance east, north and up. Raises InputError without a recent fix or a transform."""
        fixes = sorted(self._fixes, key=lambda fix: abs(nanoseconds(fix.header.stamp) - stamp))
        problem = InputError(f"the robot has had no fix for {_OLDEST_FIX:g} s")
        for fix in (fix for fix in fixes[:4] if abs(nanoseconds(fix.header.stamp) - stamp) < _OLDEST_FIX * 1e9):
            try:
                antenna = self.transforms.pose(
                    fix.header.frame_id, self.enu_frame, then := nanoseconds(fix.header.stamp)
                )
                fixed = self.transforms.pose(self.fixed_frame, self.enu_frame, then)
            except NoTransform as error:  # TF may not have reached the newest fix.
                problem = error
                continue
            offset = fixed.rotation @ located.position + fixed.position - antenna.position
            known = fix.position_covariance_type != 0
            own = np.reshape(fix.position_covariance, (3, 3)) if known else _UNKNOWN_FIX_ERROR**2 * np.eye(3)
            covariance = own + fixed.rotation @ located.covariance[:3, :3] @ fixed.rotation.T
            return Place(fix.latitude, fix.longitude, fix.altitude).moved(*offset.tolist()), covariance
        raise problem

    def _measure(self, sight: Sight, camera: Pose, stamp: int, is_optical: bool) -> Measurement:
        ranging, up = self._ranging, _OPTICAL_UP if is_optical else _UP
        sources: list[Callable[[], Measurement]] = []
        if self._uses_depth:
            sources.append(lambda: from_depth(sight, camera, self._depth_at(stamp), ranging))
        if not math.isnan(ranging.ground_height):
            sources.append(partial(from_ground, sight, camera, up, ranging))
        if ranging.target_height > 0:
            sources.append(partial(from_height, sight, camera, up, ranging))
        causes = []
        for source in sources:
            try:
                return source()
            except InputError as error:
                causes.append(str(error))
        raise InputError("; ".join(causes) or "no source of range is set")

    def _depth_at(self, stamp: int) -> np.ndarray:
        near = [depth for depth in self._depths if abs(depth[0] - stamp) <= DEPTH_SKEW * 1e9]
        if not near:
            raise InputError(f"no depth image is within {DEPTH_SKEW:g} s of the image's stamp")
        return min(near, key=lambda depth: abs(depth[0] - stamp))[1]()
