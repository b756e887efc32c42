"""A mission as one page, with its video beside it."""

import secrets
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ragtrack_core.evaluation.mission import Mission
from ragtrack_core.files import replacing
from ragtrack_core.io.pages import write_page
from ragtrack_core.io.video_writer import video_writer
from ragtrack_core.sensors.drawing import data_url

PAGE, VIDEO = "review.html", "review.mp4"
_MOST_PICTURES, _PICTURE_WIDTH = 200, 520
_CHART_POINTS, _PATH_POINTS, _PATH_SIDE = 500, 2000, 400
_NOMINAL_RATE = 10


def _events(mission: Mission) -> list[dict[str, Any]]:
    events = [(time, id, what) for id, story in mission.stories.items() for time, what in story.events()]
    return [{"time": time, "id": id, "what": what} for time, id, what in sorted(events)]


def _write_video(
    pictures: Iterable[tuple[float, np.ndarray]], events: list[dict[str, Any]], path: Path
) -> float | None:
    """Gives each loss the picture before it, and each find the one after. Returns the first picture's time."""
    waiting, first, previous = events[:_MOST_PICTURES][::-1], None, None

    def illustrate(picture: np.ndarray) -> None:
        scale = min(1, _PICTURE_WIDTH / picture.shape[1])
        waiting.pop()["picture"] = data_url(cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))

    with ExitStack() as files:
        for time, picture in pictures:
            if first is None:
                first, write = (
                    time,
                    files.enter_context(video_writer(files.enter_context(replacing(path)), _NOMINAL_RATE)),
                )
            write(picture, time)
            while waiting and waiting[-1]["time"] <= time:
                illustrate(previous if waiting[-1]["what"] == "Lost" and previous is not None else picture)
            previous = picture
    while waiting and previous is not None:
        illustrate(previous)
    return first


def _latency(mission: Mission) -> dict[str, Any] | None:
    if not mission.latencies:
        return None
    rows = np.array(mission.latencies)
    median, p99, worst = np.percentile(rows[:, 1], (50, 99, 100))
    peaks = [(part[0, 0], part[:, 1].max()) for part in np.array_split(rows, min(len(rows), _CHART_POINTS))]
    return {"median": median, "p99": p99, "worst": worst, "frames": len(rows), "peaks": peaks}


def _paths(mission: Mission) -> dict[str, Any] | None:
    """Seen from above, in a square, and broken where a target had no position for a second."""
    tracks = {id: np.array(story.positions) for id, story in mission.stories.items() if story.positions}
    if not (tracks := {id: kept for id, rows in tracks.items() if len(kept := rows[np.isfinite(rows).all(1)])}):
        return None
    places = np.vstack(list(tracks.values()))[:, 1:]
    middle, metres = (places.min(0) + places.max(0)) / 2, max(1.0, 1.15 * np.ptp(places, axis=0).max())
    lines = {}
    for id, rows in tracks.items():
        pieces = np.split(rows, np.flatnonzero(np.diff(rows[:, 0]) > 1) + 1)
        step = 1 + len(rows) // _PATH_POINTS
        lines[id] = [(_PATH_SIDE * (0.5 + (one[::step, 1:] - middle) * (1, -1) / metres)).tolist() for one in pieces]
    return {"lines": lines, "metres": metres, "side": _PATH_SIDE, "middle": middle.tolist()}


def write_review(mission: Mission, pictures: Iterable[tuple[int, np.ndarray]], folder: Path) -> Path:
    events = _events(mission)
    timed = (((time - mission.origin) / 1e9, picture) for time, picture in pictures)
    video_start = _write_video(timed, events, folder / VIDEO)
    shares: dict[str, Counter[str]] = {id: Counter() for id in mission.stories}
    for id, story in mission.stories.items():
        for stretch in story.states:
            shares[id][stretch.what] += stretch.end - stretch.start  # type: ignore[assignment]
    faults = [(one, source) for source, stretches in mission.faults.items() for one in stretches]
    write_page(
        folder / PAGE,
        "mission.html",
        title=mission.bag.path.resolve().name,
        nonce=secrets.token_urlsafe(),
        mission=mission,
        seconds=max(mission.seconds, 1e-3),
        video=VIDEO if video_start is not None else None,
        video_start=video_start or 0,
        events=events,
        shares=shares,
        faults=sorted(faults, key=lambda fault: fault[0].start),
        latency=_latency(mission),
        paths=_paths(mission),
    )
    return folder / PAGE
