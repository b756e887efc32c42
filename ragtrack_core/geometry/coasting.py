"""A Kalman filter's prediction at constant velocity."""

import numpy as np


def coasted(
    state: np.ndarray, covariance: np.ndarray, axes: int, seconds: float, acceleration: float
) -> tuple[np.ndarray, np.ndarray]:
    """The state is positions, then their velocities, then any constants."""
    step, wander = np.eye(len(state)), np.zeros_like(covariance)
    step[:axes, axes : 2 * axes] = seconds * np.eye(axes)
    wander[: 2 * axes, : 2 * axes] = np.kron(
        [[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]], np.eye(axes)
    )
    return step @ state, step @ covariance @ step.T + acceleration**2 * wander
