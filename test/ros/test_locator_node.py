import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, Vector3Stamped
from nav_msgs.msg import Odometry
from ragtrack.msg import TrackStatus
from recorded import at
from robot import image
from sensor_msgs.msg import CameraInfo, Image, NavSatFix
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray
from world import INFO, pose, standing, transform

from ragtrack_core import Result
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_core.sensors.transforms import Pose
from ragtrack_ros.common.messages import LATCHED, detection_message, header_message
from ragtrack_ros.tools.recorded import live_message

TOPICS = {
    "bearing": Vector3Stamped,
    "pose": PoseStamped,
    "odometry": Odometry,
    "detections_3d": Detection3DArray,
    "markers": MarkerArray,
    "fix": NavSatFix,
}


def xyz(vector):
    return vector.x, vector.y, vector.z


def calibrated(robot):
    """Returns a function that publishes detections by id, and waits for them to be dealt with."""
    subscriptions = [robot.listen(kind, name) for name, kind in TOPICS.items()]
    robot.until(lambda: "idle" in robot.diagnosis("position"))
    robot.outlet(CameraInfo, "rgb/camera_info", LATCHED).publish(live_message(CameraInfo, INFO))
    detections = robot.outlet(Detection2DArray, "ragtrack/detections")
    robot.until(lambda: all(robot.node.count_publishers(one.topic_name) for one in subscriptions))

    def detect(index, boxes, then=lambda: None, frame="camera"):
        head = header_message(at(index), frame)
        parts = [detection_message(Result(box, 0.9, id=id), head) for id, box in boxes.items()]
        detections.publish(Detection2DArray(header=head, detections=parts))
        then()
        return robot.until(lambda: [one for one in robot.heard["detections_3d"] if one.header.stamp == head.stamp])[0]

    robot.until(lambda: detections.publish(Detection2DArray()) or robot.heard["detections_3d"])
    return detect


def test_a_flight_gives_every_output_at_the_images_stamp(robot):
    goals, frames = [], []
    robot.node.create_subscription(PoseStamped, "goal_update", goals.append, 100)
    robot.node.create_subscription(TFMessage, "/tf", lambda tf: frames.extend(tf.transforms), 200)
    with robot.running("locator_node", ground_height=0, enu_frame="odom", goal_topic="goal_update", max_wait=2):
        detect = calibrated(robot)
        static = robot.outlet(TFMessage, "/tf_static", LATCHED)
        static.publish(live_message(TFMessage, transform("base", "camera", 0, pose((0, 0, 0), 0, 45))))
        tf, gps = robot.outlet(TFMessage, "/tf"), robot.outlet(NavSatFix, "gps/fix")
        robot.until(lambda: tf.get_subscription_count() == 2)

        def fly(index):
            tf.publish(
                live_message(TFMessage, transform("odom", "base", at(index), Pose(position=[0.165 * index, 0, 20])))
            )

        fly(-0.5)
        for index in range(40):
            fix = NavSatFix(header=header_message(at(0), "base"), latitude=45.0, longitude=7.0, altitude=120.0)
            fix.status.status = 0
            gps.publish(fix)
            camera, walker = pose((0.165 * index, 0, 20), 0, 45), np.array([24, 0.033 * index, 0])
            boxes = {"4": standing(walker, camera), "5": standing([22, -5, 0], camera)}
            # The transform comes after the detection, as it does on a robot.
            found = detect(index, boxes, lambda index=index: fly(index + 0.5))
        robot.until(
            lambda: all(
                nanoseconds(one[-1].header.stamp) == at(39)
                for one in (goals, robot.heard["fix"], robot.heard["odometry"])
            )
        )
        odometry, fix = robot.heard["odometry"][-1], robot.heard["fix"][-1]
        assert (odometry.header.frame_id, odometry.child_frame_id) == ("odom", "ragtrack_target_4")
        assert xyz(odometry.pose.pose.position) == xyz(goals[-1].pose.position) == pytest.approx(walker, abs=0.3)
        assert xyz(odometry.twist.twist.linear) == pytest.approx((0, 1, 0), abs=0.1)
        assert 0.1 < odometry.pose.covariance[0] ** 0.5 < 0.6
        assert ((fix.longitude - 7) * 78_847, fix.altitude) == pytest.approx((24, 100), abs=0.3)
        assert [(one.id, round(one.bbox.center.position.y)) for one in found.detections] == [("4", 1), ("5", -5)]
        assert {"ragtrack_target_4", "ragtrack_target_5"} <= {one.child_frame_id for one in frames}
        assert len(robot.heard["markers"][-1].markers) == 6
        assert np.linalg.norm(xyz(robot.heard["bearing"][-1].vector)) == pytest.approx(1)

        # The second target does not inherit the topics of a lost first one, until the tracker says that it is first.
        detect(40, {"5": boxes["5"]}, lambda: fly(40.5))
        status = robot.outlet(TrackStatus, "ragtrack/status")
        status.publish(TrackStatus(id="5"))
        for index in (41, 42):
            detect(index, {"5": boxes["5"]}, lambda index=index: fly(index + 0.5))
        robot.until(lambda: robot.heard["pose"][-1].pose.position.y < -4)
        assert at(40) not in [nanoseconds(one.header.stamp) for one in robot.heard["bearing"] + robot.heard["pose"]]


def test_depth_gives_the_range_and_what_is_missing_is_named(robot):
    box = standing([3, 0, -1], pose((0, 0, 0), 0, 0))
    with robot.running("locator_node", depth_topic="depth/image", max_wait=2):
        detect = calibrated(robot)
        assert not detect(0, {"1": box}).detections and robot.until(lambda: robot.heard["bearing"])
        robot.until(lambda: "TF does not connect 'camera' to 'odom'" in robot.diagnosis("position"))
        static = robot.outlet(TFMessage, "/tf_static", LATCHED)
        static.publish(live_message(TFMessage, transform("odom", "camera", 0, pose((1, 0, 1), 0, 0))))
        depth = robot.outlet(Image, "depth/image")
        assert not detect(
            1, {"1": box}, lambda: depth.publish(image(np.zeros((512, 640), np.uint16), at(1)))
        ).detections
        robot.until(lambda: "holes" in robot.diagnosis("position"))
        found = detect(9, {"1": box}, lambda: depth.publish(image(np.full((512, 640), 3000, np.uint16), at(9))))
        assert found.detections[0].bbox.center.position.x == pytest.approx(4, abs=0.01)
        assert not detect(10, {"1": box}, frame="thermal").detections
        assert robot.until(lambda: "CameraInfo only for 'camera'" in robot.diagnosis("bearing"))
