"""Plays cameras over DDS at the pace of their recording: any bag or footage that `ragtrack eval` reads."""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.utilities import remove_ros_args
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, NavSatFix
from tf2_msgs.msg import TFMessage

from ragtrack_core.errors import RagtrackError
from ragtrack_core.io.bag import Bag, Message
from ragtrack_core.io.bag_footage import BagFootage, find_cameras
from ragtrack_core.io.bag_writer import header, image_message
from ragtrack_core.io.footage import Footage
from ragtrack_core.io.message_types import COMPRESSED_IMAGE, FIX, IMAGE, TRANSFORMS
from ragtrack_core.sensors.topics import is_rectified, is_static
from ragtrack_ros.common import process
from ragtrack_ros.common.messages import LATCHED
from ragtrack_ros.tools.recorded import as_raw, live_message

_PAUSE = 0.1
_IMAGES = {IMAGE: Image, COMPRESSED_IMAGE: CompressedImage}


class Player(Node):
    """Publishes the cameras on the tracker's default topics, whatever the bag calls them, and the rest on their own."""

    def __init__(self) -> None:
        super().__init__("ragtrack_player")
        self._outlets: dict[str, Any] = {}
        self._static: dict[str, Any] = {}
        self._origin: float | None = None

    def wait_until(self, condition: Callable[[], object], what: str, timeout: float = 120) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                raise RagtrackError(f"waited {timeout:g} s for {what}")
            self.executor.spin_once(timeout_sec=0.02)

    def play_bag(
        self, footage: BagFootage, rate: float = 1.0, also: Sequence[str] = ()
    ) -> Iterator[tuple[Message, float]]:
        """Yields each image and when it was sent. Time that the caller takes is a pause, and is not made up."""
        routes, types, rectified = {}, footage.bag.types, set()
        for camera, topic in footage.topics.items():
            # Video travels as CompressedImage too, so that its own message packages are not needed.
            kind, name = (Image, "image_raw") if types[topic] == IMAGE else (CompressedImage, "image_raw/compressed")
            routes[topic] = self._outlet(kind, f"{camera}/{name}")
            if info := footage.info_topics.get(camera):
                routes[info] = self._outlet(CameraInfo, f"{camera}/camera_info", LATCHED)
                rectified |= {info} if is_rectified(topic) else set()
        for topic in footage.bag.topics(TRANSFORMS):
            routes[topic] = self._outlet(TFMessage, topic, LATCHED if is_static(topic) else 100)
        for topic in (*footage.bag.topics(FIX), *(footage.bag.find(name, *_IMAGES) for name in also)):
            routes[topic] = self._outlet(_IMAGES.get(types[topic], NavSatFix), topic)
        self._begin([routes[topic] for topic in footage.topics.values()])
        for message in footage.bag.messages(routes):
            publisher = routes[message.topic]
            live = live_message(publisher.msg_type, message.content)
            if message.topic in rectified:
                live = as_raw(live)
            elif types[message.topic] == TRANSFORMS and is_static(message.topic):
                # Only a publisher's last message is latched, so it has to hold them all.
                self._static |= {one.child_frame_id: one for one in live.transforms}
                live.transforms = list(self._static.values())
            sent = self._send(message.time / 1e9 / rate, [(publisher, live), *self._tick(message.time)])
            if message.topic in footage.topics.values():
                yield message, sent

    def _tick(self, time: int) -> list[tuple[Any, Any]]:
        if not self.get_parameter("use_sim_time").value:
            return []
        tick = Clock()
        tick.clock.sec, tick.clock.nanosec = divmod(time, 10**9)
        return [(self._outlet(Clock, "/clock"), tick)]

    def play_samples(self, footage: Footage | BagFootage, start: int, rate: float) -> Iterator[tuple[int, float]]:
        """Yields each frame's stamp and when it was sent."""
        outlets = {camera: self._outlet(Image, f"{camera}/image_raw") for camera in reversed(footage.cameras)}
        self._begin(list(outlets.values()))
        epoch, quiet = time.time_ns(), 0.4 / footage.rate / rate
        for sample in footage.samples(start):
            head = header(epoch + sample.stamp, sample.frame_id)
            views = ((outlet, getattr(sample, camera)) for camera, outlet in outlets.items())
            images = [(outlet, live_message(Image, image_message(head, view))) for outlet, view in views if view]
            sent = self._send(sample.time / rate, images)
            yield epoch + sample.stamp, sent
            # Decoding the next frame now would hold up this one's detection, and its time of receipt.
            self._spin_until(sent + quiet)

    def _outlet(self, kind: Any, topic: str, qos: Any = 30) -> Any:
        if topic not in self._outlets:
            self._outlets[topic] = self.create_publisher(kind, topic, qos)
        return self._outlets[topic]

    def _begin(self, cameras: list[Any]) -> None:
        self.wait_until(lambda: all(camera.get_subscription_count() for camera in cameras), "the tracker to subscribe")
        self._origin = None

    def _spin_until(self, moment: float) -> None:
        while (remaining := moment - time.monotonic()) > 0:
            self.executor.spin_once(timeout_sec=remaining)

    def _send(self, offset: float, messages: list[tuple[Any, Any]]) -> float:
        if self._origin is None or time.monotonic() > self._origin + offset + _PAUSE:
            self._origin = time.monotonic() - offset
        self._spin_until(self._origin + offset)
        sent = time.monotonic()
        for publisher, message in messages:
            publisher.publish(message)
        self.executor.spin_once(timeout_sec=0)
        return sent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bag", type=Path)
    parser.add_argument("--rgb-topic")
    parser.add_argument("--thermal-topic")
    parser.add_argument("--also", action="append", default=[], help="another image topic, such as of depth")
    args = parser.parse_args(remove_ros_args()[1:])

    def loop(player: Player) -> None:
        bag = Bag(args.bag)
        footage = BagFootage(bag, find_cameras(bag, args.rgb_topic, args.thermal_topic))
        while True:
            for _ in player.play_bag(footage, also=args.also):
                pass

    process.run(Player, loop)


if __name__ == "__main__":
    main()
