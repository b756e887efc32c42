"""Cameras and targets in space, projected by OpenCV."""

import cv2
import numpy as np
from recorded import camera_info, new

from ragtrack_core import Box
from ragtrack_core.io.bag_writer import header
from ragtrack_core.io.message_types import TRANSFORMS
from ragtrack_core.sensors.lens import Lens
from ragtrack_core.sensors.transforms import Pose

OPTICAL = np.array([[0, 0, 1.0], [-1, 0, 0], [0, -1, 0]])
INFO = camera_info((640, 512), 600, d=(-0.2, 0.05, 0, 0, 0))
LENS = Lens.from_camera_info(INFO)


def turned(pan, tilt, roll=0):
    """An optical frame's rotation, from degrees left, down and clockwise."""
    z, y, x = (
        cv2.Rodrigues(np.radians(a) * axis)[0] for a, axis in zip((pan, tilt, roll), np.eye(3)[::-1], strict=True)
    )
    return z @ y @ x @ OPTICAL


def quaternion(rotation):
    vector = cv2.Rodrigues(rotation)[0].ravel()
    angle = np.linalg.norm(vector)
    return [*(vector * np.sinc(angle / 2 / np.pi) / 2).tolist(), float(np.cos(angle / 2))]


def transform(parent, child, stamp, placed):
    parts = (
        new("geometry_msgs/msg/Vector3", *map(float, placed.position)),
        new("geometry_msgs/msg/Quaternion", *quaternion(placed.rotation)),
    )
    fields = header(stamp, parent), child, new("geometry_msgs/msg/Transform", *parts)
    return new(TRANSFORMS, [new("geometry_msgs/msg/TransformStamped", *fields)])


def projected(points, camera, info=INFO):
    own, still = (np.atleast_2d(points) - camera.position) @ camera.rotation, np.zeros(3)
    project = cv2.fisheye.projectPoints if info.distortion_model == "equidistant" else cv2.projectPoints
    return project(own[:, None], still, still, info.k.reshape(3, 3), info.d if len(info.d) else np.zeros(4))[0][:, 0]


def standing(foot, camera, height=1.7, radius=0.25):
    """The box of an upright cylinder."""
    turns = np.linspace(0, 2 * np.pi, 24)
    points = [(radius * np.cos(turn), radius * np.sin(turn), z) for turn in turns for z in (0, height)]
    pixels = projected(np.add(foot, points), camera)
    return Box(*pixels.min(0).tolist(), *np.ptp(pixels, axis=0).tolist())


def pose(position, *angles):
    return Pose(turned(*angles), np.array(position, float))
