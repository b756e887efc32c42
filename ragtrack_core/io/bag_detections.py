"""Detection2D topics of a bag, laid out frame by frame."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.io.bag import Bag
from ragtrack_core.io.message_types import DETECTION, DETECTIONS, box_of
from ragtrack_core.result import Box
from ragtrack_core.sensors.pairing import nanoseconds

_TRUTH = re.compile(r"truth|label|annot|(?<![a-z])gt(?![a-z])")


class Detection(NamedTuple):
    stamp: int
    received: int
    box: Box | None
    score: float


def detection_of(message: Any, received: int) -> Detection:
    """The first target of a Detection2D or Detection2DArray; an empty array or box means none."""
    first = next(iter(getattr(message, "detections", [message])), None)
    stamp = nanoseconds(message.header.stamp)
    if first is None or not min(first.bbox.size_x, first.bbox.size_y) > 0:
        return Detection(stamp, received, None, 0.0)
    score = next((getattr(result, "hypothesis", result).score for result in first.results), 1.0)
    return Detection(stamp, received, box_of(first.bbox), score)


def read_detections(bag: Bag, topic: str) -> Iterator[Detection]:
    if topic not in (topics := bag.topics(DETECTION, DETECTIONS)):
        raise InputError(f"{bag.path} has no detections on {topic}; it has them on: {', '.join(topics) or 'no topic'}")
    return (detection_of(message.content, message.time) for message in bag.messages([topic]))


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
    order = np.argsort(stamps, kind="stable")
    ordered, gaps = stamps[order], np.diff(np.unique(stamps))
    tolerance = int(np.median(gaps) // 2) if len(gaps) else 0
    frames = {}
    for detection in detections:
        near = order[slice(*np.searchsorted(ordered, [detection.stamp - tolerance, detection.stamp + tolerance + 1]))]
        if len(near) > 1:
            distance = np.abs(stamps[near] - detection.stamp)
            near = near[distance == distance.min()]
        if len(near):
            frames[int(near[np.abs(arrivals[near] - detection.received).argmin()])] = detection
    return frames
