"""The offset between two cameras' stamps. Arrival times suggest one, and the images decide."""

from collections import deque
from statistics import median
from typing import Any

import numpy as np

from ragtrack_core.sensors.decode import thumbnail
from ragtrack_core.sensors.slow_work import Runner

_AGREEING = 0.04
"""Stamps that differ from the arrival times by less than this are believed without a look at the images."""
LONGEST_DELAY = 0.25
"""A larger difference is no late delivery, so it is applied before the images have spoken."""
_CANDIDATE_STEP = 0.01
_WATCHED_SECONDS, _RESTING_SECONDS = 3.0, 3.0
_VOTE_SECONDS = 0.4
_LEAST_IMAGES = 10
_CHANGE_SECONDS = 0.1
_CLEAR_PEAK = 7.0
"""By how many standard deviations of chance the best offset has to beat the typical one."""
_NEARLY_AS_GOOD = 0.8


class ArrivalDifference:
    """Thermal's clock minus RGB's, from how far apart the stamps are when the images arrive together."""

    def __init__(self) -> None:
        self.value = 0.0
        self._samples: deque[float] = deque(maxlen=31)
        self._outliers = 0

    def observe(self, difference: float) -> None:
        if self._samples and abs(difference - self.value) > LONGEST_DELAY:
            # One outlier is a hiccup or a bag starting over; three in a row are a clock that stepped.
            self._outliers += 1
            if self._outliers < 3:
                return
            self._samples.clear()
        self._outliers = 0
        self._samples.append(difference)
        self.value = median(self._samples)


def _unit_changes(pictures: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where the picture changed in each interval, less what changes there all the time."""
    changes = np.abs(pictures[after] - pictures[before])
    changes -= changes.mean(0)
    return changes.ravel() / (np.sqrt(np.square(changes).sum()) + 1e-6)


def motion_matches(
    rgb: list[tuple[float, np.ndarray]], thermal: list[tuple[float, np.ndarray]], offsets: np.ndarray
) -> np.ndarray | None:
    """For each offset, how well the changes in the two cameras' stamped thumbnails agree, in units of chance."""
    (times, pictures), (thermal_times, thermal_pictures) = (
        map(np.array, zip(*kept, strict=True)) for kept in (rgb, thermal)
    )
    covered = (thermal_times - offsets.max() >= times[0]) & (thermal_times - offsets.min() <= times[-1])
    if len(used := np.flatnonzero(covered)) < _LEAST_IMAGES:
        return None
    apart = min(max(1, round(_CHANGE_SECONDS / np.diff(thermal_times).mean())), len(used) // 2)
    wanted, matches = _unit_changes(thermal_pictures, used[:-apart], used[apart:]), {}
    choices = [np.abs(thermal_times[used, None] - offset - times).argmin(1) for offset in offsets]
    for nearest in choices:
        if nearest.tobytes() not in matches:
            matches[nearest.tobytes()] = float(
                (_unit_changes(pictures, nearest[:-apart], nearest[apart:]) * wanted).sum()
            )
    return np.array([matches[nearest.tobytes()] for nearest in choices]) * np.sqrt(len(wanted) / apart)


class OffsetEstimate:
    """A camera that is delivered late and one that is stamped early arrive alike, and differ only in what they show."""

    def __init__(self, run: Runner) -> None:
        self.arrivals = ArrivalDifference()
        self._run = run
        self._decided: tuple[float, float] | None = None
        self._kept: dict[str, list[tuple[float, np.ndarray]]] = {"rgb": [], "thermal": []}
        self._watching_from = self._voted_at = -np.inf

    @property
    def value(self) -> float:
        difference = self.arrivals.value
        if self._decided and not self._is_open:
            return self._decided[1]
        return difference if abs(difference) > LONGEST_DELAY else 0.0

    @property
    def _is_open(self) -> bool:
        return abs(self.arrivals.value - (self._decided[0] if self._decided else 0)) > _AGREEING

    def watch(self, camera: str, message: Any, stamp: float, arrival: float) -> None:
        """Costs nothing while stamps and arrivals agree, or once the images have decided."""
        if self._is_open:
            self._run(self._watch, camera, message, stamp, arrival)

    def _watch(self, camera: str, message: Any, stamp: float, arrival: float) -> None:
        kept = self._kept[camera]
        if arrival > self._watching_from + _WATCHED_SECONDS + _RESTING_SECONDS or (kept and stamp <= kept[-1][0]):
            self._watching_from, self._kept = arrival, {"rgb": [], "thermal": []}
        if arrival > self._watching_from + _WATCHED_SECONDS or (picture := thumbnail(message)) is None:
            return
        self._kept[camera].append((stamp, picture))
        if arrival > self._voted_at + _VOTE_SECONDS and all(self._kept.values()):
            self._voted_at = arrival
            self._vote()

    def _vote(self) -> None:
        difference, present = self.arrivals.value, self.value
        offsets = present + np.arange(-LONGEST_DELAY - 0.05, LONGEST_DELAY + 0.05, _CANDIDATE_STEP)
        if (matches := motion_matches(self._kept["rgb"], self._kept["thermal"], offsets)) is None:
            return
        matches -= np.median(matches)
        if (best := matches.max()) < _CLEAR_PEAK:
            return
        # The plain explanations are the stamps and the arrivals. While both fit, the images have not decided.
        enough = min(_NEARLY_AS_GOOD * best, best - _CLEAR_PEAK / 2)
        fitting = {one for one in (present, difference) if matches[np.abs(offsets - one).argmin()] >= enough}
        if len(fitting) < 2:
            self._decided = difference, fitting.pop() if fitting else float(offsets[matches == best].mean())
