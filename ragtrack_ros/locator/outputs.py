"""The locator's topics."""

from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, TransformStamped, Vector3, Vector3Stamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import NavSatFix
from std_msgs.msg import ColorRGBA, Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3D, Detection3DArray, ObjectHypothesisWithPose
from visualization_msgs.msg import Marker, MarkerArray

from ragtrack_core.geometry.earth import Place
from ragtrack_core.geometry.locator import Located

_UNKNOWN = 1e6
"""The variance of the orientation, which is not measured."""
_MARKER_NANOSECONDS = 500_000_000


def _xyz(kind: type, values: Any) -> Any:
    x, y, z = map(float, values)
    return kind(x=x, y=y, z=z)


def _pose(located: Located) -> Pose:
    """Its axes are the fixed frame's, so the velocity is the same in both."""
    return Pose(position=_xyz(Point, located.position), orientation=Quaternion(w=1.0))


def _covariance(linear: np.ndarray) -> np.ndarray:
    covariance = _UNKNOWN * np.eye(6)
    covariance[:3, :3] = linear
    return covariance.ravel()


def frame_of(located: Located) -> str:
    return f"ragtrack_target_{located.id}"


def _box(located: Located) -> tuple[Pose, Vector3]:
    (width, height), centre = located.size, _pose(located)
    centre.position.z += height / 2 * (located.source == "ground")
    return centre, _xyz(Vector3, (width, width, height))


def _detection(located: Located, header: Header, hypotheses: list[Any]) -> Detection3D:
    result = ObjectHypothesisWithPose()
    result.hypothesis = hypotheses[0].hypothesis if hypotheses else result.hypothesis
    result.pose.pose, result.pose.covariance = _pose(located), _covariance(located.covariance[:3, :3])
    detection = Detection3D(header=header, id=located.id, results=[result])
    detection.bbox.center, detection.bbox.size = _box(located)
    return detection


def _markers(located: Located, header: Header) -> list[Marker]:
    """The target's box and id, and where it will be in a second."""
    centre, size = _box(located)
    box = Marker(type=Marker.CUBE, pose=centre, scale=size, color=ColorRGBA(r=0.15, g=0.85, b=0.35, a=0.5))
    white, side = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0), max(located.size)
    label = Marker(type=Marker.TEXT_VIEW_FACING, pose=centre, text=located.id, scale=Vector3(z=side / 3), color=white)
    ends = [_xyz(Point, end) for end in (located.position, located.position + located.velocity)]
    arrow = Marker(type=Marker.ARROW, points=ends, scale=Vector3(x=side / 20, y=side / 10), color=white)
    for id, marker in enumerate(markers := [box, label, arrow]):
        marker.header, marker.ns, marker.id = header, frame_of(located), id
        marker.lifetime.nanosec = _MARKER_NANOSECONDS
    return markers


class Outputs:
    def __init__(self, node: Any, goal_topic: str) -> None:
        self._bearing = node.create_publisher(Vector3Stamped, "ragtrack/bearing", 10)
        self._poses = [
            node.create_publisher(PoseStamped, topic, 10) for topic in ("ragtrack/pose", goal_topic) if topic
        ]
        self._odometry = node.create_publisher(Odometry, "ragtrack/odometry", 10)
        self._detections = node.create_publisher(Detection3DArray, "ragtrack/detections_3d", 10)
        self._markers = node.create_publisher(MarkerArray, "ragtrack/markers", 10)
        self._fix = node.create_publisher(NavSatFix, "ragtrack/fix", 10)
        self._tf = node.create_publisher(TFMessage, "/tf", 100)

    def publish_bearing(self, header: Header, ray: np.ndarray) -> None:
        self._bearing.publish(Vector3Stamped(header=header, vector=_xyz(Vector3, ray)))

    def publish_first(self, header: Header, located: Located) -> None:
        pose = _pose(located)
        for publisher in self._poses:
            publisher.publish(PoseStamped(header=header, pose=pose))
        if self._odometry.get_subscription_count():
            odometry = Odometry(header=header, child_frame_id=frame_of(located))
            odometry.pose.pose, odometry.pose.covariance = pose, _covariance(located.covariance[:3, :3])
            odometry.twist.twist.linear = _xyz(Vector3, located.velocity)
            odometry.twist.covariance = _covariance(located.covariance[3:, 3:])
            self._odometry.publish(odometry)

    def publish_fix(self, header: Header, located: Located, place: Place, covariance: np.ndarray) -> None:
        fix = NavSatFix(header=Header(stamp=header.stamp, frame_id=frame_of(located)), **place._asdict())
        fix.position_covariance, fix.position_covariance_type = covariance.ravel(), fix.COVARIANCE_TYPE_APPROXIMATED
        fix.status.status = fix.status.STATUS_FIX
        self._fix.publish(fix)

    def publish_all(self, header: Header, targets: list[tuple[Located, list[Any]]]) -> None:
        """Each target comes with its detection's hypotheses."""
        transforms = [TransformStamped(header=header, child_frame_id=frame_of(located)) for located, _ in targets]
        for message, (located, _) in zip(transforms, targets, strict=True):
            message.transform.translation, message.transform.rotation.w = _xyz(Vector3, located.position), 1.0
        if transforms:
            self._tf.publish(TFMessage(transforms=transforms))
        if self._detections.get_subscription_count():
            detections = [_detection(located, header, hypotheses) for located, hypotheses in targets]
            self._detections.publish(Detection3DArray(header=header, detections=detections))
        if targets and self._markers.get_subscription_count():
            self._markers.publish(MarkerArray(markers=[m for located, _ in targets for m in _markers(located, header)]))
