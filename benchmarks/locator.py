"""Through the real locator node: from publishing a detection to receiving its odometry."""

import argparse
import time

import numpy as np
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

from ragtrack_core import Box, Result
from ragtrack_ros.common import process
from ragtrack_ros.common.messages import LATCHED, detection_message, header_message
from ragtrack_ros.tools.children import child_node, isolate


def measure(node, frames):
    head, received, seconds = header_message(0, "camera"), [], []
    info = CameraInfo(header=head, width=640, height=512, k=[600.0, 0, 320, 0, 600, 256, 0, 0, 1], d=[-0.2, 0.05, 0, 0])
    node.create_publisher(CameraInfo, "rgb/camera_info", LATCHED).publish(info)
    mount = TransformStamped(header=header_message(0, "odom"), child_frame_id="camera")
    mount.transform.translation.z, mount.transform.rotation.x, mount.transform.rotation.w = 20.0, 0.924, -0.383
    node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=[mount]))
    detections = node.create_publisher(Detection2DArray, "ragtrack/detections", 10)
    node.create_subscription(Odometry, "ragtrack/odometry", lambda _: received.append(time.monotonic()), 10)
    with child_node("locator_node", {"ground_height": 0}, log_level="error"):
        while len(seconds) < frames:
            head = header_message(time.time_ns(), "camera")
            message = Detection2DArray(header=head, detections=[detection_message(Result(Box(300, 240, 12, 30)), head)])
            received.clear()
            sent = time.monotonic()
            detections.publish(message)
            while (left := sent + 1 / 30 - time.monotonic()) > 0:
                node.executor.spin_once(timeout_sec=left)
            seconds += [at - sent for at in received]
    print("median {:.2f} ms, p99 {:.2f} ms".format(*1000 * np.percentile(seconds[30:], (50, 99))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=330)
    frames = parser.parse_args().frames
    isolate()
    process.run(lambda: Node("bench"), lambda node: measure(node, frames))


if __name__ == "__main__":
    main()
