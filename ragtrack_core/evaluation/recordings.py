"""A bag's ground truth, and runs made of detections that were published rather than returned."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.run import Run
from ragtrack_core.io.bag_detections import Detection, by_frame, find_truth_topic, read_detections
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.io.tables import read_boxes
from ragtrack_core.result import Box, Result, State


@dataclass(frozen=True)
class Timeline:
    """Each frame's header stamp and arrival, in nanoseconds."""

    stamps: np.ndarray
    arrivals: np.ndarray

    @classmethod
    def of(cls, footage: BagFootage) -> "Timeline":
        rows = [(pair.stamp, round(pair.arrival * 1e9)) for pair in footage.pairs()]
        if not rows:
            raise InputError(f"{footage.bag.path} has no readable images")
        return cls(*np.array(rows, np.int64).T)


def read_truths(footage: BagFootage, timeline: Timeline, source: str | None) -> np.ndarray:
    """1 x frames x 4 from a box file or a topic; NaN where a frame has no label."""
    bag, truths = footage.bag, np.full((len(timeline.stamps), 4), np.nan)
    if source and source not in bag.types and (Path(source).suffix or Path(source).exists()):
        boxes = read_boxes(Path(source))
        if len(boxes) != len(truths):
            bag.warn(f"{source} covers {len(boxes)} frames and the bag has {len(truths)}; scoring those in both")
        truths[: len(boxes)] = boxes[: len(truths)]
    else:
        detections = list(read_detections(bag, source or find_truth_topic(bag)))
        for frame, detection in by_frame(detections, timeline.stamps, timeline.arrivals).items():
            truths[frame] = detection.box or (0, 0, 0, 0)
    if not (truths[:, 2:] > 0).all(1).any():
        raise InputError(f"no ground-truth box falls on a frame of {bag.path}")
    return truths[None]


def published_run(
    name: str, detections: Sequence[Detection], timeline: Timeline, start: int, first: Box, as_known: bool
) -> Run:
    """A frame gets its own detection, or the last one before it if it has none.

    With `as_known`, it gets the newest one that was received before the next frame was due: live SR.
    """
    frames = by_frame(detections, timeline.stamps, timeline.arrivals)
    run, result = Run(name, start), Result(first, 1.0, State.TRACKING)
    arriving = sorted((frames[frame] for frame in frames if frame > start), key=lambda d: -d.received)
    period = np.median(np.diff(timeline.arrivals[start:])) if len(timeline.arrivals) > start + 1 else np.inf
    due = [*timeline.arrivals[1:], timeline.arrivals[-1] + period]
    for frame in range(start, len(timeline.stamps)):
        known = frames.get(frame) if not as_known else None
        while as_known and arriving and arriving[-1].received < due[frame]:
            known = arriving.pop()
        if known:
            result = Result(known.box or result.box, known.score, State.TRACKING if known.box else State.LOST)
        run.append(result, int(timeline.stamps[frame]))
        if frame in frames:
            run.milliseconds.append(round((frames[frame].received - int(timeline.arrivals[frame])) / 1e6, 3))
        elif frame > start:
            run.dropped += 1
    return run
