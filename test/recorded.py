"""Messages and bags as other programs record them."""

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from ragtrack_core.io.bag import Bag
from ragtrack_core.io.bag_footage import BagFootage, find_cameras
from ragtrack_core.io.bag_writer import EPOCH, BagWriter, header, image_message
from ragtrack_core.io.message_types import CAMERA_INFO, typestore
from ragtrack_core.sensors.frame import View

PERIOD = 33_000_000


def at(index):
    return EPOCH + round(index * PERIOD)


def new(kind, *fields):
    fields = (np.frombuffer(field, np.uint8) if isinstance(field, bytes) else field for field in fields)
    return typestore().types[kind](*fields)


def image(stamp, pixels):
    return image_message(header(stamp, "camera"), View(pixels))


def camera_info(size, focal, stamp=0, d=(), model="plumb_bob", roi=(0, 0, 0, 0), binning=0, r=None, p=None, shift=0):
    k = np.array([[focal, 0, (size[0] - 1) / 2 + shift], [0, focal, (size[1] - 1) / 2], [0, 0, 1.0]])
    matrices = k, np.eye(3) if r is None else r, np.column_stack([k if p is None else p, np.zeros(3)])
    x, y, width, height = roi
    window = new("sensor_msgs/msg/RegionOfInterest", x, y, height, width, False)
    fields = *size[::-1], model, np.array(d, float), *(matrix.ravel() for matrix in matrices), binning, binning, window
    return new(CAMERA_INFO, header(stamp, "camera"), *fields)


def record(path, messages):
    """From (topic, time, message)."""
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        bag = BagWriter(writer)
        for topic, time, message in sorted(messages, key=lambda row: row[1]):
            bag.write(topic, message, time)
    return path


def footage_of(path):
    return BagFootage(bag := Bag(path), find_cameras(bag))
