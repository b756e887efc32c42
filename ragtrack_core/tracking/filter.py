"""A Kalman filter for a box, in seconds. Flow moves it, and the network's answers correct it."""

import math
from typing import NamedTuple

from ragtrack_core.result import Box


class Noise(NamedTuple):
    """Standard deviations in sides of the box, and rates in seconds. `fitting/motion.py` fits the defaults."""

    flow: float = 0.2
    """Gathered in a second of following the flow, ..."""
    speed: float = 0.4
    """... with this share of each step, ..."""
    blind: float = 2.0
    """... or in a second without flow."""
    slip: float = 0.5
    """Of the velocity that flow misses, as when its points cling to the background."""
    slip_seconds: float = 0.8
    size: float = 0.4
    zoom_trust: float = 0.7
    answer: float = 0.04
    """Of a centre from the network at a score of 1, and of its size."""
    answer_size: float = 0.04
    surprise: float = 0.3
    """The share of a disagreement with the network that is blamed on the flow."""


NOISE = Noise()


class Odometry(NamedTuple):
    seconds: float
    step: complex
    zoom: float
    quality: float
    """The flow's; zero where the step is only a guess."""


class Estimate(NamedTuple):
    centre: complex
    w: float
    h: float
    slip: complex = 0
    centre_variance: float = 0.0
    covariance: float = 0.0
    slip_variance: float = 0.0
    size_variance: float = 0.0

    @classmethod
    def at(cls, box: Box) -> "Estimate":
        return cls(complex(*box.centre), box.w, box.h)

    @property
    def box(self) -> Box:
        return Box.around(self.centre.real, self.centre.imag, self.w, self.h)

    def moved(self, odometry: Odometry, noise: Noise = NOISE) -> "Estimate":
        seconds, step, zoom, quality = odometry
        kept, zoom = math.exp(-seconds / noise.slip_seconds), zoom**noise.zoom_trust
        span = noise.slip_seconds * (1 - kept)
        gathered = (noise.flow**2 + (noise.blind * (1 - quality) ** 2) ** 2) * seconds
        gathered += (noise.speed * abs(step)) ** 2 / (self.w * self.h)
        return Estimate(
            self.centre + step + self.slip * span,
            self.w * zoom,
            self.h * zoom,
            self.slip * kept,
            self.centre_variance + span * (2 * self.covariance + span * self.slip_variance) + gathered,
            kept * (self.covariance + span * self.slip_variance),
            kept**2 * self.slip_variance + (1 - kept**2) * noise.slip**2,
            self.size_variance + noise.size**2 * seconds + noise.speed**2 * gathered,
        )

    def corrected(self, box: Box, score: float, noise: Noise = NOISE) -> "Estimate":
        error, score = complex(*box.centre) - self.centre, max(score, 0.01)
        prior = self.centre_variance + (noise.surprise * abs(error)) ** 2 / (self.w * self.h)
        total = prior + (noise.answer / score) ** 2
        gain, slip_gain = prior / total, self.covariance / total
        size_gain = self.size_variance / (self.size_variance + (noise.answer_size / score) ** 2)
        return Estimate(
            self.centre + gain * error,
            self.w * (box.w / self.w) ** size_gain,
            self.h * (box.h / self.h) ** size_gain,
            self.slip + slip_gain * error,
            (1 - gain) * prior,
            (1 - gain) * self.covariance,
            self.slip_variance - slip_gain * self.covariance,
            (1 - size_gain) * self.size_variance,
        )
