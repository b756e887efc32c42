"""A subscription that follows its camera's publisher, and can say why nothing arrives."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from ragtrack_core.io.message_types import CAMERA_TYPES
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_core.sensors.stream import CameraStream, header_of
from ragtrack_core.sensors.topics import TRANSPORTS, base_topic, camera_info_topic
from ragtrack_ros.common.listening import InfoListener, any_best_effort, message_class

SILENCE = 3.0
_POLICIES = {"reliable": ReliabilityPolicy.RELIABLE, "best_effort": ReliabilityPolicy.BEST_EFFORT}


def _message_class(name: str) -> type | None:
    return message_class(name) if name in CAMERA_TYPES else None


class Camera:
    def __init__(
        self, node: Any, topic: str, stream: CameraStream, reliability: str, depth: int, on_image: Callable[[Any], None]
    ) -> None:
        self._node, self._reliability, self._depth, self._on_image = node, reliability, depth, on_image
        self._base = node.resolve_topic_name(topic)
        self.stream, self._info = stream, InfoListener(node, camera_info_topic(self._base), stream.calibrate)
        self._subscription: Any = None
        self._subscribed: tuple[str, type, ReliabilityPolicy] | None = None
        self._recent: deque[tuple[float, int]] = deque(maxlen=120)
        self._started = time.monotonic()
        if base_topic(self._base) == self._base or self._base.endswith(("/compressed", "/compressedDepth")):
            self._subscribe(self._base, Image if base_topic(self._base) == self._base else CompressedImage, [])
        self.match_publishers()

    @property
    def topic(self) -> str:
        return self._subscription.topic_name if self._subscription else self._base

    @property
    def rate(self) -> float:
        now = time.monotonic()
        arrivals = [arrival for arrival, _ in list(self._recent) if now - arrival < SILENCE]
        return (len(arrivals) - 1) / (now - arrivals[0]) if len(arrivals) > 1 else 0.0

    def close(self) -> None:
        self._info.close()
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)

    def match_publishers(self) -> None:
        """Take the best transport that is published, at the reliability that all its publishers offer."""
        self._info.match_publishers()
        for topic in self._topics:
            publishers = [one for one in self._publishers(topic) if _message_class(one.topic_type)]
            if publishers and (kind := _message_class(publishers[0].topic_type)):
                self._subscribe(topic, kind, publishers)
                return

    @property
    def _topics(self) -> list[str]:
        return [self._base, *(f"{self._base}/{transport}" for transport in TRANSPORTS)]

    def problem(self) -> str | None:
        """Why frames do not come, or come with gaps."""
        now = time.monotonic()
        if now - self._started < SILENCE:
            return None
        advice = (
            "Best-effort images need a large shared-memory segment in the driver too: set "
            "FASTRTPS_DEFAULT_PROFILES_FILE to ragtrack's config/fastdds_shm.xml, or publish reliably."
        )
        publishers = self._publishers(self.topic)
        best_effort = any_best_effort(publishers)
        if self.rate > 0:
            if self.stream.awaits_key_frame:
                return f"{self.topic} sends video, but no key frame that can be decoded has come yet"
            if best_effort and (lost := self._lost_share()) > 0.25:
                return f"{self.topic}: {lost:.0%} of frames are lost in transport. {advice}"
            return self._info.problem
        if unreadable := self._unreadable():
            return unreadable
        if not publishers:
            return f"{self.topic} has no publisher; the image topics are: {', '.join(self._image_topics()) or 'none'}"
        if best_effort and self._reliability == "reliable":
            return (
                f"{self.topic} has incompatible QoS: its publisher is best_effort and the parameter asks for reliable"
            )
        silent = (
            f"{self.topic} has a publisher but no frames arrive: the camera has stopped or they are lost in transport."
        )
        return f"{silent} {advice}" if best_effort else silent

    def _unreadable(self) -> str | None:
        offers = [(topic, one.topic_type) for topic in self._topics for one in self._publishers(topic)]
        if not offers or any(_message_class(kind) for _, kind in offers):
            return None
        topic, kind = offers[0]
        if kind in CAMERA_TYPES:
            return f"{topic} is a {kind}; install the ROS package {kind.partition('/')[0]} to read it"
        return f"{topic} is a {kind}, not an Image, a CompressedImage or video"

    def _publishers(self, topic: str) -> list[Any]:
        return self._node.get_publishers_info_by_topic(topic)

    def _image_topics(self) -> list[str]:
        topics = [name for name, types in self._node.get_topic_names_and_types() if set(CAMERA_TYPES) & set(types)]
        return [name for name in topics if self._node.count_publishers(name) and not name.endswith("/debug_image")]

    def _lost_share(self) -> float:
        gaps = np.diff([stamp for _, stamp in list(self._recent)])
        gaps = gaps[(gaps > 0) & (gaps < SILENCE * 1e9)]
        return float(1 - np.percentile(gaps, 10) / gaps.mean()) if len(gaps) > 5 else 0.0

    def _subscribe(self, topic: str, kind: type, publishers: list[Any]) -> None:
        matching = "best_effort" if any_best_effort(publishers) else "reliable"
        policy = _POLICIES.get(self._reliability) or _POLICIES[matching]
        if self._subscription is not None:
            if self._subscribed == (topic, kind, policy):
                return
            self._node.destroy_subscription(self._subscription)
        qos = QoSProfile(depth=self._depth, reliability=policy)
        self._subscription = self._node.create_subscription(kind, topic, self._receive, qos)
        self._subscribed = self.topic, kind, policy

    def _receive(self, message: Any) -> None:
        for image in self.stream.images(message):
            self._on_image(image)
        self._recent.append((time.monotonic(), nanoseconds(header_of(message).stamp)))
