"""Precision and success, by each benchmark's own rules."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.run import Run

PIXELS = np.arange(51)
NORMALISED = np.arange(51) / 100
WRONG_BELOW, FOUND_FROM = 0.1, 0.3
Curves = dict[str, np.ndarray]


@dataclass(frozen=True)
class Protocol:
    both_truths: bool = True
    absent: str = "skip"
    """Frames with no target are skipped, counted as any other, or (`hit`) hit for precision and miss for success."""
    pixels: int = 20
    repair: bool = False
    """The first frame is the ground truth, and an empty result repeats the one before."""
    normalised: bool = False
    takes_short: bool = False
    """A result that ends early is scored on the frames that it has."""
    pooled: bool = False
    """GTOT's way: whole pixels, all frames in one pool, error strictly below the threshold, and a trapezoid area."""

    @property
    def overlaps(self) -> np.ndarray:
        return np.linspace(0, 1, 51 if self.pooled else 21)


PROTOCOLS: dict[str | None, Protocol] = {
    None: Protocol(),
    "lasher": Protocol(both_truths=False, absent="hit", repair=True, normalised=True),
    "rgbt234": Protocol(absent="count", takes_short=True),
    "rgbt210": Protocol(both_truths=False, absent="count", takes_short=True),
    "gtot": Protocol(absent="count", pixels=5, takes_short=True, pooled=True),
    "vtuav": Protocol(),
}


def iou(boxes: np.ndarray, truths: np.ndarray) -> np.ndarray:
    corner = np.maximum(boxes[..., :2], truths[..., :2])
    far_corner = np.minimum(boxes[..., :2] + boxes[..., 2:], truths[..., :2] + truths[..., 2:])
    shared = np.clip(far_corner - corner, 0, None).prod(-1)
    union = boxes[..., 2:].prod(-1) + truths[..., 2:].prod(-1) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=shared > 0).clip(max=1)


@dataclass(frozen=True)
class Measured:
    """A run beside its ground truth, frame by frame."""

    run: Run
    overlap: np.ndarray
    error: np.ndarray
    normalised_error: np.ndarray
    labelled: np.ndarray
    present: np.ndarray
    counted: np.ndarray


def _repaired(boxes: np.ndarray, first: np.ndarray) -> np.ndarray:
    boxes = np.vstack([first, boxes[1:]])
    sound = ~np.isnan(boxes).any(1) & (boxes[:, 2:] > 0).all(1)
    return boxes[np.maximum.accumulate(np.where(sound, np.arange(len(boxes)), 0))]


def measure(run: Run, truths: np.ndarray, protocol: Protocol) -> Measured:
    truths = truths[: None if protocol.both_truths else 1, run.start :]
    truths = truths[:, : len(run.boxes)] if protocol.takes_short else truths
    frames = truths.shape[1]
    if len(run.boxes) < frames:
        raise InputError(f"{run.sequence}: the result has {len(run.boxes)} frames, but the ground truth has {frames}")
    boxes = np.array(run.boxes, float)[:frames]
    boxes = _repaired(boxes, truths[0, 0]) if protocol.repair else boxes
    boxes = np.floor(boxes + 0.5) if protocol.pooled else boxes
    labelled = np.asarray(~np.isnan(truths).any(2).all(0))
    exists = (truths[..., 0 if protocol.absent == "hit" else 2 :] > 0).all(2)
    present = np.asarray(exists.any(0))
    offset = boxes[:, :2] + boxes[:, 2:] / 2 - truths[..., :2] - truths[..., 2:] / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        distances = [np.hypot(*vectors.transpose(2, 0, 1)) for vectors in (offset, offset / truths[..., 2:])]
    usable = exists | (protocol.absent == "count")
    error, normalised = (np.where(usable & ~np.isnan(distance), distance, np.inf).min(0) for distance in distances)
    overlap = iou(boxes, truths).max(0)
    if protocol.absent == "hit":
        error, normalised, overlap = (np.where(present, values, 0) for values in (error, normalised, overlap))
    counted = labelled & (present | (protocol.absent != "skip"))
    if not counted.any():
        raise InputError(f"{run.sequence}: the ground truth has no frame with a target")
    return Measured(run, overlap, error, normalised, labelled, present, counted)


def _curves(group: Sequence[Measured], protocol: Protocol) -> Curves:
    error, normalised, overlap = (
        np.sort(np.concatenate([getattr(one, name)[one.counted] for one in group]))
        for name in ("error", "normalised_error", "overlap")
    )
    return {
        "precision": np.searchsorted(error, PIXELS, "left" if protocol.pooled else "right") / len(error),
        "normalised": np.searchsorted(normalised, NORMALISED, "right") / len(error),
        "success": 1 - np.searchsorted(overlap, protocol.overlaps, "right") / len(error),
    }


def _mean(curves: Sequence[Curves]) -> Curves:
    return {name: np.mean([one[name] for one in curves], 0) for name in curves[0]}


def by_sequence(measured: Sequence[Measured]) -> dict[str, list[Measured]]:
    groups = defaultdict(list)
    for one in measured:
        groups[one.run.sequence].append(one)
    return groups


def curves(measured: Sequence[Measured], protocol: Protocol) -> Curves:
    """The mean over a sequence's runs and then over sequences, unless the protocol pools frames."""
    if protocol.pooled:
        return _curves(measured, protocol)
    return _mean([_mean([_curves([one], protocol) for one in runs]) for runs in by_sequence(measured).values()])


def scores(measured: Sequence[Measured], protocol: Protocol) -> dict[str, float]:
    """In percent."""
    mean = curves(measured, protocol)
    success = mean["success"]
    values = {"pr": mean["precision"][protocol.pixels]}
    if protocol.normalised:
        values["npr"] = mean["normalised"][20]
    values["sr"] = ((success[1:] + success[:-1]) / 2 if protocol.pooled else success).mean()
    return {name: round(100 * float(value), 2) for name, value in values.items()}


def long_term(measured: Sequence[Measured]) -> dict[str, float]:
    """VOT's long-term measures at the tracker's own threshold: mean IoU where it reports, and where the target is."""
    precision, recall = [], []
    for one in measured:
        reported = one.run.seen[: len(one.overlap)] & one.labelled
        total = one.overlap[reported].sum()
        precision.append(total / max(1, reported.sum()))
        recall.append(total / max(1, one.present.sum()))
    p, r = float(np.mean(precision)), float(np.mean(recall))
    values = {"precision": p, "recall": r, "f_score": 2 * p * r / (p + r) if p + r else 0.0}
    return {name: round(100 * value, 2) for name, value in values.items()}


def identity(overlap: np.ndarray, tracking: np.ndarray, present: np.ndarray) -> tuple[float, float]:
    """Of one run's labelled frames: the share of `tracking` ones that are wrong, and of present ones that are found."""
    wrong, found = tracking & (overlap < WRONG_BELOW), tracking & (overlap >= FOUND_FROM)
    return wrong.sum() / max(1, tracking.sum()), found.sum() / max(1, present.sum())


def wrong_and_found(measured: Sequence[Measured]) -> dict[str, float]:
    """In percent, as the mean over runs."""
    runs = [(one.overlap, one.run.seen[: len(one.overlap)] & one.labelled, one.present) for one in measured]
    wrong, found = np.mean([identity(*run) for run in runs], 0).tolist()
    return {"wrong": round(100 * wrong, 2), "found": round(100 * found, 2)}


def latency(runs: Sequence[Run]) -> dict[str, float]:
    times = [value for run in runs for value in run.milliseconds]
    if not times:
        return {}
    median, p99 = np.percentile(times, (50, 99)).round(2).tolist()
    return {"median_ms": median, "p99_ms": p99, "dropped": sum(run.dropped for run in runs)}
