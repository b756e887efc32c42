"""Tracked targets' paths through the world, from their bag's CameraInfo, TF, depth and fixes."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.geometry.earth import Place
from ragtrack_core.geometry.locator import Located, Locator
from ragtrack_core.geometry.ranging import Ranging
from ragtrack_core.geometry.sight import Sight
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.io.footage import Sample
from ragtrack_core.io.message_types import COMPRESSED_IMAGE, FIX, IMAGE, TRANSFORMS
from ragtrack_core.result import Result
from ragtrack_core.sensors.lens import Lens
from ragtrack_core.sensors.topics import is_static

_READ_AHEAD = 0.3
"""Seconds of the recording that the other topics are read beyond the image."""


class Setup(NamedTuple):
    fixed_frame: str
    depth_topic: str | None
    fix_topic: str | None
    enu_frame: str | None
    ranging: Ranging


class Waypoint(NamedTuple):
    stamp: int
    frame: int
    id: str
    bearing: np.ndarray
    located: Located | None
    place: Place | None


class Paths:
    """Call it with every frame."""

    def __init__(self, footage: BagFootage, setup: Setup, start: int) -> None:
        bag, self._frame = footage.bag, start
        self._depth = setup.depth_topic and bag.find(setup.depth_topic, IMAGE, COMPRESSED_IMAGE)
        fixes = [bag.find(setup.fix_topic, FIX)] if setup.fix_topic else bag.topics(FIX)
        if setup.enu_frame and len(fixes) != 1:
            raise InputError(f"choose the robot's fix with --fix-topic; {bag.path} has: {', '.join(fixes) or 'none'}")
        self._locator = Locator(setup.fixed_frame, setup.ranging, bool(self._depth), setup.enu_frame or "")
        if self._locator.has_source and not footage.info_topics:
            raise InputError(f"positions need CameraInfo, and {bag.path} has none beside its cameras")
        if setup.enu_frame and not self._locator.has_source:
            raise InputError("--enu-frame needs a range: give --depth-topic, --ground-height or --target-height")
        moves = bag.topics(TRANSFORMS) if self._locator.has_source else []
        # These hold for all time, however late they were recorded.
        for message in bag.messages(list(filter(is_static, moves))):
            self._locator.transforms.add(message.content, static=True)
        others = [topic for topic in moves if not is_static(topic)] + fixes * bool(setup.enu_frame)
        self._types, self._messages = bag.types, bag.messages([*others, *filter(None, [self._depth])])
        self._next = next(self._messages, None)
        self._lens: Lens | None = None
        self._has_had_rgb = False
        self.waypoints: list[Waypoint] = []
        self.problems: dict[str, list[str]] = defaultdict(list)
        """Those of one kind together."""

    def __call__(self, sample: Sample, results: list[Result]) -> None:
        self._has_had_rgb |= sample.rgb is not None
        view = sample.rgb if self._has_had_rgb else sample.thermal
        self._lens = view.lens if view else self._lens
        self._read_until(sample.arrival + _READ_AHEAD)
        self.waypoints += filter(None, (self._waypoint(sample, result) for result in results if result.seen))
        self._frame += 1

    def _read_until(self, seconds: float) -> None:
        while (message := self._next) and message.time <= seconds * 1e9:
            if (kind := self._types[message.topic]) == TRANSFORMS:
                self._locator.transforms.add(message.content, static=False)
            else:
                (self._locator.add_fix if kind == FIX else self._locator.add_depth)(message.content)
            self._next = next(self._messages, None)

    def _waypoint(self, sample: Sample, result: Result) -> Waypoint | None:
        sight = located = place = None
        try:
            if self._lens is None:
                raise InputError("the camera's CameraInfo has no focal length")
            sight = Sight(result.box, self._lens)
            if self._locator.has_source:
                located = self._locator.locate(result.id, sight, sample.stamp, sample.frame_id)
            if located and self._locator.enu_frame:
                place = self._locator.place(located, sample.stamp)[0]
        except InputError as error:
            self.problems[re.sub(r"[\d.]+", "", str(error))].append(str(error))
        return Waypoint(sample.stamp, self._frame, result.id, sight.ray, located, place) if sight else None
