import math
import time

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import Quaternion, Vector3, Vector3Stamped
from head import INFO, Head, Panorama, box_of_ball
from mavros_msgs.msg import GimbalDeviceAttitudeStatus
from mavros_msgs.srv import GimbalManagerConfigure, GimbalManagerPitchyaw
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, JointState
from std_msgs.msg import Float64MultiArray
from tf2_msgs.msg import TFMessage
from world import pose, quaternion, transform

from ragtrack_core.io.message_types import box_of
from ragtrack_core.sensors.decode import decode_message
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_ros.common.messages import LATCHED, header_message
from ragtrack_ros.tools.recorded import live_message

PERIOD = 33_333_333


def calibrate(robot, listeners):
    info = robot.node.create_publisher(CameraInfo, "rgb/camera_info", LATCHED)
    message = live_message(CameraInfo, INFO)
    message.header.frame_id = "rgb_optical"
    info.publish(message)
    robot.until(lambda: info.get_subscription_count() == listeners)


def test_the_three_nodes_point_a_head_and_stop_it_when_the_target_goes(robot):
    """On simulated time, which waits for the nodes, so that this holds on any processor."""
    head, panorama, rows, commands = Head(), Panorama(), [], []
    robot.node.create_subscription(Float64MultiArray, "ragtrack/gimbal/commands", commands.append, 100)
    robot.listen(Vector3Stamped, "bearing")
    with (
        robot.running("tracker_node", thermal_topic="none"),
        robot.running("locator_node", thermal_topic="none"),
        robot.running("gimbal_node", use_sim_time=True, command_rate=30.001, tilt_reversed=True, lag=0.13),
    ):
        robot.connect(rgb=(Image, "rgb/image_raw"))
        calibrate(robot, 2)
        clock, joints = robot.outlet(Clock, "/clock"), robot.outlet(JointState, "joint_states")
        robot.until(lambda: robot.node.count_subscribers("ragtrack/detections") == 2 and "bearing" in robot.health)
        robot.show(panorama.view(head.angles, (20, 5)))
        robot.set_target(box_of_ball(head.angles, (20, 5)))
        for index in range(120):
            seconds, heard = index / 30, len(commands)
            ball = 20 - 20 * max(0, seconds - 1.3), 5
            robot.show(panorama.view(head.angles, *[ball] * (seconds < 3)))
            state = JointState(header=header_message(robot.stamp, ""), name=["wheel", "tilt", "pan"])
            state.position = [0.0, -math.radians(head.angles[1]), math.radians(head.angles[0])]
            joints.publish(state)
            time.sleep(0.02)
            clock.publish(Clock(clock=header_message(robot.stamp + PERIOD, "").stamp))
            patience = time.monotonic() + (0.5 if 1 < index < 90 else 0.05)
            robot.until(lambda heard=heard, patience=patience: len(commands) > heard or time.monotonic() > patience)
            rows.append((seconds, *head.angles, ball[0], len(commands)))
            head.advance(1 / 30)
            if len(commands) > heard:
                head.command(np.degrees(commands[-1].data) * [1, -1])
    seconds, pan, tilt, wanted, sent = np.array(rows).T
    assert pan.max() < 22 and np.abs(pan - 20)[(seconds > 1) & (seconds < 1.3)].max() < 1 and abs(tilt[60] - 5) < 1
    assert np.abs(pan - wanted)[(seconds > 2) & (seconds < 3)].max() < 3
    lost = seconds[-1] - (robot.stamp - nanoseconds(robot.heard["bearing"][-1].header.stamp)) / 1e9
    assert lost < 3.4 and np.ptp(sent[seconds > lost + 0.3]) == 0


def test_the_tracker_takes_its_cameras_rotation_from_tf(robot):
    """One frame turns too far for flow, and before the target's twin."""
    panorama = Panorama(contrast=0)
    robot.listen(CompressedImage, "debug_image/compressed")
    with robot.running("tracker_node", thermal_topic="none"):
        robot.connect(rgb=(Image, "rgb/image_raw"))
        calibrate(robot, 1)
        tf = robot.outlet(TFMessage, "/tf")
        for index, pan in enumerate([0] * 6 + [16]):
            turn = transform("odom", "rgb_optical", robot.stamp + PERIOD, pose((0, 0, 0), pan, 0))
            tf.publish(live_message(TFMessage, turn))
            time.sleep(0.2)
            _, detections = robot.show(panorama.view(np.array([pan, 0]), (0, 0), (16, 0)))
            if index == 1:
                robot.set_target(box_of_ball((0, 0), (0, 0)))
        assert box_of(detections[0].bbox).iou(box_of_ball((16, 0), (0, 0))) > 0.6
        picture = decode_message(robot.until(lambda: robot.heard["debug_image/compressed"])[-1])
        red, green, _ = picture.develop(picture.pixels)[144, 192]
        assert red > green + 50


class Mavros:
    """Stands in for the gimbal plugin, with a gimbal that looks 30 degrees right and 40 down."""

    def __init__(self, robot):
        self.calls, self.accepts, self.flags, self.age = [], True, 12, None
        self._node, plugin = robot.node, "mavros/gimbal_control"
        for kind, name in ((GimbalManagerConfigure, "configure"), (GimbalManagerPitchyaw, "pitchyaw")):
            robot.node.create_service(kind, f"{plugin}/manager/{name}", self._answer)
        self._status = robot.outlet(GimbalDeviceAttitudeStatus, f"{plugin}/device/attitude_status")
        self._bearing = robot.outlet(Vector3Stamped, "ragtrack/bearing")
        robot.node.create_timer(0.03, self._publish)

    def _answer(self, request, response):
        self.calls.append(request)
        response.success, response.result = self.accepts, 0 if self.accepts else 2
        return response

    def _publish(self):
        yaw, pitch = (cv2.Rodrigues(np.radians(turn))[0] for turn in ((0, 0, 30), (0, -40, 0)))
        q = Quaternion(**dict(zip("xyzw", quaternion(yaw @ pitch), strict=True)))
        self._status.publish(GimbalDeviceAttitudeStatus(flags=self.flags, q=q))
        if self.age is not None:
            stamp = self._node.get_clock().now().nanoseconds - round(self.age * 1e9)
            ten_degrees_down = Vector3(y=math.sin(math.radians(10)), z=math.cos(math.radians(10)))
            self._bearing.publish(Vector3Stamped(header=header_message(stamp, "camera"), vector=ten_degrees_down))


def test_mavros_is_configured_once_and_only_when_there_is_a_fresh_bearing(robot):
    with robot.running("gimbal_node", interface="mavros", mavros_plugin="mavros/gimbal_control", mavros_device=154):
        mavros = Mavros(robot)
        mavros.age = 2
        robot.until(lambda: "s old" in robot.diagnosis("gimbal"))
        mavros.age, mavros.flags = None, 28
        robot.until(lambda: "from north" in robot.diagnosis("gimbal"))
        assert not mavros.calls
        mavros.age, mavros.flags = 0.02, 12
        robot.until(lambda: len(mavros.calls) > 1 and abs(getattr(mavros.calls[-1], "pitch", 0) + 50) < 0.01)
        configure, last = mavros.calls[0], mavros.calls[-1]
        assert (configure.sysid_primary, configure.compid_primary, configure.sysid_secondary) == (-2, -2, -1)
        assert (last.yaw, last.flags, last.gimbal_device_id) == pytest.approx((30, 12, 154), abs=0.01)
        assert math.isnan(last.pitch_rate) and math.isnan(last.yaw_rate)
        mavros.accepts = False
        robot.until(lambda: "refused with MAV_RESULT 2" in robot.diagnosis("gimbal"))
        assert sum(isinstance(call, GimbalManagerConfigure.Request) for call in mavros.calls) == 1
