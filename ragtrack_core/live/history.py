"""The last seconds of frames, so that a target can start on the one that the user saw."""

from collections.abc import Iterator
from contextlib import contextmanager

from ragtrack_core.errors import InputError
from ragtrack_core.sensors.pairing import Pair, nanoseconds

KEPT_SECONDS = 2.5
MAX_BYTES = 448 << 20
_MAX_PAIRS = 600
_STAMP_TOLERANCE = 100_000_000


def _bytes(pair: Pair) -> int:
    return sum(len(message.data) for message in (pair.rgb, pair.thermal) if message is not None)


class History:
    def __init__(self) -> None:
        self._pairs: list[Pair] = []
        self._pins: list[float] = []
        self._bytes = 0

    @property
    def newest(self) -> Pair:
        if not self._pairs:
            raise InputError("no camera frame has arrived yet")
        return self._pairs[-1]

    def append(self, pair: Pair) -> None:
        self._pairs.append(pair)
        self._bytes += _bytes(pair)
        while self._pairs[0].time < min([pair.time - KEPT_SECONDS, *self._pins]):
            self._bytes -= _bytes(self._pairs.pop(0))
        while (self._bytes > MAX_BYTES or len(self._pairs) > _MAX_PAIRS) and len(self._pairs) > 2:
            # Thinning the densest stretch keeps the whole span.
            densest = min(
                range(1, len(self._pairs) - 1), key=lambda i: self._pairs[i + 1].time - self._pairs[i - 1].time
            )
            self._bytes -= _bytes(self._pairs.pop(densest))

    def at(self, stamp: int) -> Pair:
        """The pair with this header stamp in nanoseconds; zero means the newest."""
        newest = self.newest
        if stamp == 0:
            return newest
        pair = min(reversed(self._pairs), key=lambda pair: abs(nanoseconds(pair.header.stamp) - stamp))
        if abs(nanoseconds(pair.header.stamp) - stamp) > _STAMP_TOLERANCE:
            first, last = (nanoseconds(pair.header.stamp) / 1e9 for pair in (self._pairs[0], newest))
            raise InputError(f"no frame has stamp {stamp / 1e9:.3f}; those kept are from {first:.3f} to {last:.3f}")
        return pair

    def following(self, time: float, stride: float) -> Pair | None:
        """The first pair more than `stride` seconds after `time`, unless that is the live one."""
        return next((pair for pair in self._pairs[:-1] if pair.time > time + stride), None)

    @contextmanager
    def pinned(self, time: float) -> Iterator[None]:
        """Keep the pairs from this time on, however old they get."""
        self._pins.append(time)
        try:
            yield
        finally:
            self._pins.remove(time)
