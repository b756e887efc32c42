"""A robot's frames over time, from TF messages. Stamps are in nanoseconds, and quaternions are x, y, z, w."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from operator import itemgetter
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.sensors.pairing import nanoseconds

KEPT_SECONDS = 10
MAX_FRAMES, _MOST_SAMPLES = 2000, 20_000
_LONGEST_GAP = 1.5
"""Seconds between two samples, beyond which a link that has moved is unknown between them."""
_CARRIED_ON = 0.06
Values = tuple[float, ...]


class NoTransform(InputError):
    """The frames are not connected at that time, or not yet."""


class Pose(NamedTuple):
    """Takes points of one frame to another."""

    rotation: np.ndarray = np.eye(3)
    position: np.ndarray = np.zeros(3)

    def then(self, outer: "Pose") -> "Pose":
        return Pose(outer.rotation @ self.rotation, outer.rotation @ self.position + outer.position)

    @property
    def inverse(self) -> "Pose":
        return Pose(self.rotation.T, -self.rotation.T @ self.position)


def rotation_of(quaternion: Sequence[float]) -> np.ndarray:
    x, y, z, w = quaternion
    s = 2 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w)],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w)],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y)],
        ]
    )


def _blend(first: Values, second: Values, share: float) -> Values:
    """Along a line, and along the shorter arc."""
    dot = sum(a * b for a, b in zip(first[3:], second[3:], strict=True))
    angle = max(math.acos(min(abs(dot), 1)), 1e-6)
    weights = math.sin((1 - share) * angle), math.copysign(1, dot) * math.sin(share * angle)
    position = (a + share * (b - a) for a, b in zip(first[:3], second[:3], strict=True))
    return *position, *(weights[0] * a + weights[1] * b for a, b in zip(first[3:], second[3:], strict=True))


class _Link(NamedTuple):
    parent: str
    static: bool
    samples: list[tuple[int, Values]]


class TransformTree:
    """It keeps the last ten seconds, and can be shared by threads."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        self._lock = RLock()

    def add(self, message: Any, static: bool) -> None:
        """A tf2_msgs/TFMessage. Transforms that are not finite, or not rotations, are left out."""
        for one in message.transforms:
            child, parent = one.child_frame_id.lstrip("/"), one.header.frame_id.lstrip("/")
            t, q = one.transform.translation, one.transform.rotation
            norm = math.hypot(q.x, q.y, q.z, q.w)
            if abs(norm - 1) < 0.05 and math.isfinite(t.x + t.y + t.z) and child != parent:
                values = t.x, t.y, t.z, q.x / norm, q.y / norm, q.z / norm, q.w / norm
                with self._lock:
                    self._add(child, parent, static, nanoseconds(one.header.stamp), values)

    def _add(self, child: str, parent: str, static: bool, stamp: int, values: Values) -> None:
        link = self._links.pop(child, None)
        # A stamp from long ago is a bag that has looped.
        if not link or static or link[:2] != (parent, static) or stamp < link.samples[-1][0] - _LONGEST_GAP * 1e9:
            link = _Link(parent, static, [])
        self._links[child], samples = link, link.samples
        at = bisect_left(samples, stamp, key=itemgetter(0))
        samples[at : at + (at < len(samples) and samples[at][0] == stamp)] = [(stamp, values)]
        expired = bisect_left(samples, samples[-1][0] - KEPT_SECONDS * 10**9, key=itemgetter(0))
        del samples[: max(expired, len(samples) - _MOST_SAMPLES)]
        if len(self._links) > MAX_FRAMES:
            del self._links[next((name for name, old in self._links.items() if not old.static), child)]

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent, and so on."""
        line = [frame.lstrip("/")]
        with self._lock:
            while (link := self._links.get(line[-1])) and link.parent not in line:
                line.append(link.parent)
        return line

    def pose(self, frame: str, within: str, stamp: int, ahead: float = 0) -> Pose:
        """Of one frame within another. A link's motion is carried on for at most `ahead` seconds."""
        with self._lock:
            lines = self.ancestry(frame), self.ancestry(within)
            if (common := next((name for name in lines[0] if name in lines[1]), None)) is None:
                raise NoTransform(f"TF does not connect {frame!r} to {within!r}")
            chains = [[self._at(child, stamp, ahead) for child in line[: line.index(common)]] for line in lines]
        poses = [Pose(), Pose()]
        for side, chain in enumerate(chains):
            for values in chain:
                poses[side] = poses[side].then(Pose(rotation_of(values[3:]), np.array(values[:3])))
        return poses[0].then(poses[1].inverse)

    def orientation(self, frame: str, stamp: int) -> np.ndarray | None:
        """In `odom`, which never jumps, or else in the tree's root. This does not wait for TF."""
        line = self.ancestry(frame)
        still = next((name for name in line if name.rpartition("/")[2] == "odom"), line[-1])
        try:
            return self.pose(frame, still, stamp, _CARRIED_ON).rotation if len(line) > 1 else None
        except NoTransform:
            return None

    def _at(self, child: str, stamp: int, ahead: float) -> Values:
        parent, static, samples = self._links[child]
        at = min(bisect_left(samples, stamp, key=itemgetter(0)), len(samples) - 1)
        if static or samples[at][0] == stamp:
            return samples[at][1]
        (start, first), (stop, second) = samples[max(0, at - 1)], samples[at]
        known = start < stamp <= stop + ahead * 1e9 and start < stop
        if not known or (stop - start > _LONGEST_GAP * 1e9 and first != second):
            nearest = min(abs(stamp - start), abs(stamp - stop)) / 1e9
            raise NoTransform(f"TF has no {parent} to {child} at the image's stamp; the nearest is {nearest:.2f} s off")
        return _blend(first, second, (stamp - start) / (stop - start))
