"""The part of `ragtrack doctor` that needs ROS: the DDS profile and the cameras. It prints a check a line, as JSON."""

import json
import os
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from rclpy.node import Node
from rclpy.utilities import get_rmw_implementation_identifier

from ragtrack_core.checkup.verdict import Check
from ragtrack_core.errors import InputError
from ragtrack_core.sensors.decode import decode_message
from ragtrack_core.sensors.stream import CameraStream
from ragtrack_core.sensors.topics import is_rectified
from ragtrack_core.sensors.transforms import TransformTree
from ragtrack_ros.common import dds, process
from ragtrack_ros.common.camera import SILENCE, Camera

_LEAST_SEGMENT, _LEAST_SHARED_MEMORY = 8 << 20, 256 << 20


def profile_checks(environment: Mapping[str, str], middleware: str) -> Iterator[Check]:
    if "fastrtps" not in middleware:
        yield Check("DDS", f"{middleware}, for which this package sets and checks nothing")
        return
    ours = dds.profile_variables({name: value for name, value in environment.items() if name not in dds.VARIABLES})
    export = f"For the camera drivers, export {dds.VARIABLES[0]}={ours.get(dds.VARIABLES[0], dds.OPEN)}"
    if not (path := next(filter(None, map(environment.get, dds.VARIABLES)), None)):
        yield Check("DDS profile", f"the nodes choose their own. Best-effort drivers need one too. {export}")
    elif dds.profile_variables(environment):
        yield Check("DDS profile", f"{path} opens the network, though ROS is held to this machine", export)
    else:
        try:
            sizes = [int(one.text or 0) for one in ElementTree.parse(path).iterfind(".//{*}segment_size")]
        except (OSError, ValueError, ElementTree.ParseError) as error:
            yield Check("DDS profile", f"{path} cannot be read: {error}", export)
        else:
            is_small = max(sizes, default=0) < _LEAST_SEGMENT
            yield Check("DDS profile", path + " has too little shared memory for images" * is_small, export * is_small)
    if Path("/dev/shm").is_dir():
        free = shutil.disk_usage("/dev/shm").free
        advice = "Each node takes 64 MB there. In Docker, pass --ipc=host or --shm-size=1g."
        yield Check("/dev/shm", f"{free >> 20} MB free", advice * (free < _LEAST_SHARED_MEMORY))


def _camera_check(name: str, camera: Camera, image: Any) -> Check:
    if problem := camera.problem():
        return Check(
            name,
            problem,
            f"Start its driver, or name its topic with --{name.split()[0]}-topic (none for no such camera).",
        )
    try:
        pixels = decode_message(image).pixels
    except (InputError, AttributeError) as error:
        return Check(name, f"{camera.topic}: {error}", "docs/cameras.md lists the encodings that are read.")
    lens = "with CameraInfo" if camera.stream.is_calibrated else "without CameraInfo, so there will be no bearing"
    return Check(
        name, f"{camera.topic}, {pixels.shape[1]}x{pixels.shape[0]} {pixels.dtype} at {camera.rate:.0f} Hz, {lens}"
    )


def camera_checks(node: Any, topics: dict[str, str]) -> Iterator[Check]:
    images: dict[str, Any] = {}
    cameras = {}
    for name, topic in topics.items():
        stream = CameraStream(name == "thermal", is_rectified(topic), TransformTree())
        cameras[name] = Camera(node, topic, stream, "auto", 5, lambda image, name=name: images.update({name: image}))  # type: ignore[misc]
    end = time.monotonic() + SILENCE + 1
    while cameras and time.monotonic() < end:
        node.executor.spin_once(timeout_sec=0.05)
        for camera in cameras.values():
            camera.match_publishers()
    yield from (_camera_check(f"{name} camera", camera, images.get(name)) for name, camera in cameras.items())


def main() -> None:
    given = dict(os.environ)  # Starting ROS adds the nodes' own profile.
    topics = {name: topic for name, topic in zip(("rgb", "thermal"), sys.argv[1:], strict=False) if topic != "none"}

    def report(node: Node) -> None:
        middleware = get_rmw_implementation_identifier()
        found = Check("ROS 2", f"{given.get('ROS_DISTRO', 'from wheels')}, domain {given.get('ROS_DOMAIN_ID', 0)}")
        for check in (found, *profile_checks(given, middleware), *camera_checks(node, topics)):
            print(json.dumps(check))

    process.run(lambda: Node("ragtrack_doctor"), report)


if __name__ == "__main__":
    main()
