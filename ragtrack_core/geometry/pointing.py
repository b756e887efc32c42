"""The gimbal's control law. Pan turns left about z, and tilt then turns down about y, in radians and seconds.

Each bearing is combined with the joints' angles at its own stamp. That gives a direction which the gimbal's own motion
does not change, so the delay of the images cannot make it swing.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.geometry.coasting import coasted

_BEARING_ERROR = math.radians(0.3)
_STAMP_ERROR, _STAMP_JITTER = 0.04, 0.04
"""Seconds by which the images' stamps may be off, always and from frame to frame."""
_RATE_SECONDS = 0.02
_ACCELERATION = math.radians(15)
_FIRST_RATE = math.radians(10)
_JUMP, _GATE = math.radians(2.5), 16
"""A direction this far from the expected one, and this unlikely, is a new target, and says nothing about speed."""
_BRAKING_SECONDS = 0.08
_FUTURE_SECONDS = 0.05


class Limits(NamedTuple):
    low: tuple[float, float] = (-math.radians(170), -math.radians(30))
    high: tuple[float, float] = (math.radians(170), math.radians(90))
    rate: float = math.radians(90)
    lag: float = 0.1
    """By how long the gimbal trails a steadily moving command."""
    timeout: float = 0.18
    """Without a bearing for this long, it stops."""
    max_age: float = 0.3


class _Direction:
    """A Kalman filter of both angles, their rates, and how late the images' stamps are.

    While the joints turn, a late stamp looks like motion of the target, which would otherwise be chased.
    """

    def __init__(self, time: float, angles: np.ndarray, joint_rates: np.ndarray) -> None:
        self._time, self._state = time, np.array([*angles, 0, 0, 0])
        shift = np.array([*-joint_rates, 0, 0, 1]) * _STAMP_ERROR
        self._covariance = np.diag([_BEARING_ERROR**2] * 2 + [_FIRST_RATE**2] * 2 + [0]) + np.outer(shift, shift)

    def at(self, time: float) -> np.ndarray:
        return self._state[:2] + self._state[2:4] * (time - self._time)

    def update(self, time: float, angles: np.ndarray, joint_rates: np.ndarray) -> bool:
        """False for a direction that cannot be the same target's."""
        state, covariance = coasted(self._state, self._covariance, 2, time - self._time, _ACCELERATION)
        sees = np.column_stack([np.eye(2, 4), joint_rates])
        noise = np.diag(_BEARING_ERROR**2 + (_STAMP_JITTER * (joint_rates - state[2:4])) ** 2)
        error, weight = angles - sees @ state, np.linalg.inv(sees @ covariance @ sees.T + noise)
        if error @ weight @ error > _GATE and np.abs(error).max() > _JUMP:
            return False
        gain = covariance @ sees.T @ weight
        self._time, self._state, self._covariance = time, state + gain @ error, covariance - gain @ sees @ covariance
        self._state[4] = np.clip(self._state[4], -2 * _STAMP_ERROR, 2 * _STAMP_ERROR)
        return True


class Pointing:
    """All times are on the clock of the messages' stamps."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._joints: deque[tuple[float, float, float]] = deque(maxlen=1000)
        self._waiting: deque[tuple[float, Sequence[float]]] = deque(maxlen=100)
        self._direction: _Direction | None = None
        self._command: np.ndarray | None = None
        self._resting_place: np.ndarray | None = None
        self._newest = self._heard_at = self._commanded_at = -math.inf

    def add_joints(self, stamp: float, pan: float, tilt: float) -> None:
        if self._joints and stamp < self._joints[-1][0] - self._limits.max_age:
            self._joints.clear()
        if math.isfinite(pan + tilt) and not (self._joints and stamp <= self._joints[-1][0]):
            # An encoder may wrap at half a turn.
            last = self._joints[-1][1] if self._joints else pan
            self._joints.append((stamp, last + math.remainder(pan - last, math.tau), tilt))

    def add_bearing(self, stamp: float, ray: Sequence[float], now: float) -> None:
        """A ray in the optical frame. Raises InputError for one that is not to be acted on."""
        if not -_FUTURE_SECONDS <= now - stamp <= self._limits.max_age:
            raise InputError(f"a bearing is {now - stamp:.2f} s old, and max_age is {self._limits.max_age:g}")
        if not 0 < math.hypot(*ray) < math.inf:
            raise InputError("a bearing is zero or not finite")
        if stamp > self._newest or now < self._heard_at:
            self._newest, self._heard_at = stamp, now
            self._waiting.append((stamp, ray))

    def has_joints(self, now: float) -> bool:
        return bool(self._joints) and abs(now - self._joints[-1][0]) <= self._limits.max_age

    def command(self, now: float) -> tuple[float, float] | None:
        """Where the joints should be. None leaves the gimbal alone."""
        limits, silence = self._limits, now - self._heard_at
        seconds, self._commanded_at = min(max(now - self._commanded_at, 0), 0.1), now
        if not (self.has_joints(now) and 0 <= silence < limits.timeout + _BRAKING_SECONDS):
            self._direction = self._command = self._resting_place = None
            self._waiting.clear()
            return None
        self._take_bearings()
        if self._direction is None:
            return None
        measured = np.array(self._joints[-1][1:])
        if silence < limits.timeout:
            goal, self._resting_place = self._direction.at(now + limits.lag), None
        else:
            goal = self._resting_place = measured if self._resting_place is None else self._resting_place
        start = measured if self._command is None else self._command
        step = np.clip(np.clip(goal, limits.low, limits.high) - start, -limits.rate * seconds, limits.rate * seconds)
        self._command = start + step
        return float(self._command[0]), float(self._command[1])

    def _take_bearings(self) -> None:
        """Those for whose stamps the joints' angles are known."""
        if not (self._waiting and self._waiting[0][0] <= self._joints[-1][0]):
            return
        times, *axes = np.array(self._joints).T
        while self._waiting and self._waiting[0][0] <= times[-1]:
            stamp, (right, down, forward) = self._waiting.popleft()
            if stamp < times[0]:
                continue
            before, joints = np.array([np.interp([stamp - _RATE_SECONDS, stamp], times, axis) for axis in axes]).T
            sin, cos = math.sin(joints[1]), math.cos(joints[1])
            ahead, below = forward * cos - down * sin, forward * sin + down * cos
            # Past straight down, tilting on is nearer than half a turn of the pan.
            side = -1 if ahead < 0 and self._limits.low[1] < math.atan2(below, ahead) < self._limits.high[1] else 1
            angles = np.array([joints[0] + math.atan2(-side * right, side * ahead), 0])
            angles[1] = math.atan2(below, side * math.hypot(right, ahead))
            rates = (joints - before) / _RATE_SECONDS
            if not (self._direction and self._direction.update(stamp, angles, rates)):
                self._direction = _Direction(stamp, angles, rates)
