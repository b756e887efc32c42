"""Plays a bag's cameras over DDS at the pace of their recording. It reads every bag that `ragtrack eval` reads."""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.utilities import remove_ros_args
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from ragtrack_core.errors import RagtrackError
from ragtrack_core.io.bag import Bag, Message
from ragtrack_core.io.bag_footage import BagFootage, find_cameras
from ragtrack_core.io.message_types import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE
from ragtrack_core.sensors.topics import camera_info_topic
from ragtrack_ros.common import process
from ragtrack_ros.common.messages import byte_array

_KINDS = {IMAGE: Image, COMPRESSED_IMAGE: CompressedImage, CAMERA_INFO: CameraInfo}


def _live(kind: Any, content: Any) -> Any:
    header = Header(frame_id=content.header.frame_id)
    header.stamp.sec, header.stamp.nanosec = int(content.header.stamp.sec), int(content.header.stamp.nanosec)
    fields = {name.lower(): value for name, value in vars(content).items()}
    if kind is CameraInfo:
        return kind(header=header, width=content.width, height=content.height, **{m: fields[m].tolist() for m in "kr"})
    plain = {name: fields[name] for name in kind.get_fields_and_field_types() if name not in ("header", "data")}
    return kind(header=header, data=byte_array(content.data), **plain)


class Player(Node):
    """Publishes on the tracker's default topics, whatever the bag calls them."""

    def __init__(self, footage: BagFootage) -> None:
        super().__init__("ragtrack_player")
        self.footage = footage
        self._routes: dict[str, Any] = {}
        types = footage.bag.types
        for camera, topic in footage.topics.items():
            name = f"{camera}/image_raw" + ("/compressed" if types[topic] == COMPRESSED_IMAGE else "")
            self._routes[topic] = self.create_publisher(_KINDS[types[topic]], name, 30)
            if types.get(info := camera_info_topic(topic)) == CAMERA_INFO and footage.registration():
                self._routes[info] = self.create_publisher(CameraInfo, camera_info_topic(name), 10)

    def wait_until(self, condition: Callable[[], object], what: str, timeout: float = 120) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                raise RagtrackError(f"waited {timeout:g} s for {what}")
            self.executor.spin_once(timeout_sec=0.02)

    def wait_for_subscribers(self) -> None:
        cameras = [self._routes[topic] for topic in self.footage.topics.values()]
        self.wait_until(lambda: all(camera.get_subscription_count() for camera in cameras), "the tracker to subscribe")

    def play(self, rate: float = 1.0) -> Iterator[tuple[Message, float]]:
        """Yields each message and when it was sent. Time that the caller takes is a pause, and is not made up."""
        origin = None
        for message in self.footage.bag.messages(self._routes):
            publisher = self._routes[message.topic]
            live = _live(publisher.msg_type, message.content)
            offset = message.time / 1e9 / rate
            if origin is None or time.monotonic() > origin + offset + 0.1:
                origin = time.monotonic() - offset
            while (remaining := origin + offset - time.monotonic()) > 0:
                self.executor.spin_once(timeout_sec=remaining)
            sent = time.monotonic()
            publisher.publish(live)
            self.executor.spin_once(timeout_sec=0)
            yield message, sent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bag", type=Path)
    parser.add_argument("--rgb-topic")
    parser.add_argument("--thermal-topic")
    args = parser.parse_args(remove_ros_args()[1:])

    def create() -> Player:
        bag = Bag(args.bag)
        return Player(BagFootage(bag, find_cameras(bag, args.rgb_topic, args.thermal_topic)))

    def loop(player: Player) -> None:
        player.wait_for_subscribers()
        while True:
            for _ in player.play():
                pass

    process.run(create, loop)


if __name__ == "__main__":
    main()
