"""Pairing each RGB image with the nearest thermal one. Pure logic: the caller supplies the time."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ragtrack_core.errors import InputError
from ragtrack_core.sensors.clocks import CameraClock
from ragtrack_core.sensors.decode import decode_message
from ragtrack_core.sensors.frame import View
from ragtrack_core.sensors.offset import OffsetEstimate
from ragtrack_core.sensors.slow_work import Runner, at_once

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
    stamp: int
    frame_id: str
    """With the stamp, the header of the pixels that boxes are in: RGB's, even while only thermal images come."""
    skew: float | None = None

    def decode(self, on_error: Callable[[str, str], None]) -> tuple[View | None, View | None]:
        """The RGB and thermal views. A bad image counts as missing; `on_error` gets its camera and the cause."""

        def decoded(camera: str, message: Any) -> View | None:
            try:
                return None if message is None else decode_message(message)
            except InputError as error:
                on_error(camera, str(error))
                return None

        return decoded("rgb", self.rgb), decoded("thermal", self.thermal)


@dataclass(frozen=True)
class _Image:
    message: Any
    stamp: float
    arrival: float


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec) * 1_000_000_000 + int(stamp.nanosec)


class Pairer:
    def __init__(
        self,
        max_wait: float = 0.06,
        max_skew: float = 0.12,
        offset: float | None = None,
        run: Runner = at_once,
    ) -> None:
        """`offset` is thermal's stamp minus RGB's for the same moment; None estimates it, by calls given to `run`."""
        self.clocks = {"rgb": CameraClock(), "thermal": CameraClock()}
        self._max_wait, self._max_skew, self._fixed_offset = max_wait, max_skew, offset
        self._estimate = OffsetEstimate(run)
        self._waiting: deque[_Image] = deque(maxlen=_QUEUE)
        self._thermal: deque[_Image] = deque(maxlen=_QUEUE)
        self._thermal_alone: deque[_Image] = deque(maxlen=_QUEUE)
        self._first_arrival: float | None = None
        self._in_a_row: Counter[str] = Counter()
        self._time = 0.0
        self._last_stamp = self._last_arrival = 0.0
        self._rgb_frame_id: str | None = None

    @property
    def offset(self) -> float:
        return self._estimate.value if self._fixed_offset is None else self._fixed_offset

    @property
    def thermal_delay(self) -> float:
        """How much later than an RGB image the thermal one of the same moment arrives, if the offset is right."""
        return self.offset - self._estimate.arrivals.value

    def explain_skew(self, skew: float, thermal_rate: float) -> str:
        if abs(self.thermal_delay) < skew / 2 or 1 / thermal_rate > skew:
            return f"thermal images are lost or rare: {thermal_rate:.1f} arrive a second"
        if self._fixed_offset is None:
            return f"thermal images arrive {self.thermal_delay:.3f} s late; raise max_wait to wait for them"
        return f"check thermal_offset ({self.offset:.3f}), and raise max_wait if thermal images arrive late"

    def add(self, camera: str, message: Any, arrival: float) -> None:
        if self._first_arrival is None:
            self._first_arrival = arrival
        clock, other = self.clocks[camera], self.clocks["thermal" if camera == "rgb" else "rgb"]
        self._in_a_row = Counter({camera: self._in_a_row[camera] + 1})
        clock.observe(nanoseconds(message.header.stamp) / 1e9, arrival)
        if arrival < other.silent_at():
            ahead = clock.stamp - other.reading(arrival)
            self._estimate.arrivals.observe(ahead if camera == "thermal" else -ahead)
            if self._fixed_offset is None:
                self._estimate.watch(camera, message, clock.stamp, arrival)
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
                pairs.append(self._alone(self._thermal_alone.popleft()))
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

    def _alone(self, image: _Image) -> Pair:
        header = image.message.header
        stamp, frame_id = nanoseconds(header.stamp), header.frame_id
        if self._rgb_frame_id is not None:
            stamp, frame_id = stamp and max(0, stamp - round(self.offset * 1e9)), self._rgb_frame_id
        time = self._tick(image.stamp - self.offset, image.arrival)
        return Pair(None, image.message, time, image.arrival, stamp, frame_id)

    def _paired(self, image: _Image) -> Pair:
        wanted, header = image.stamp + self.offset, image.message.header
        self._rgb_frame_id = header.frame_id
        when = self._tick(image.stamp, image.arrival), image.arrival, nanoseconds(header.stamp), header.frame_id
        partner = min(reversed(self._thermal), key=lambda thermal: abs(thermal.stamp - wanted), default=None)
        if partner is None:
            return Pair(image.message, None, *when)
        skew = partner.stamp - wanted
        if abs(skew) > self._max_skew:
            return Pair(image.message, None, *when, skew)
        while self._thermal_alone and self._thermal_alone[0].arrival <= partner.arrival:
            self._thermal_alone.popleft()
        return Pair(image.message, partner.message, *when, skew)

    def _tick(self, stamp: float, arrival: float) -> float:
        """A leap in the stamps counts as far as the arrivals bear it out: an outage does, and a clock step does not."""
        gap, waited = stamp - self._last_stamp, arrival - self._last_arrival
        self._last_stamp, self._last_arrival = stamp, arrival
        self._time += gap if 0 < gap < 2 else max(1 / 30, min(abs(gap), waited) if self._time else 0)
        return self._time
