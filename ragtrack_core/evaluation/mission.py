"""What a recorded mission says of its targets, cameras, latency and path. Times are seconds from its start."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.io.bag import Bag
from ragtrack_core.io.bag_detections import detections_of
from ragtrack_core.io.message_types import DETECTION, DETECTIONS, FIX, result_of
from ragtrack_core.result import Result, State

TARGETS, STATUS, PREVIEW = (f"ragtrack/msg/{name}" for name in ("Targets", "TrackStatus", "Preview"))
_NAMES = {
    TARGETS: "targets",
    STATUS: "status",
    PREVIEW: "preview",
    DETECTIONS: "detections",
    DETECTION: "detection",
    "std_msgs/msg/String": "description",
    "vision_msgs/msg/Detection3DArray": "detections_3d",
    FIX: "fix",
}
_DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
_LONGEST_SILENCE = 2.5
"""Messages that are further apart belong to two stretches."""
_LOST_AFTER = 0.7
"""Where a bag has only detections, a target without one for this long counts as lost."""


@dataclass
class Stretch:
    what: str
    start: float
    end: float


def _extend(stretches: list[Stretch], what: str, time: float, joins: bool = False) -> None:
    """With `joins`, a change ends the last stretch at this time."""
    is_recent = bool(stretches) and time - stretches[-1].end < _LONGEST_SILENCE
    if is_recent and (joins or stretches[-1].what == what):
        stretches[-1].end = time
    if not (is_recent and stretches[-1].what == what):
        stretches.append(Stretch(what, time, time))


@dataclass
class Story:
    """Of one target."""

    states: list[Stretch] = field(default_factory=list)
    texts: list[tuple[float, str]] = field(default_factory=list)
    positions: list[tuple[float, float, float]] = field(default_factory=list)
    """Time, x and y."""

    def events(self) -> Iterator[tuple[float, str]]:
        """Its start, each loss at the last moment that it was tracked, and each find."""
        tracked, is_lost = None, False
        for stretch in self.states:
            if stretch.what == "tracking":
                if tracked is None or is_lost:
                    yield stretch.start, "Found" if is_lost else "Started"
                tracked, is_lost = stretch, False
            elif stretch.what == "lost" and not is_lost:
                is_lost = True
                if tracked:
                    yield tracked.end, "Lost"


def tracker_topics(bag: Bag, namespace: str | None) -> dict[str, str]:
    """By their type."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for kind, name in _NAMES.items():
        for topic in bag.topics(kind):
            if match := re.fullmatch(rf"(.*?)/?ragtrack/{name}", topic):
                found[match[1].strip("/")][kind] = topic
    if namespace is None and len(found) > 1:
        raise InputError(f"choose a tracker with --namespace; {bag.path} has: {', '.join('/' + one for one in found)}")
    topics = next(iter(found.values()), {}) if namespace is None else found[namespace.strip("/")]
    if not {TARGETS, PREVIEW, DETECTIONS, DETECTION} & topics.keys():
        raise InputError(
            f"{bag.path} has none of a tracker's results. Record with record:=FOLDER, or add them with "
            "`ragtrack track BAG --output-bag NEW`"
        )
    return topics


class Mission:
    def __init__(self, bag: Bag, namespace: str | None = None) -> None:
        self.bag, self.topics = bag, tracker_topics(bag, namespace)
        self.origin, self.seconds = 0, 0.0
        self.stories: dict[str, Story] = defaultdict(Story)
        self.faults: dict[str, list[Stretch]] = defaultdict(list)
        """By their source."""
        self.latencies: list[tuple[float, float]] = []
        self.fixed_frame, self.last_fix = "", (np.nan, np.nan)
        self._source = next(kind for kind in (TARGETS, PREVIEW, DETECTIONS, DETECTION) if kind in self.topics)
        self._owner = self.topics[self._source].strip("/").rpartition("/")[0]
        self._seen: dict[str, tuple[float, Result]] = {}
        self._text, self._cameras_in_use = "", set[str]()
        wanted = [topic for kind, topic in self.topics.items() if kind != PREVIEW or kind == self._source]
        for topic, time, content in bag.messages([*wanted, *bag.topics(_DIAGNOSTICS)]):
            self.origin = self.origin or time
            self.seconds = max(self.seconds, (time - self.origin) / 1e9)
            self._take(bag.types[topic], time, content)

    def results_of(self, content: Any, received: int) -> list[Result]:
        """In a message of the `source` topic."""
        if self._source in (TARGETS, PREVIEW):
            return list(map(result_of, content.targets))
        found = detections_of(content, received)
        return [Result(one.box, one.score, State.TRACKING, one.id or "1") for one in found if one.box]

    @property
    def cameras(self) -> list[str]:
        return sorted(self._cameras_in_use)

    @property
    def source(self) -> str:
        return self.topics[self._source]

    def _take(self, kind: str, received: int, content: Any) -> None:
        now = self.seconds
        if kind == self._source:
            self._note_results(self.results_of(content, received))
        elif kind == STATUS:
            self.latencies += [(now, content.latency_ms)] * (content.latency_ms > 0)
            for camera in ("rgb", "thermal"):
                status = getattr(content, camera)
                self._cameras_in_use |= {camera} if status != "missing" else set()
                if status not in ("ok", "out_of_view") and camera in self._cameras_in_use:
                    _extend(self.faults[f"{camera} camera"], status, now)
        elif kind == _DIAGNOSTICS:
            for one in content.status:
                if one.level and one.name.startswith((f"{self._owner}:", f"{self._owner}_")):
                    stretches = self.faults[one.name.split(": ")[-1]]
                    # A message whose figures change is still the same fault.
                    same = stretches and re.sub(r"\d", "", stretches[-1].what) == re.sub(r"\d", "", one.message)
                    _extend(stretches, stretches[-1].what if same else one.message, now)
        elif kind == FIX:
            self.last_fix = content.latitude, content.longitude
        elif _NAMES[kind] == "description":
            self._text = content.data
        elif _NAMES[kind] == "detections_3d":
            self.fixed_frame = content.header.frame_id
            for one in content.detections:
                self.stories[one.id].positions.append((now, one.bbox.center.position.x, one.bbox.center.position.y))

    def _note_results(self, results: list[Result]) -> None:
        now = self.seconds
        if self._source in (DETECTIONS, DETECTION):
            self._seen |= {one.id: (now, one) for one in results}
            results = [
                replace(
                    one, state=one.state if at == now else State.LOST if now - at > _LOST_AFTER else State.UNCERTAIN
                )
                for at, one in self._seen.values()
            ]
            results[:1] = [replace(one, text=self._text) for one in results[:1]]
        for result in results:
            story = self.stories[result.id]
            _extend(story.states, str(result.state), now, joins=True)
            if result.text != (story.texts[-1][1] if story.texts else ""):
                story.texts.append((now, result.text))
