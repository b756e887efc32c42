"""The last seconds of frames, so that a target can start on the one that the user saw."""

from bisect import bisect_right
from typing import NamedTuple

from ragtrack_core.errors import InputError
from ragtrack_core.tracking.flow import Moment

KEPT_SECONDS = 2.5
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

    def append(self, newest: Kept, needed_from: float) -> None:
        """Frames from the time `needed_from` on stay, however old they get."""
        kept = self._kept
        kept.append(newest)
        self._bytes += newest.bytes
        while kept[0].time < min(newest.time - KEPT_SECONDS, needed_from):
            self._bytes -= kept.pop(0).bytes
        while (self._bytes > MAX_BYTES or len(kept) > _MAX_FRAMES) and len(kept) > 2:
            # Thinning the densest stretch keeps the whole span.
            densest = min(range(1, len(kept) - 1), key=lambda i: kept[i + 1].time - kept[i - 1].time)
            dropped, (later, stamp) = kept.pop(densest), kept[densest]
            kept[densest] = Kept(later._replace(camera=dropped.moment.camera.then(later.camera)), stamp)
            self._bytes -= dropped.bytes

    def at(self, stamp: int) -> Moment:
        """The frame with this header stamp in nanoseconds; zero means the newest."""
        if not self._kept:
            raise InputError("no camera frame has arrived yet")
        if stamp == 0:
            return self._kept[-1].moment
        nearest = min(reversed(self._kept), key=lambda kept: abs(kept.stamp - stamp))
        if abs(nearest.stamp - stamp) > _STAMP_TOLERANCE:
            first, last = self._kept[0].stamp / 1e9, self._kept[-1].stamp / 1e9
            raise InputError(f"no frame has stamp {stamp / 1e9:.3f}; those kept are from {first:.3f} to {last:.3f}")
        return nearest.moment

    def following(self, time: float) -> Moment | None:
        index = bisect_right(self._kept, time, key=lambda kept: kept.time)
        return self._kept[index].moment if index < len(self._kept) else None
