"""Detection2D topics of a bag, laid out frame by frame."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.io.bag import Bag
from ragtrack_core.io.labels.tracks import chosen_track
from ragtrack_core.io.message_types import DETECTION, DETECTIONS, box_of
from ragtrack_core.result import Box
from ragtrack_core.sensors.pairing import nanoseconds

_TRUTH = re.compile(r"truth|label|annot|(?<![a-z])gt(?![a-z])")
_EARLY = 0.1
"""In periods: a message without a stamp may be recorded this long before its image."""


class Detection(NamedTuple):
    stamp: int
    received: int
    box: Box | None
    score: float
    id: str = ""


def detections_of(message: Any, received: int) -> list[Detection]:
    """Those of a Detection2D or Detection2DArray, and at least one: an empty array or box gives one with no box."""
    parts = getattr(message, "detections", [message])
    stamp = nanoseconds(message.header.stamp) or next((nanoseconds(part.header.stamp) for part in parts), 0)
    found = []
    for part in (part for part in parts if min(part.bbox.size_x, part.bbox.size_y) > 0):
        score = next((getattr(result, "hypothesis", result).score for result in part.results), 1.0)
        found.append(Detection(stamp, received, box_of(part.bbox), score, getattr(part, "id", "")))
    return found or [Detection(stamp, received, None, 0.0)]


def read_detections(bag: Bag, topic: str) -> list[list[Detection]]:
    """Message by message."""
    if topic not in (topics := bag.topics(DETECTION, DETECTIONS)):
        raise InputError(f"{bag.path} has no detections on {topic}; it has them on: {', '.join(topics) or 'no topic'}")
    return [detections_of(message.content, message.time) for message in bag.messages([topic])]


def of_tracks(messages: list[list[Detection]], ids: Collection[str]) -> list[Detection]:
    """Each message's detection with one of these ids, or else an empty one."""
    return [next((d for d in found if d.id in ids), found[0]._replace(box=None, score=0.0)) for found in messages]


def labelled_track(messages: list[list[Detection]], track: str | None) -> list[Detection]:
    ids = [one.id for found in messages for one in found if one.box]
    if track is None and len(set(ids)) == len(ids) and all(len(found) == 1 for found in messages):
        return [found[0] for found in messages]  # Ids that never repeat only number the messages.
    chosen = chosen_track(dict.fromkeys(ids, ""), track)
    if any(sum(one.id == chosen for one in found) > 1 for found in messages):
        raise InputError("a message has several boxes, and no id tells them apart")
    return of_tracks(messages, [chosen])


def find_truth_topic(bag: Bag) -> str:
    topics = bag.topics(DETECTION, DETECTIONS)
    named = [topic for topic in topics if _TRUTH.search(topic.lower())]
    named = named or [topic for topic in topics if "/ragtrack/" not in topic]
    if len(named) != 1:
        raise InputError(
            f"name a topic or a box file with --ground-truth; {bag.path} has detections on: "
            + (", ".join(topics) or "no topic")
        )
    return named[0]


def by_frame(detections: Sequence[Detection], stamps: np.ndarray, arrivals: np.ndarray) -> dict[int, Detection]:
    """Each detection under the frame with its stamp. Where stamps repeat or are unset, recording time decides."""
    distinct = np.unique(stamps[stamps != 0])
    tolerance = int(np.median(np.diff(distinct)) // 2) if len(distinct) > 1 else 0
    arrivals = np.maximum.accumulate(arrivals)
    early = int(_EARLY * np.median(np.diff(arrivals))) if len(arrivals) > 1 else 0
    alike = defaultdict(list)
    for frame, stamp in enumerate(stamps.tolist()):
        alike[stamp].append(frame)
    frames: dict[int, Detection] = {}
    for detection in detections:
        candidates: Sequence[int] = range(len(stamps))
        if detection.stamp and len(distinct):
            after = int(np.searchsorted(distinct, detection.stamp))
            nearest = min(distinct[max(0, after - 1) : after + 1].tolist(), key=lambda s: abs(s - detection.stamp))
            candidates = alike.get(nearest if abs(nearest - detection.stamp) <= tolerance else 0, [])
        if candidates:
            # The last of them that had arrived.
            frame = candidates[max(0, bisect_right(candidates, detection.received + early, key=arrivals.item) - 1)]
            if detection.box or frame not in frames:
                frames[frame] = detection
    return frames
