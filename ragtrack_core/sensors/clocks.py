"""Making sense of header stamps: unset, stuck, stepping or looping."""

from collections import deque
from statistics import median


class CameraClock:
    """One camera's newest stamp and its rhythm, in seconds."""

    def __init__(self) -> None:
        self.stamp = 0.0
        self.arrival: float | None = None
        self.period = 0.12
        self.arrival_period = 0.12
        self._raw_stamp = 0.0
        self._gaps: deque[tuple[float, float]] = deque(maxlen=9)

    def observe(self, stamp: float, arrival: float) -> None:
        """Arrival time stands in for stamps that are zero or stuck."""
        usable = stamp not in (0, self._raw_stamp)
        self._raw_stamp, stamp = stamp, stamp if usable else arrival
        if self.arrival is not None and 0 < stamp - self.stamp < 2:
            self._gaps.append((stamp - self.stamp, arrival - self.arrival))
            self.period, self.arrival_period = map(median, zip(*self._gaps, strict=True))
        self.stamp, self.arrival = stamp, arrival

    @property
    def has_rhythm(self) -> bool:
        return bool(self._gaps)

    def silent_at(self) -> float:
        """The arrival time from which the camera counts as gone."""
        return -float("inf") if self.arrival is None else self.arrival + max(0.25, 3 * self.arrival_period)

    def reading(self, now: float) -> float:
        """What this camera's clock shows now. It advances a period at most, since a bag may be slowed or paused."""
        return self.stamp + min(now - (self.arrival or 0), self.period)
