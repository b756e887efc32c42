"""A subscription that follows its camera's publisher, and can say why nothing arrives."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_core.sensors.topics import camera_info_topic

SILENCE = 3.0
_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
_POLICIES = {"reliable": ReliabilityPolicy.RELIABLE, "best_effort": ReliabilityPolicy.BEST_EFFORT}


class Camera:
    def __init__(self, node: Any, topic: str, reliability: str, depth: int, on_image: Callable[[Any], None]) -> None:
        self._node, self._reliability, self._depth, self._on_image = node, reliability, depth, on_image
        self.info: CameraInfo | None = None
        self._subscription: Any = None
        self._subscribed: tuple[str, type, ReliabilityPolicy] | None = None
        self._recent: deque[tuple[float, int]] = deque(maxlen=120)
        self._started = time.monotonic()
        self._subscribe(topic, CompressedImage if topic.endswith("/compressed") else Image, [])
        self._base = self.topic
        self._info = node.create_subscription(
            CameraInfo, camera_info_topic(self._base), self._on_info, qos_profile_sensor_data
        )

    @property
    def topic(self) -> str:
        return self._subscription.topic_name

    @property
    def rate(self) -> float:
        now = time.monotonic()
        arrivals = [arrival for arrival, _ in list(self._recent) if now - arrival < SILENCE]
        return (len(arrivals) - 1) / (now - arrivals[0]) if len(arrivals) > 1 else 0.0

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)
        self._node.destroy_subscription(self._info)

    def match_publishers(self) -> None:
        """Take the raw topic or else the compressed one, at the reliability that all its publishers offer."""
        for topic in (self._base, f"{self._base}/compressed"):
            if publishers := [one for one in self._publishers(topic) if one.topic_type in _TYPES]:
                self._subscribe(topic, _TYPES[publishers[0].topic_type], publishers)
                return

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
        best_effort = any(one.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for one in publishers)
        if self.rate > 0:
            lost = self._lost_share()
            return (
                f"{self.topic}: {lost:.0%} of frames are lost in transport. {advice}"
                if best_effort and lost > 0.25
                else None
            )
        if not publishers:
            return f"{self.topic} has no publisher; the image topics are: {', '.join(self._image_topics()) or 'none'}"
        if publishers[0].topic_type not in _TYPES:
            return f"{self.topic} is a {publishers[0].topic_type}, not an Image or CompressedImage"
        if best_effort and self._reliability == "reliable":
            return (
                f"{self.topic} has incompatible QoS: its publisher is best_effort and the parameter asks for reliable"
            )
        silent = (
            f"{self.topic} has a publisher but no frames arrive: the camera has stopped or they are lost in transport."
        )
        return f"{silent} {advice}" if best_effort else silent

    def _publishers(self, topic: str) -> list[Any]:
        return self._node.get_publishers_info_by_topic(topic)

    def _image_topics(self) -> list[str]:
        topics = [name for name, types in self._node.get_topic_names_and_types() if _TYPES.keys() & set(types)]
        return [name for name in topics if self._node.count_publishers(name) and not name.endswith("/debug_image")]

    def _lost_share(self) -> float:
        gaps = np.diff([stamp for _, stamp in list(self._recent)])
        gaps = gaps[(gaps > 0) & (gaps < SILENCE * 1e9)]
        return float(1 - np.percentile(gaps, 10) / gaps.mean()) if len(gaps) > 5 else 0.0

    def _subscribe(self, topic: str, kind: type, publishers: list[Any]) -> None:
        best_effort = any(one.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for one in publishers)
        policy = _POLICIES.get(self._reliability) or _POLICIES["best_effort" if best_effort else "reliable"]
        if self._subscription is not None:
            if self._subscribed == (topic, kind, policy):
                return
            self._node.destroy_subscription(self._subscription)
        qos = QoSProfile(depth=self._depth, reliability=policy)
        self._subscription = self._node.create_subscription(kind, topic, self._receive, qos)
        self._subscribed = self.topic, kind, policy

    def _receive(self, message: Any) -> None:
        self._on_image(message)
        self._recent.append((time.monotonic(), nanoseconds(message.header.stamp)))

    def _on_info(self, message: CameraInfo) -> None:
        self.info = message
