"""The last seconds of frames, so that a target can start on the one that the user saw."""

from bisect import bisect_right
from typing import NamedTuple

from ragtrack_core.errors import InputError
from ragtrack_core.live.packing import packed, unpacked
from ragtrack_core.tracking.flow import Moment

KEPT_SECONDS = 2.5
HELD_SECONDS = 17.0
"""The fifteen that an operator is promised, and time for the request to travel."""
_OLD_PERIOD = 0.11
"""Frames older than `KEPT_SECONDS` are thinned to about this, and packed."""
MAX_BYTES = 448 << 20
_MAX_FRAMES = 600
_STAMP_TOLERANCE = 100_000_000


class Kept(NamedTuple):
    moment: Moment
    stamp: int

    @property
    def time(self) -> float:
        return self.moment.frame.time

    @property
    def bytes(self) -> int:
        return sum(view.pixels.nbytes for view in self.moment.frame.views.values())


class History:
    def __init__(self) -> None:
        self._kept: list[Kept] = []
        self._bytes = 0
        self._held: dict[float, float] = {}
        """Frames' times, and until which frame's time each must stay."""

    def append(self, newest: Kept, needed_from: float) -> None:
        """Frames from the time `needed_from` on stay, however old they get."""
        kept, recent = self._kept, newest.time - KEPT_SECONDS
        kept.append(newest)
        self._bytes += newest.bytes
        self._held = {time: until for time, until in self._held.items() if until > newest.time}
        while kept[0].time < min(recent, needed_from, *self._held):
            self._bytes -= kept.pop(0).bytes
        old = bisect_right(kept, recent, key=lambda one: one.time) - 1
        if old > 0 and kept[old].time not in self._held:
            if kept[old + 1].time - kept[old - 1].time < _OLD_PERIOD:
                self._drop(old)
            else:
                self._pack(old)
        while (self._bytes > MAX_BYTES or len(kept) > _MAX_FRAMES) and len(kept) > 2:
            # Thinning the densest stretch keeps the whole span. Held frames go last.
            inner = range(1, len(kept) - 1)
            self._drop(min(inner, key=lambda i: (kept[i].time in self._held, kept[i + 1].time - kept[i - 1].time)))

    def clear(self) -> None:
        self._kept, self._bytes, self._held = [], 0, {}

    def hold(self, time: float) -> None:
        """Keep this very frame, and enough of those after it, while someone makes up their mind."""
        self._held[time] = self._kept[-1].time + HELD_SECONDS

    def at(self, stamp: int) -> Kept:
        """The frame with this header stamp in nanoseconds; zero means the newest."""
        if not self._kept:
            raise InputError("no camera frame has arrived yet")
        if stamp == 0:
            return self._kept[-1]
        nearest = min(reversed(self._kept), key=lambda kept: abs(kept.stamp - stamp))
        if abs(nearest.stamp - stamp) > _STAMP_TOLERANCE:
            first, last = self._kept[0].stamp / 1e9, self._kept[-1].stamp / 1e9
            raise InputError(f"no frame has stamp {stamp / 1e9:.3f}; those kept are from {first:.3f} to {last:.3f}")
        return nearest._replace(moment=unpacked(nearest.moment))

    def _pack(self, index: int) -> None:
        whole = self._kept[index]
        self._kept[index] = whole._replace(moment=packed(whole.moment))
        self._bytes += self._kept[index].bytes - whole.bytes

    def _drop(self, index: int) -> None:
        dropped, (later, stamp) = self._kept.pop(index), self._kept[index]
        self._kept[index] = Kept(later._replace(camera=dropped.moment.camera.then(later.camera)), stamp)
        self._bytes -= dropped.bytes

    def following(self, time: float) -> Moment | None:
        index = bisect_right(self._kept, time, key=lambda kept: kept.time)
        return unpacked(self._kept[index].moment) if index < len(self._kept) else None
