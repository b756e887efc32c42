"""Subscriptions that several nodes need."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

from ragtrack_core.errors import InputError
from ragtrack_core.sensors.transforms import TransformTree


@cache
def message_class(name: str) -> type | None:
    """None if its package is not installed."""
    package, _, kind = name.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), kind)
    except ImportError:
        return None


def any_best_effort(publishers: list[Any]) -> bool:
    return any(one.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for one in publishers)


def listen_to_tf(node: Any, tree: TransformTree, then: Callable[[], None] = lambda: None) -> list[Any]:
    def subscribed(topic: str, durability: Any) -> Any:
        def receive(message: TFMessage) -> None:
            tree.add(message, static=durability == DurabilityPolicy.TRANSIENT_LOCAL)
            then()

        return node.create_subscription(TFMessage, topic, receive, QoSProfile(depth=100, durability=durability))

    return [subscribed("/tf", DurabilityPolicy.VOLATILE), subscribed("/tf_static", DurabilityPolicy.TRANSIENT_LOCAL)]


class InfoListener:
    """CameraInfo, also from a driver that publishes it once, latched. `take` raises InputError to refuse one."""

    def __init__(self, node: Any, topic: str, take: Callable[[CameraInfo], None]) -> None:
        self._node, self.topic, self._take = node, node.resolve_topic_name(topic), take
        self.problem: str | None = None
        self._subscription: Any = None
        self.match_publishers()

    def match_publishers(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        latched = publishers and all(p.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for p in publishers)
        reliable = latched and not any_best_effort(publishers)
        qos = QoSProfile(
            depth=5,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        if self._subscription is None or self._subscription.qos_profile != qos:
            self.close()
            self._subscription = self._node.create_subscription(CameraInfo, self.topic, self._receive, qos)

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)

    def _receive(self, message: CameraInfo) -> None:
        try:
            self._take(message)
            self.problem = None
        except InputError as error:
            self.problem = f"ignoring {self.topic}: {error}"
