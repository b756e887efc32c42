"""A stand-in robot over real DDS: it publishes cameras, calls services and keeps what it hears."""

import itertools
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryFile

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from ragtrack.msg import Targets, TrackStatus
from ragtrack.srv import SetTarget
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from std_msgs.msg import String
from support import raw_image
from vision_msgs.msg import Detection2D, Detection2DArray

from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_ros.common import process
from ragtrack_ros.common.messages import LATCHED, box_message, byte_array
from ragtrack_ros.tools.children import child_node

_namespaces = itertools.count()
BEST_EFFORT = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)


def image(pixels, stamp, frame_id="optical"):
    encoding = "rgb8" if pixels.ndim == 3 else f"mono{8 * pixels.itemsize}"
    fields = vars(raw_image(pixels, encoding))
    message = Image(
        **{name: fields[name] for name in ("height", "width", "step", "encoding")}, data=byte_array(fields["data"])
    )
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
    message.header.frame_id = frame_id
    return message


class Robot:
    def __init__(self):
        if not rclpy.ok():
            process.start_ros()
        self.namespace = f"/robot{next(_namespaces)}"
        self.node, self.executor = rclpy.create_node("robot", namespace=self.namespace), SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.heard, self.health, self.cameras, self.stamp = defaultdict(list), {}, {}, 1000 * 10**9
        self.clients, self._log = {}, TemporaryFile("a+")  # noqa: SIM115
        for kind, name in (
            (Detection2D, "detection"),
            (Detection2DArray, "detections"),
            (TrackStatus, "status"),
            (Targets, "targets"),
        ):
            self.listen(kind, name)
        self.listen(String, "description", LATCHED)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    @contextmanager
    def running(self, module, arguments=(), **parameters):
        with child_node(module, parameters, self.namespace, arguments=arguments, stderr=self._log) as child:
            yield child

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    def listen(self, kind, name, qos=100):
        return self.node.create_subscription(
            kind, f"ragtrack/{name}", lambda message: self.heard[name].append(message), qos
        )

    def until(self, condition, timeout=90):
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert time.monotonic() < deadline, f"timed out; the node's log:\n{self.log}"
            self.executor.spin_once(timeout_sec=0.02)
        return value

    def diagnosis(self, part):
        return self.health[part].message if part in self.health else ""

    def outlet(self, kind, topic, qos=100):
        """A publisher, once something listens to it."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def connect(self, qos=10, **cameras):
        for name, (kind, topic) in (
            cameras or {name: (Image, f"{name}/image_raw") for name in ("rgb", "thermal")}
        ).items():
            self.cameras[name] = self.node.create_publisher(kind, topic, qos)
        self.until(lambda: all(camera.get_subscription_count() for camera in self.cameras.values()) and self.health)

    def publish(self, rgb, thermal=None, *_):
        self.stamp += 33_333_333
        for name, pixels in (("thermal", thermal), ("rgb", rgb)):
            if pixels is not None:
                self.cameras[name].publish(image(pixels, self.stamp, f"{name}_optical"))

    def show(self, *frame):
        """Publish one frame and wait for its status and detections. A frame that discovery cost is sent again.

        Where the network falls behind, the footage slows down, so that results hold on any processor.
        """
        for _ in range(20):
            self.publish(*frame)
            patience = time.monotonic() + 3
            self.until(partial(lambda patience: time.monotonic() > patience or self.answers(), patience))
            if answers := self.answers():
                status, detections, targets = answers
                age = max((target.answer_age for target in targets.targets), default=0)
                time.sleep(min(2 * max(age - 0.07, 0), 0.3))
                return status, detections.detections
        raise AssertionError(self.log)

    def call(self, kind, name, **fields):
        if name not in self.clients:
            # A client's own queue holds only ten replies by default.
            self.clients[name] = self.node.create_client(kind, name, qos_profile=QoSProfile(depth=100))
        client = self.clients[name]
        self.until(client.service_is_ready)
        reply = client.call_async(kind.Request(**fields))
        self.until(reply.done)
        return reply.result()

    def set_target(self, box=None, **fields):
        return self.call(SetTarget, "set_target", **fields, **({"box": box_message(box)} if box else {}))

    def answers(self):
        """The status, detections and targets with the newest frame's stamp, once all are there."""
        recent = (message for name in ("status", "detections", "targets") for message in self.heard[name][-5:])
        answers = [message for message in recent if nanoseconds(message.header.stamp) == self.stamp]
        return len(answers) == 3 and answers

    def _on_diagnostics(self, message):
        ours = (status for status in message.status if status.name.startswith(f"{self.namespace[1:]}/"))
        self.health.update({status.name.split(": ")[1]: status for status in ours})
