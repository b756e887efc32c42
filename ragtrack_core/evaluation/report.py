"""An evaluation as one HTML page, with JSON and CSV beside it."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from ragtrack_core.evaluation.metrics import Measured, by_sequence
from ragtrack_core.evaluation.summary import Evaluation
from ragtrack_core.files import write_text
from ragtrack_core.interrupts import uninterrupted
from ragtrack_core.io.footage import Sample
from ragtrack_core.io.pages import write_page
from ragtrack_core.result import Box
from ragtrack_core.sensors.drawing import data_url, draw_box
from ragtrack_core.sensors.rig import Rig

_TIMELINE_POINTS = 400
_THUMBNAILS_A_SEQUENCE, _SEQUENCES_WITH_THUMBNAILS = 3, 40
REPORTS = ("report.html", "report.json", "report.csv")
_LOST_BELOW = 0.1


def _timeline(one: Measured) -> dict[str, Any]:
    """IoU and states over a run, with the horizontal axis from 0 to 1."""
    length, frames = len(one.overlap), np.flatnonzero(one.present)
    buckets = np.array_split(frames, min(max(1, len(frames)), _TIMELINE_POINTS))
    points = [(bucket[0] / length, one.overlap[bucket].min()) for bucket in buckets if len(bucket)]
    bands, position = [], 0
    for state, stretch in groupby(one.run.states[:length]):
        count = len(list(stretch))
        if state != "tracking":
            bands.append((state, position / length, count / length))
        position += count
    return {"points": points, "bands": bands, "texts": one.run.texts, "start": one.run.start, "length": length}


def _losses(one: Measured) -> list[int]:
    """The frames at which the box left the target or the tracker gave it up."""
    frames = np.flatnonzero(one.present)
    lost = one.overlap[frames] < _LOST_BELOW
    if one.run.states:
        lost |= np.array(one.run.states)[frames] == "lost"
    return frames[1:][lost[1:] & ~lost[:-1]][:_THUMBNAILS_A_SEQUENCE].tolist()


def _thumbnails(one: Measured, truths: np.ndarray, footage: Callable[[int], Iterator[Sample]]) -> list[tuple[int, str]]:
    losses = _losses(one)
    if not losses:
        return []
    pictures = []
    for index, sample in enumerate(islice(footage(one.run.start + losses[0]), losses[-1] - losses[0] + 1), losses[0]):
        if index in losses and (sample.rgb or sample.thermal):
            frame = Rig(screened=False).frame(sample.rgb, sample.thermal)
            picture = frame.picture(next(iter(frame.views)), 320)
            scale = picture.shape[1] / frame.size[0]
            for box, colour in (
                (truths[0, one.run.start + index], (40, 220, 90)),
                (one.run.boxes[index], (240, 60, 60)),
            ):
                draw_box(picture, Box(*np.nan_to_num(box).clip(-1e5, 1e5)).scaled(scale, scale), colour, 1)
            pictures.append((one.run.start + index, data_url(picture)))
    return pictures


def _as_text(cell: str) -> str:
    """A name that starts like a formula must not run as one in a spreadsheet."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _table(details: dict[str, Any]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, ["tracker", "sequence", "pr", "npr", "sr"], lineterminator="\n")
    writer.writeheader()
    for tracker, figures in details["trackers"].items():
        for sequence, scores in figures["by_sequence"].items():
            writer.writerow({"tracker": _as_text(tracker), "sequence": _as_text(sequence), **scores})
    return text.getvalue()


def is_report_of(folder: Path, title: str, trackers: Iterable[str]) -> bool:
    try:
        details = json.loads((folder / "report.json").read_bytes())
        return details["title"] == title and set(details["trackers"]) <= set(trackers)
    except (OSError, ValueError, KeyError, TypeError):
        return False


def write_report(evaluation: Evaluation, folder: Path) -> Path:
    details = evaluation.details()
    subject = next(iter(evaluation.measured))
    first_runs = {name: runs[0] for name, runs in by_sequence(evaluation.measured[subject]).items()}
    scores = details["trackers"][subject]["by_sequence"]
    worst_first = sorted(first_runs, key=lambda name: scores[name]["sr"])
    thumbnails = {
        name: _thumbnails(first_runs[name], evaluation.truths[name], evaluation.footage[name])
        for name in worst_first[:_SEQUENCES_WITH_THUMBNAILS]
        if name in evaluation.footage
    }
    timelines = {name: _timeline(first_runs[name]) for name in worst_first}
    values = {"subject": subject, "timelines": timelines, "thumbnails": thumbnails, "protocol": evaluation.protocol}
    with uninterrupted():
        write_text(folder / "report.json", json.dumps(details, indent=1))
        write_text(folder / "report.csv", _table(details))
        write_page(folder / "report.html", "report.html", **details, **values)
    return folder / "report.html"
