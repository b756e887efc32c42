"""A mission's pictures with their boxes, from the best that its bag has."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.mission import PREVIEW, Mission
from ragtrack_core.io.bag_footage import BagFootage, find_cameras
from ragtrack_core.io.message_types import COMPRESSED_IMAGE, IMAGE
from ragtrack_core.live.preview import Preview
from ragtrack_core.sensors.decode import decode_file, decode_message
from ragtrack_core.sensors.drawing import annotated
from ragtrack_core.sensors.frame import Frame, size_of
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_core.sensors.rig import Rig

Pictures = Iterator[tuple[int, np.ndarray]]
"""Each with the time of its recording."""


def _previews(mission: Mission) -> Pictures:
    for _, time, content in mission.bag.messages([mission.topics[PREVIEW]]):
        preview = Preview.from_message(content)
        with suppress(InputError):
            views = {camera: decode_file(data) for camera, data in preview.pictures.items()}
            size = next((size_of(view.pixels) for view in views.values()), preview.size)
            scale = size[0] / preview.size[0], size[1] / preview.size[1]
            results = [replace(one, box=one.box.scaled(*scale)) for one in preview.results]
            yield time, annotated(Frame(views, size), results, mission.cameras or list(views) or ["rgb"])


def _debug_images(mission: Mission, topic: str) -> Pictures:
    for _, time, content in mission.bag.messages([topic]):
        with suppress(InputError):
            view = decode_message(content)
            yield time, view.develop(view.pixels)


def _camera_images(mission: Mission, footage: BagFootage) -> Pictures:
    messages, rig = mission.bag.messages([mission.source]), Rig(screened=False)
    results = {nanoseconds(one.header.stamp): mission.results_of(one, time) for _, time, one in messages}
    for sample in footage.samples():
        if sample.rgb or sample.thermal:
            frame = rig.frame(sample.rgb, sample.thermal, sample.time)
            yield round(sample.arrival * 1e9), annotated(frame, results.get(sample.stamp, []), footage.cameras)


def pictures_of(mission: Mission, rgb_topic: str | None, thermal_topic: str | None) -> Pictures:
    bag, debug = mission.bag, mission.source.rpartition("/")[0] + "/debug_image"
    if not (rgb_topic or thermal_topic):
        if PREVIEW in mission.topics:
            return _previews(mission)
        if topics := [topic for topic in bag.topics(IMAGE, COMPRESSED_IMAGE) if topic.startswith(debug)]:
            return _debug_images(mission, topics[0])
    try:
        return _camera_images(mission, BagFootage(bag, find_cameras(bag, rgb_topic, thermal_topic)))
    except InputError as error:
        if rgb_topic or thermal_topic:
            raise
        bag.warn(f"there is no video: {error}")
        return iter(())
