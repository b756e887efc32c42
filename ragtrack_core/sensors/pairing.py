"""Pairing each RGB image with the nearest thermal one. Pure logic: the caller supplies the time."""

from collections import Counter, deque
from dataclasses import dataclass
from typing import Any

from ragtrack_core.sensors.clocks import CameraClock, OffsetEstimate

_START_GRACE = 0.5
_QUEUE = 128


@dataclass(frozen=True, eq=False)
class Pair:
    """Undecoded messages, so that a pair which is dropped costs nothing."""

    rgb: Any
    thermal: Any
    time: float
    """Seconds on a timeline that only moves forward."""
    arrival: float
    skew: float | None = None

    @property
    def header(self) -> Any:
        return (self.thermal if self.rgb is None else self.rgb).header


@dataclass(frozen=True)
class _Image:
    message: Any
    stamp: float
    arrival: float


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec) * 1_000_000_000 + int(stamp.nanosec)


class Pairer:
    def __init__(self, max_wait: float = 0.06, max_skew: float = 0.12, offset: float | None = None) -> None:
        """`offset` is thermal's stamp minus RGB's for the same moment; None estimates it."""
        self.clocks = {"rgb": CameraClock(), "thermal": CameraClock()}
        self._max_wait, self._max_skew, self._fixed_offset = max_wait, max_skew, offset
        self._estimate = OffsetEstimate()
        self._waiting: deque[_Image] = deque(maxlen=_QUEUE)
        self._thermal: deque[_Image] = deque(maxlen=_QUEUE)
        self._thermal_alone: deque[_Image] = deque(maxlen=_QUEUE)
        self._first_arrival: float | None = None
        self._in_a_row: Counter[str] = Counter()
        self._time = 0.0
        self._last_stamp = 0.0

    @property
    def offset(self) -> float:
        return self._estimate.value if self._fixed_offset is None else self._fixed_offset

    def add(self, camera: str, message: Any, arrival: float) -> None:
        if self._first_arrival is None:
            self._first_arrival = arrival
        clock, other = self.clocks[camera], self.clocks["thermal" if camera == "rgb" else "rgb"]
        self._in_a_row = Counter({camera: self._in_a_row[camera] + 1})
        clock.observe(nanoseconds(message.header.stamp) / 1e9, arrival)
        if arrival < other.silent_at():
            ahead = clock.stamp - other.reading(arrival)
            self._estimate.observe(ahead if camera == "thermal" else -ahead)
        image = _Image(message, clock.stamp, arrival)
        if camera == "rgb":
            self._waiting.append(image)
            self._thermal_alone.clear()
        else:
            self._thermal.append(image)
            self._thermal_alone.append(image)
        while self._thermal and arrival - self._thermal[0].arrival > max(
            1.2, 4 * self.clocks["thermal"].arrival_period
        ):
            self._thermal.popleft()

    def next_due(self) -> float | None:
        """When `take` will have a pair, if nothing else arrives."""
        if self._waiting:
            image = self._waiting[0]
            return image.arrival + (self._max_wait if self._partner_is_coming(image) else 0)
        if self._thermal_alone and self._first_arrival is not None:
            # After a pause of both cameras, the RGB image may be just behind.
            grace = self._thermal_alone[0].arrival + (self._max_wait if self._in_a_row["thermal"] == 1 else 0)
            return max(self.clocks["rgb"].silent_at(), self._first_arrival + _START_GRACE, grace)
        return None

    def take(self, now: float) -> list[Pair]:
        pairs = []
        while (due := self.next_due()) is not None and due <= now:
            if self._waiting:
                pairs.append(self._paired(self._waiting.popleft()))
            else:
                image = self._thermal_alone.popleft()
                pairs.append(Pair(None, image.message, self._tick(image.stamp - self.offset), image.arrival))
        return pairs

    def _partner_is_coming(self, image: _Image) -> bool:
        clock = self.clocks["thermal"]
        if clock.arrival is None:
            return image.arrival == self._first_arrival
        behind = image.stamp + self.offset - clock.stamp
        # The next thermal image must be nearer than the last one, and due within the wait.
        is_due = behind > clock.period / 2 and clock.period - behind <= self._max_wait
        is_due = is_due if clock.has_rhythm else behind > 0.004
        return is_due and (image.arrival < clock.silent_at() or self._in_a_row["rgb"] <= 2)

    def _paired(self, image: _Image) -> Pair:
        wanted, time = image.stamp + self.offset, self._tick(image.stamp)
        partner = min(reversed(self._thermal), key=lambda thermal: abs(thermal.stamp - wanted), default=None)
        if partner is None:
            return Pair(image.message, None, time, image.arrival)
        skew = partner.stamp - wanted
        if abs(skew) > self._max_skew:
            return Pair(image.message, None, time, image.arrival, skew)
        while self._thermal_alone and self._thermal_alone[0].arrival <= partner.arrival:
            self._thermal_alone.popleft()
        return Pair(image.message, partner.message, time, image.arrival, skew)

    def _tick(self, stamp: float) -> float:
        gap, self._last_stamp = stamp - self._last_stamp, stamp
        self._time += gap if 0 < gap < 2 else 1 / 30
        return self._time
