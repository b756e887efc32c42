"""A target's position and velocity in the fixed frame: a Kalman filter with constant velocity."""

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.geometry.coasting import coasted
from ragtrack_core.geometry.ranging import Measurement

FORGOTTEN_SECONDS = 2.0
_FIRST_SPEED = 10.0
"""The standard deviation of a new target's velocity, in metres a second."""
_VARYING_BIAS = 0.25
"""The share of a measurement's bias that is allowed for as changing from frame to frame."""
_GATE = 30.0
_PATIENCE_SECONDS = 0.3
"""Measurements that do not fit are ignored for this long, and then believed."""


class Course:
    time: float
    last: Measurement
    state: np.ndarray
    """Position and velocity."""
    _covariance: np.ndarray

    def __init__(self, time: float, first: Measurement, acceleration: float) -> None:
        """`acceleration` is how much the velocity may change in a second, as a standard deviation."""
        self._acceleration = acceleration
        self._restart(time, first)

    @property
    def covariance(self) -> np.ndarray:
        """6 x 6. The filter cannot average the measurements' bias away, so it is added."""
        covariance = self._covariance.copy()
        covariance[:3, :3] += self.last.bias
        return covariance

    def update(self, time: float, measurement: Measurement) -> None:
        """Raises InputError for a measurement that does not fit."""
        if not 0 < (seconds := time - self.time) < FORGOTTEN_SECONDS:
            self._restart(time, measurement)
            return
        state, covariance = coasted(self.state, self._covariance, 3, seconds, self._acceleration)
        if measurement.source != self.last.source:
            # Each source has its own bias and its own point on the target, and the step between them is no motion.
            covariance[:3, :3] += 100 * (self.last.bias + measurement.bias + max(measurement.size) ** 2 * np.eye(3))
        error = measurement.position - state[:3]
        weight = np.linalg.inv(covariance[:3, :3] + _noise(measurement))
        if error @ weight @ error < _GATE:
            gain = covariance[:, :3] @ weight
            self.state, covariance = state + gain @ error, covariance - gain @ covariance[:3]
            self._covariance, self.time, self.last = (covariance + covariance.T) / 2, time, measurement
        elif seconds < _PATIENCE_SECONDS:
            raise InputError(f"the position from {measurement.source} jumped by {np.linalg.norm(error):.1f} m")
        else:
            self._restart(time, measurement)

    def _restart(self, time: float, measurement: Measurement) -> None:
        self.time, self.last, self.state = time, measurement, np.concatenate([measurement.position, np.zeros(3)])
        self._covariance = _FIRST_SPEED**2 * np.eye(6)
        self._covariance[:3, :3] = _noise(measurement)


def _noise(measurement: Measurement) -> np.ndarray:
    return measurement.jitter + _VARYING_BIAS * measurement.bias
