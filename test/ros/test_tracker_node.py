import math
import signal
import time

import cv2
import numpy as np
import psutil
import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from ragtrack.srv import RemoveTarget, SetTarget
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from robot import BEST_EFFORT, Robot, image
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_srvs.srv import Trigger
from support import clip

from ragtrack_core import Box
from ragtrack_core.io.message_types import box_of
from ragtrack_ros.common.messages import box_message, byte_array


def test_tracks_a_real_sequence_over_dds(robot):
    frames = clip("gtot_Quarreling", 30)
    with robot.running("tracker_node") as node:
        robot.connect()
        assert "no camera frame" in robot.set_target(frames[0][2]).message
        assert robot.show(*frames[0])[0].state == "idle"
        reply = robot.set_target(frames[0][2], text=(text := "the person on the right"))
        assert reply.success and box_of(reply.box) == pytest.approx(frames[0][2])
        for box in (None, Box(900, 9, 9, 9), Box(9, 9, -9, 9), Box(math.nan, 9, 9, 9)):
            refusal = robot.set_target(box)
            assert not refusal.success and refusal.message
        robot.listen(Image, "debug_image")
        overlaps = []
        for frame in frames[1:]:
            status, (detection,) = robot.show(*frame)
            overlaps.append(box_of(detection.bbox).iou(frame[2]))
        assert np.mean(overlaps) > 0.75 and (detection.id, detection.header.frame_id) == (reply.id, "rgb_optical")
        assert (status.state, list(status.cameras)) == (
            "tracking",
            ["rgb", "thermal"],
        ) and status.latency_ms >= status.step_ms > 0
        robot.until(lambda: robot.heard["debug_image"] and robot.heard["detection"][-1] == detection)
        assert (
            robot.heard["debug_image"][-1].width == 800
            and robot.heard["description"][-1].data == "the person on the right"
        )

        (target,) = robot.answers()[2].targets
        assert (target.id, target.state, target.box, target.text) == (reply.id, "tracking", detection.bbox, text)

        published = len(robot.heard["detection"])
        for rgb, _, _ in clip("vot_tiger", 60, start=200):
            status, detections = robot.show(rgb[:296, :400])
        assert status.state != "tracking" and not detections and len(robot.heard["detection"]) < published + 20
        node.send_signal(signal.SIGINT)
        assert node.wait(15) == 0 and "Traceback" not in robot.log


def test_text_requests_and_several_targets(robot, narrow_frames):
    with robot.running("tracker_node", thermal_topic="none"):
        robot.connect(rgb=(Image, "rgb/image_raw"))
        robot.show(narrow_frames[0][0])
        red = robot.set_target(text="the red ball")
        assert box_of(red.box).iou(narrow_frames[0][2]) > 0.5
        robot.show(narrow_frames[1][0])
        assert "found no horse" in robot.set_target(text="a horse").message
        robot.show(narrow_frames[0][0])
        assert "limit is 1,000" in robot.set_target(text="x" * 1001).message
        blue = robot.set_target(Box.around(560, 280, 60, 60), text="blue " * 100, add=True)
        assert "was cut" in blue.message
        status, detections = robot.show(narrow_frames[2][0])
        assert (status.id, [one.id for one in detections]) == (red.id, [red.id, blue.id])
        assert [robot.call(RemoveTarget, "remove_target", id=red.id).success for _ in range(2)] == [True, False]
        assert robot.show(narrow_frames[2][0])[0].id == blue.id
        robot.until(lambda: robot.heard["description"][-1].data.startswith("blue"))
        assert robot.call(Trigger, "clear_target").success and robot.show(narrow_frames[3][0])[0].state == "idle"


def test_late_best_effort_and_compressed_cameras_and_what_the_log_says(robot, tiny_weights, scene_frames):
    rgb, thermal, _ = scene_frames[0]
    elsewhere = robot.node.create_publisher(Image, "usb_cam/image_raw", 1)
    with robot.running("tracker_node", model=str(tiny_weights), use_sim_time=True, max_wait=1, wait_max=2):
        robot.until(lambda: "rgb/image_raw has no publisher" in robot.log)
        assert elsewhere.topic_name in robot.log and "unknown parameters: wait_max" in robot.log
        robot.connect(
            BEST_EFFORT, rgb=(Image, "rgb/image_raw"), thermal=(CompressedImage, "thermal/image_raw/compressed")
        )
        packed = CompressedImage(format="png", data=byte_array(cv2.imencode(".png", thermal[128:384, 160:480])[1]))

        def show():
            robot.cameras["thermal"].publish(packed)
            return robot.show(rgb)[0]

        robot.until(lambda: show().thermal == "misaligned")
        for name, size, centre in (("rgb", (640, 512), (320, 256)), ("thermal", (320, 256), (160, 128))):
            info = CameraInfo(width=size[0], height=size[1], k=[500.0, 0, centre[0], 0, 500, centre[1], 0, 0, 1])
            publisher = robot.node.create_publisher(CameraInfo, f"{name}/camera_info", 1)
            robot.until(publisher.get_subscription_count)
            robot.node.create_timer(0.1, lambda publisher=publisher, info=info: publisher.publish(info))
        robot.until(lambda: show().thermal in ("ok", "frozen"))
        short = image(rgb, robot.stamp)
        short.height += 1
        for _ in range(5):
            robot.cameras["rgb"].publish(short)
        robot.until(lambda: "do not hold" in robot.diagnosis("rgb"))
        assert robot.log.count(f"dropped an image from {robot.namespace}/rgb/image_raw") == 1 and robot.show(rgb)


def test_lifecycle_survives_missing_weights_and_any_order(robot, tiny_weights, scene_frames):
    def change(id):
        return robot.call(ChangeState, "ragtrack/change_state", transition=Transition(id=id)).success

    with robot.running("tracker_node", model="/no/such/weights", rgb_reliability="reliable") as node:
        robot.until(lambda: "/no/such/weights" in robot.diagnosis("tracker"))
        assert "not active" in robot.set_target(text="a ball").message and not change(Transition.TRANSITION_CONFIGURE)
        model = Parameter("model", value=str(tiny_weights)).to_parameter_msg()
        assert robot.call(SetParameters, "ragtrack/set_parameters", parameters=[model]).results[0].successful
        for id in np.random.default_rng(0).choice([0, 1, 2, 3, 4, 99], 60).tolist() + [1, 3]:
            change(id)
        assert robot.call(GetState, "ragtrack/get_state").current_state.label == "active"
        assert not robot.call(SetParameters, "ragtrack/set_parameters", parameters=[model]).results[0].successful
        robot.node.create_publisher(Image, "rgb/image_raw", BEST_EFFORT)
        robot.until(lambda: "incompatible QoS" in robot.diagnosis("rgb"))
        robot.connect(thermal=(Image, "thermal/image_raw"))
        assert list(robot.show(None, scene_frames[0][1])[0].cameras) == ["thermal"]
        assert change(Transition.TRANSITION_ACTIVE_SHUTDOWN) and not change(1) and node.poll() is None


def test_two_trackers_keep_to_their_namespaces_and_memory_stays_flat(robot, tiny_weights, scene_frames):
    other, memory = Robot(), []
    frames = [(rgb[::4, ::4], None, box.scaled(0.25, 0.25)) for rgb, _, box in scene_frames]
    with (
        robot.running("tracker_node", model=str(tiny_weights)) as node,
        other.running("tracker_node", model=str(tiny_weights)),
    ):
        robot.connect()
        other.connect()
        for index in range(800):
            robot.show(*frames[index % 40])
            assert index % 10 or robot.set_target(frames[index % 40][2], text=f"ball {index}").success
            memory.append(psutil.Process(node.pid).memory_info().rss)
        assert memory[-1] < 1.05 * memory[100]
        assert other.show(*scene_frames[0])[0].state == "idle" and not other.heard["description"]
    other.node.destroy_node()


def test_a_burst_of_calls_is_answered_in_order(robot, tiny_weights, scene_frames):
    with robot.running("tracker_node", model=str(tiny_weights)) as node:
        robot.connect()
        robot.call(Trigger, "clear_target")
        robot.set_target(scene_frames[0][2])
        setter, clearer = robot.clients["set_target"], robot.clients["clear_target"]
        request = SetTarget.Request(box=box_message(scene_frames[0][2]))
        for last in ([], [(setter, request)]):
            robot.show(*scene_frames[len(last)])
            calls = [(setter, request)] * 30 + [(clearer, Trigger.Request())] + last
            called, replies = time.monotonic(), [client.call_async(call) for client, call in calls]
            robot.until(lambda replies=replies: all(reply.done() for reply in replies))
            assert all(reply.result().success for reply in replies)
            assert time.monotonic() - called > 0.5, "replies this close overflow a client with the default queue"
            assert robot.show(*scene_frames[5])[0].id == (replies[-1].result().id if last else "")
        assert node.poll() is None


def test_dead_cameras_show_on_every_output_with_headers_that_fit_the_pixels(robot, scene_frames):
    with robot.running("tracker_node", calibration="aligned"):
        robot.connect()
        frames = [(rgb, thermal[::2, ::2], box) for rgb, thermal, box in scene_frames]
        robot.show(*frames[0])
        robot.set_target(frames[0][2])
        assert robot.show(*frames[1])[1], "the very next frame has a detection"
        for frame in frames[2:6]:
            status, (detection,) = robot.show(None, frame[1])
        assert (status.rgb, detection.header.frame_id) == ("missing", "rgb_optical")
        assert box_of(detection.bbox).iou(frame[2]) > 0.7
        robot.until(
            lambda: robot.heard["status"][-1].thermal == "missing" and not robot.heard["detections"][-1].detections
        )
        robot.until(
            lambda: robot.heard["targets"][-1].targets[0].state == robot.heard["status"][-1].state != "tracking"
        )
        frozen = [robot.show(None, frames[6][1]) for _ in range(21)]
        assert frozen[3][1] and (frozen[-1][0].state, frozen[-1][1]) == ("uncertain", [])


def test_a_bad_parameter_is_named(robot):
    with robot.running("tracker_node", max_wait=5.0) as node:
        assert node.wait(60) == 1 and "max_wait must be from 0 to 1" in robot.log
