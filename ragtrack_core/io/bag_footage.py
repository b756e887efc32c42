"""A bag's cameras as samples, through the pairing and decoding that the node uses."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile, islice, pairwise
from statistics import median
from types import SimpleNamespace

from ragtrack_core.errors import InputError
from ragtrack_core.io.bag import Bag
from ragtrack_core.io.footage import Sample
from ragtrack_core.io.message_types import COMPRESSED_IMAGE, IMAGE
from ragtrack_core.sensors.pairing import Pair, Pairer
from ragtrack_core.sensors.registration import Registration
from ragtrack_core.sensors.topics import camera_info_topic

_THERMAL = re.compile(r"therm|lwir|boson|lepton|seek|infrared|(?<![a-z])t?ir(?![a-z])")
_NOT_A_CAMERA = re.compile(r"depth|disparity|debug|mask|infra\d")
_VISIBLE = re.compile(r"rgb|colou?r|visible")


def find_cameras(bag: Bag, rgb: str | None = None, thermal: str | None = None) -> dict[str, str]:
    """Each camera's topic, found by its name unless given. `none` leaves a camera out."""
    images = bag.topics(IMAGE, COMPRESSED_IMAGE)
    listing = ", ".join(images) or "none"
    usable = [
        t
        for t in images
        if not _NOT_A_CAMERA.search(t.lower()) and t.removesuffix("/compressed") not in set(images) - {t}
    ]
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
        if given and given != "none" and given not in images:
            raise InputError(f"{bag.path} has no images on {given}; its image topics are: {listing}")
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
            yield Sample(*views, pair.time, pair.stamp, pair.frame_id)

    def registration(self) -> Registration | None:
        """From both cameras' CameraInfo, if the bag has it."""
        infos = [camera_info_topic(topic) for topic in self.topics.values()]
        if len(set(infos)) == 2 and all(self.bag.counts[topic] for topic in infos):
            with suppress(InputError, StopIteration):
                # ROS 1 spells the matrices in capitals.
                contents = [vars(next(self.bag.messages([topic])).content) for topic in infos]
                lowered = (SimpleNamespace(**{k.lower(): v for k, v in fields.items()}) for fields in contents)
                return Registration.from_camera_info(*lowered)
        return None

    def _all_pairs(self) -> Iterator[Pair]:
        pairer, cameras = Pairer(offset=self.offset), {topic: camera for camera, topic in self.topics.items()}
        for message in self.bag.messages(cameras):
            now = message.time / 1e9
            # What fell due before this arrival; an image recorded at the very same time still counts.
            yield from pairer.take(math.nextafter(now, -math.inf))
            pairer.add(cameras[message.topic], message.content, now)
        final = pairer.take(math.inf)
        # Thermal images after the last RGB one are the end of the recording, and not a camera that died.
        yield from (pair for pair in final if pair.rgb is not None or "rgb" not in self.topics)
