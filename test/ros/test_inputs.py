import subprocess
import sys

import cv2
import numpy as np
import pytest
from ffmpeg_image_transport_msgs.msg import FFMPEGPacket
from foxglove_msgs.msg import CompressedVideo
from recorded import at, camera_info, image, new, record
from robot import image as live_image
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from videos import numbered, packets
from world import pose, transform

from ragtrack_core.io.bag_writer import header
from ragtrack_core.io.message_types import FFMPEG_PACKET, box_of
from ragtrack_core.sensors.decode import decode_message
from ragtrack_ros.common.messages import LATCHED, byte_array, header_message
from ragtrack_ros.tools.recorded import live_message

VIDEO = {
    "ffmpeg": (FFMPEGPacket, "libx264", lambda head: {"header": head, "encoding": "libx264"}),
    "foxglove": (CompressedVideo, "libx265", lambda head: {"timestamp": head.stamp, "format": "h265"}),
}


@pytest.mark.parametrize("transport", VIDEO)
def test_a_video_topic_is_tracked_beside_compressed_depth(robot, scene_frames, transport):
    kind, codec, fields = VIDEO[transport]
    sent, thermal = packets([rgb for rgb, *_ in scene_frames[:12]], codec), "thermal/image_raw/compressedDepth"

    def show(index):
        robot.stamp += 33_333_333
        head, png = header_message(robot.stamp, "lens"), cv2.imencode(".png", scene_frames[index][1])[1].tobytes()
        depth = CompressedImage(header=head, format="16UC1; compressedDepth png", data=byte_array(bytes(12) + png))
        robot.cameras["thermal"].publish(depth)
        robot.cameras["rgb"].publish(kind(**fields(head), data=byte_array(sent[index][1])))
        return robot.until(robot.answers)

    with robot.running("tracker_node", max_wait=1):
        robot.connect(rgb=(kind, f"rgb/image_raw/{transport}"), thermal=(CompressedImage, thermal))
        robot.until(lambda: robot.heard["status"] and robot.heard["targets"])
        robot.node.create_timer(0.1, lambda: robot.cameras["rgb"].publish(delta) if not robot.stamp % 10**9 else None)
        delta = kind(**fields(header_message(5, "lens")), data=byte_array(sent[1][1]))
        robot.until(lambda: "no key frame" in robot.diagnosis("rgb"))
        for index in range(4, 8):
            show(index)
        robot.set_target(scene_frames[7][2])
        status, detections, _ = [show(index) for index in range(8, 12)][-1]
        assert (status.rgb, status.thermal) == ("ok", "ok")
        assert box_of(detections.detections[0].bbox).iou(scene_frames[11][2]) > 0.6


def test_camera_info_counts_when_latched_and_when_it_changes(robot, tiny_weights):
    spot = cv2.circle(np.zeros((128, 160), np.uint8), (50, 40), 4, 255, -1)
    infos = {
        name: robot.node.create_publisher(CameraInfo, f"{name}/camera_info", LATCHED) for name in ("rgb", "thermal")
    }
    infos["rgb"].publish(live_message(CameraInfo, camera_info((320, 256), 300)))

    def spot_is_at(x, y):
        robot.show(np.zeros((256, 320), np.uint8), spot)
        pictures = robot.heard["debug_image"]
        return pictures and decode_message(pictures[-1]).pixels[y, 320 + x, 0] > 200

    with robot.running("tracker_node", model=str(tiny_weights), policy="paper"):
        robot.listen(Image, "debug_image")
        robot.connect()
        for left, top in ((80, 64), (20, 100)):
            infos["thermal"].publish(live_message(CameraInfo, camera_info((320, 256), 300, roi=(left, top, 160, 128))))
            assert robot.until(lambda left=left, top=top: spot_is_at(left + 50, top + 40))


def test_a_camera_that_cannot_be_read_is_named(robot, tiny_weights):
    with robot.running("tracker_node", model=str(tiny_weights)):
        robot.node.create_publisher(String, "thermal/image_raw/theora", 1)
        robot.connect(rgb=(Image, "rgb/image_raw"))
        robot.cameras["rgb"].publish(live_image(numbered(0), 1))
        assert robot.until(lambda: "thermal/image_raw/theora is a std_msgs/msg/String" in robot.diagnosis("thermal"))


def test_the_player_passes_on_tf_whole_camera_info_and_video(robot, tmp_path):
    info, ((_, data),) = camera_info((64, 48), 50, d=(-0.3, 0.1, 0, 0, 0), roi=(2, 4, 32, 24)), packets([numbered(0)])
    links = {"a": "/tf_static", "b": "/tf_static", "c": "/tf"}
    rows = [(topic, transform("base", child, at(0), pose((1, 2, 3), 0, 0))) for child, topic in links.items()]
    rows += [("/ir/camera_info", info), ("/ir/image_raw", image(at(0), numbered(0)))]
    rows += [("/cam/image_raw/ffmpeg", new(FFMPEG_PACKET, header(at(0), "cam"), 64, 48, "libx264", 0, 1, False, data))]
    bag = record(tmp_path / "bag", [(topic, at(index), message) for index, (topic, message) in enumerate(rows)])
    topics = {"/tf": TFMessage, "thermal/camera_info": CameraInfo, "thermal/image_raw": Image}
    for topic, kind in (topics | {"/tf_static": TFMessage, "rgb/image_raw/compressed": CompressedImage}).items():
        robot.node.create_subscription(kind, topic, robot.heard[topic].append, LATCHED if "static" in topic else 10)
    with robot.running("tools.player", arguments=[bag]):
        robot.until(lambda: all(robot.heard[topic] for topic in (*topics, "rgb/image_raw/compressed")))
        robot.until(lambda: any(len(message.transforms) == 2 for message in robot.heard["/tf_static"]))
    heard = robot.heard["thermal/camera_info"][0]
    assert (list(heard.d), heard.roi.y_offset, list(heard.p)) == (list(info.d), 4, list(info.p))
    assert robot.heard["/tf"][0].transforms[0].transform.translation.y == 2
    assert bytes(robot.heard["rgb/image_raw/compressed"][0].data) == data


def test_an_empty_value_in_a_parameter_file_is_named(tmp_path):
    (tmp_path / "mine.yaml").write_text("/**/ragtrack:\n  ros__parameters:\n    calibration:\n")
    command = [sys.executable, "-m", "ragtrack_ros.tracker_node", "--ros-args", "--params-file", tmp_path / "mine.yaml"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert all(part in done.stderr.splitlines()[-1] for part in ("mine.yaml", "line 3", 'as ""'))
