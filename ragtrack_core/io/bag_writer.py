"""Writing images, boxes and descriptions as an MCAP bag."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from ragtrack_core.errors import InputError
from ragtrack_core.files import check_outputs
from ragtrack_core.io.footage import Sample
from ragtrack_core.io.message_types import CAMERA_INFO, DETECTION, DETECTIONS, IMAGE, typestore
from ragtrack_core.result import Box, Result
from ragtrack_core.sensors.frame import View

# A zero stamp means "unset" in ROS, so footage that starts at zero is moved to here.
EPOCH = 1_700_000_000 * 10**9
_MONO = {"uint8": "mono8", "uint16": "mono16", "int16": "16SC1", "float32": "32FC1"}
_UNFINISHED = "UNFINISHED"


def _new(kind: str, *fields: Any) -> Any:
    return typestore().types[kind](*fields)


def header(stamp: int, frame_id: str) -> Any:
    return _new("std_msgs/msg/Header", _new("builtin_interfaces/msg/Time", *divmod(stamp, 10**9)), frame_id)


def image_message(head: Any, view: View) -> Any:
    pixels = np.ascontiguousarray(view.pixels)
    if pixels.dtype.name not in _MONO:
        pixels = pixels.astype(np.float32)
    colour = (
        f"{'bgr' if view.bgr else 'rgb'}{8 * pixels.itemsize}"
        if pixels.dtype.kind == "u"
        else f"{_MONO[pixels.dtype.name][:-1]}3"
    )
    encoding = _MONO[pixels.dtype.name] if pixels.ndim == 2 else colour
    return _new(IMAGE, head, *pixels.shape[:2], encoding, 0, pixels.strides[0], pixels.view(np.uint8).ravel())


def camera_info_message(head: Any, size: tuple[int, int], focal_length: float) -> Any:
    """Of a centred lens without distortion."""
    matrix = np.array([[focal_length, 0, (size[0] - 1) / 2, 0], [0, focal_length, (size[1] - 1) / 2, 0], [0, 0, 1, 0]])
    matrices = np.zeros(5), matrix[:, :3].ravel(), np.eye(3).ravel(), matrix.ravel()
    whole = _new("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
    return _new(CAMERA_INFO, head, size[1], size[0], "plumb_bob", *matrices, 0, 0, whole)


def detection_message(head: Any, box: Box, score: float = 1.0, id: str = "") -> Any:
    origin = _new("geometry_msgs/msg/Point", 0.0, 0.0, 0.0), _new("geometry_msgs/msg/Quaternion", 0.0, 0.0, 0.0, 1.0)
    pose = _new("geometry_msgs/msg/PoseWithCovariance", _new("geometry_msgs/msg/Pose", *origin), np.zeros(36))
    hypothesis = _new("vision_msgs/msg/ObjectHypothesis", "target", score)
    centre = _new("vision_msgs/msg/Pose2D", _new("vision_msgs/msg/Point2D", *box.centre), 0.0)
    bbox = _new("vision_msgs/msg/BoundingBox2D", centre, box.w, box.h)
    return _new(DETECTION, head, [_new("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis, pose)], bbox, id)


class BagWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, Any] = {}
        self._description = ""

    def write(self, topic: str, message: Any, time: int) -> None:
        self.write_serialised(topic, message.__msgtype__, typestore().serialize_cdr(message, message.__msgtype__), time)

    def write_serialised(self, topic: str, kind: str, data: bytes | memoryview, time: int) -> None:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(topic, kind, typestore=typestore())
        self._writer.write(self._connections[topic], time, data)

    def write_sample(self, sample: Sample, truth: np.ndarray | None = None) -> None:
        """`truth` is a box, zeros for an absent target, or NaN for an unlabelled frame."""
        head, time = self._header(sample)
        for camera, view in (("rgb", sample.rgb), ("thermal", sample.thermal)):
            if view is not None:
                self.write(f"/{camera}/image_raw", image_message(head, view), time)
        if truth is not None and not np.isnan(truth).any():
            self.write("/ground_truth", detection_message(head, Box(*truth.tolist())), time)

    def write_results(self, sample: Sample, results: Sequence[Result], debug_image: np.ndarray) -> None:
        head, time = self._header(sample)
        seen = [detection_message(head, result.box, result.score, result.id) for result in results if result.seen]
        self.write("/ragtrack/detections", _new(DETECTIONS, head, seen), time)
        if results[0].seen:
            self.write("/ragtrack/detection", seen[0], time)
        if results[0].text != self._description:
            self._description = results[0].text
            self.write("/ragtrack/description", _new("std_msgs/msg/String", self._description), time)
        self.write("/ragtrack/debug_image", image_message(head, View(debug_image)), time)

    @staticmethod
    def _header(sample: Sample) -> tuple[Any, int]:
        stamp = sample.stamp + (EPOCH if sample.stamp == round(sample.time * 1e9) else 0)
        return header(stamp, sample.frame_id), stamp or EPOCH + round(sample.time * 1e9)


def check_bag_output(path: Path, inputs: Iterable[Path], command: str = "") -> None:
    """Only the unfinished bag of the same command may be replaced."""
    mark = path / _UNFINISHED
    if os.path.lexists(path) and not (command and mark.is_file() and mark.read_text().endswith(f"\n{command}\n")):
        raise InputError(f"{path} exists already, and a bag is never overwritten")
    check_outputs(_own_files(path), inputs, replace=True)


def _own_files(path: Path) -> list[Path]:
    return [path / f"{path.name}.mcap", path / "metadata.yaml", path / _UNFINISHED]


@contextmanager
def bag_writer(path: Path, command: str = "") -> Iterator[BagWriter]:
    check_bag_output(path, (), command)
    if path.exists():
        for file in _own_files(path):
            file.unlink(missing_ok=True)
        path.rmdir()
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        (path / _UNFINISHED).write_text(f"Writing stopped early. The same command replaces this bag.\n{command}\n")
        yield BagWriter(writer)
    (path / _UNFINISHED).unlink()
