"""A bag's ground truth, and runs made of detections that were published rather than returned."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.metrics import FOUND_FROM
from ragtrack_core.evaluation.run import Run
from ragtrack_core.io.bag_detections import (
    Detection,
    by_frame,
    find_truth_topic,
    labelled_track,
    of_tracks,
    read_detections,
)
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.io.labels.boxes import read_truth
from ragtrack_core.io.labels.tracks import Choice, Length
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
            raise InputError(f"{footage.bag.path} has no readable images on {next(iter(footage.topics.values()))}")
        return cls(*np.array(rows, np.int64).T)


def read_truths(footage: BagFootage, timeline: Timeline, source: str | None, choice: Choice = Choice()) -> np.ndarray:
    """1 x frames x 4 from a box file or a topic; NaN where a frame has no label."""
    bag, truths = footage.bag, np.full((len(timeline.stamps), 4), np.nan)
    if source and source not in bag.types and (Path(source).suffix or Path(source).exists()):
        boxes = read_truth(Path(source), Length(len(truths)), choice)
        if len(boxes) != len(truths):
            bag.warn(f"{source} covers {len(boxes)} frames and the bag has {len(truths)}; scoring those in both")
        truths[: len(boxes)] = boxes[: len(truths)]
    else:
        messages = read_detections(bag, topic := source or find_truth_topic(bag))
        try:
            detections = labelled_track(messages, choice.track)
        except InputError as error:
            raise InputError(f"{topic}: {error}") from error
        for frame, detection in by_frame(detections, timeline.stamps, timeline.arrivals).items():
            truths[frame] = detection.box or (0, 0, 0, 0)
    if not (truths[:, 2:] > 0).all(1).any():
        raise InputError(f"no ground-truth box falls on a frame of {bag.path}")
    return truths[None]


def followed_target(messages: list[list[Detection]], timeline: Timeline, truths: np.ndarray) -> list[Detection]:
    """Of several recorded targets, the one that began on the labelled one, and any that ran before or after it."""
    tracks = defaultdict(list)
    for detection in (one for found in messages for one in found if one.box):
        tracks[detection.id].append(detection)

    def fit(id: str) -> float:
        frames = sorted(by_frame(tracks[id], timeline.stamps, timeline.arrivals).items())
        return next((d.box.iou(Box(*truths[0, at])) for at, d in frames if d.box and truths[0, at, 2] > 0), 0)

    if all(len(found) == 1 for found in messages) and all(len(track) == 1 for track in tracks.values()):
        return [found[0] for found in messages]
    spans: dict[str, tuple[int, int]] = {}
    for id in sorted(tracks, key=lambda id: fit(id) < FOUND_FROM):
        first, last = tracks[id][0].received, tracks[id][-1].received
        if all(last < start or stop < first for start, stop in spans.values()):
            spans[id] = first, last
    return of_tracks(messages, spans)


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
            run.milliseconds.append(round(max(0, frames[frame].received - int(timeline.arrivals[frame])) / 1e6, 3))
        elif frame > start:
            run.dropped += 1
    return run
