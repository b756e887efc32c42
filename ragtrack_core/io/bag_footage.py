"""A bag's cameras as samples, through the pairing and decoding that the node uses."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice, pairwise
from pathlib import Path
from statistics import median

from ragtrack_core.errors import InputError
from ragtrack_core.io.bag import Bag, storage_files
from ragtrack_core.io.footage import Sample
from ragtrack_core.io.message_types import CAMERA_INFO, CAMERA_TYPES, TRANSFORMS
from ragtrack_core.sensors.pairing import Pair, Pairer
from ragtrack_core.sensors.stream import CameraImage, CameraStream
from ragtrack_core.sensors.topics import base_topic, camera_info_topic, is_rectified, is_static, transport_rank
from ragtrack_core.sensors.transforms import TransformTree

_THERMAL = re.compile(r"therm|lwir|boson|lepton|seek|infrared|(?<![a-z])t?ir(?![a-z])")
_NOT_A_CAMERA = re.compile(r"depth|disparity|debug|mask|infra\d")
_PICTURES = re.compile(r"Image|Video|theora|FFMPEG|[Hh]26[45]")
_VISIBLE = re.compile(r"rgb|colou?r|visible")


def _readable_topics(bag: Bag) -> list[str]:
    """The best transport of each camera. One that has none that can be read is named."""
    topics = [topic for topic in sorted(bag.types, key=transport_rank) if bag.counts[topic]]
    best: dict[str, str] = {}
    for topic in (topic for topic in topics if bag.types[topic] in CAMERA_TYPES):
        best.setdefault(base_topic(topic), topic)
    for topic in topics:
        if base_topic(topic) not in best and _PICTURES.search(bag.types[topic]) and not _NOT_A_CAMERA.search(topic):
            bag.warn(f"{topic} is left out: {bag.types[topic]} cannot be read; republish it raw or compressed")
    return sorted(topic for base, topic in best.items() if not _NOT_A_CAMERA.search(base.lower()))


def find_cameras(bag: Bag, rgb: str | None = None, thermal: str | None = None) -> dict[str, str]:
    """Each camera's topic, found by its name unless given. `none` leaves a camera out."""
    images, usable = bag.topics(*CAMERA_TYPES), _readable_topics(bag)
    listing = ", ".join(images) or "none"
    rgb, thermal = (bag.find(given, *CAMERA_TYPES) if given and given != "none" else given for given in (rgb, thermal))
    free = [topic for topic in usable if topic not in (rgb, thermal)]
    guesses = {"thermal": [topic for topic in free if _THERMAL.search(topic.lower())]}
    guesses["rgb"] = [topic for topic in free if topic not in guesses["thermal"]]
    # FLIR also makes visible cameras, so its name means thermal only beside one that is clearly visible.
    if not guesses["thermal"] and not thermal and len(usable) == 2:
        visible = [rgb] if rgb else [topic for topic in free if _VISIBLE.search(topic.lower())]
        if len(visible) == 1 and "flir" in (other := next(t for t in usable if t not in visible)).lower():
            guesses = {"rgb": visible, "thermal": [other]}
    topics = {}
    for camera, given in (("rgb", rgb), ("thermal", thermal)):
        if not given and len(guesses[camera]) > 1:
            raise InputError(f"choose the {camera} camera with --{camera}-topic; the image topics are: {listing}")
        if given != "none" and (topic := given or next(iter(guesses[camera]), None)):
            topics[camera] = topic
    if not topics:
        raise InputError(f"found no camera in {bag.path}; its image topics are: {listing}")
    return topics


@dataclass(frozen=True)
class BagFootage:
    bag: Bag
    topics: dict[str, str]
    offset: float | None = None

    @property
    def cameras(self) -> tuple[str, ...]:
        return tuple(self.topics)

    @property
    def files(self) -> list[Path]:
        return storage_files(self.bag.path)

    def __len__(self) -> int:
        return self.bag.counts[next(iter(self.topics.values()))]

    @property
    def rate(self) -> float:
        gaps = [later.time - pair.time for pair, later in pairwise(islice(self.pairs(), 16))]
        return 1 / median(gaps) if gaps else 30.0

    def pairs(self) -> Iterator[Pair]:
        """From the first RGB image on, since a first box is drawn on that."""
        return dropwhile(lambda pair: pair.rgb is None and "rgb" in self.topics, self._all_pairs())

    def samples(self, start: int = 0) -> Iterator[Sample]:
        """A sample whose images are both bad has no views, so that frame numbers stay true."""
        for pair in islice(self.pairs(), start, None):
            views = pair.decode(lambda camera, cause: self.bag.warn(f"{self.topics[camera]}: {cause}"))
            yield Sample(*views, pair.time, pair.stamp, pair.frame_id, pair.arrival)

    @property
    def info_topics(self) -> dict[str, str]:
        """Each camera's CameraInfo. Two cameras in one namespace have none of their own."""
        infos = {camera: camera_info_topic(topic) for camera, topic in self.topics.items()}
        known = self.bag.topics(CAMERA_INFO) if len(set(infos.values())) == len(infos) else []
        return {camera: topic for camera, topic in infos.items() if topic in known}

    def _images(self) -> Iterator[tuple[str, CameraImage, float]]:
        """Each with its camera and its arrival."""
        tree, moves = TransformTree(), self.bag.topics(TRANSFORMS) if self.info_topics else []
        streams = {
            name: CameraStream(name == "thermal", is_rectified(topic), tree) for name, topic in self.topics.items()
        }
        cameras = {topic: camera for topics in (self.topics, self.info_topics) for camera, topic in topics.items()}
        # The first CameraInfo also holds for the images before it.
        firsts = [one for topic in self.info_topics.values() for one in islice(self.bag.messages([topic]), 1)]
        now = 0.0
        for topic, time, content in chain(firsts, self.bag.messages([*cameras, *moves])):
            if topic in moves:
                tree.add(content, is_static(topic))
                continue
            camera, now = cameras[topic], time / 1e9
            if topic == self.topics[camera]:
                yield from ((camera, image, now) for image in streams[camera].images(content))
                continue
            try:
                streams[camera].calibrate(content)
            except InputError as error:
                self.bag.warn(f"{topic}: {error}")
        for camera, stream in streams.items():
            yield from ((camera, image, now) for image in stream.finish())
            if stream.awaits_key_frame:
                self.bag.warn(f"{self.topics[camera]} is left out: its video has no key frame that can be decoded")

    def _all_pairs(self) -> Iterator[Pair]:
        pairer = Pairer(offset=self.offset)
        for camera, image, now in self._images():
            # What fell due before this arrival; an image recorded at the very same time still counts.
            yield from pairer.take(math.nextafter(now, -math.inf))
            pairer.add(camera, image, now)
        final = pairer.take(math.inf)
        # Thermal images after the last RGB one are the end of the recording, and not a camera that died.
        yield from (pair for pair in final if pair.rgb is not None or "rgb" not in self.topics)
