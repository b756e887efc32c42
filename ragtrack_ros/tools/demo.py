"""Plays a made-up bag to the real nodes over DDS, starts from text, tells what they publish, and writes a review."""

import argparse
import math
import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ragtrack_ros.tools.build_interfaces import ensure_interfaces

if __name__ == "__main__":
    ensure_interfaces()  # Before the imports that need them.

from geometry_msgs.msg import Vector3Stamped
from ragtrack.msg import Targets

from ragtrack_core.errors import RagtrackError
from ragtrack_core.evaluation.metrics import FOUND_FROM, WRONG_BELOW
from ragtrack_core.evaluation.mission import Mission
from ragtrack_core.evaluation.mission_pictures import pictures_of
from ragtrack_core.evaluation.review import VIDEO, write_review
from ragtrack_core.io import scene, story
from ragtrack_core.io.bag import Bag
from ragtrack_core.io.bag_footage import BagFootage, find_cameras
from ragtrack_core.io.bag_writer import EPOCH, bag_writer, camera_info_message, header
from ragtrack_core.io.message_types import box_of
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_ros.common import process
from ragtrack_ros.tools.children import child_node, isolate
from ragtrack_ros.tools.client import Client

_REPORT_SECONDS = 2.0


def _make_bag(path: Path) -> BagFootage:
    with TemporaryDirectory() as folder:
        with bag_writer(Path(folder) / path.name) as writer:
            info = camera_info_message(header(EPOCH, "camera"), scene.SIZE, story.FOCAL_LENGTH)
            writer.write("/rgb/camera_info", info, EPOCH)
            for sample, truth in story.samples():
                writer.write_sample(sample, truth)
        shutil.copytree(Path(folder) / path.name, path, dirs_exist_ok=True)
    bag = Bag(path)
    return BagFootage(bag, find_cameras(bag))


class Narrator:
    def __init__(self, client: Client) -> None:
        self.overlaps: list[float] = []
        self._chapters, self._told, self._reported_at, self._bearing = dict(story.CHAPTERS), ("", ""), 0.0, ""
        client.create_subscription(Targets, "ragtrack/targets", self._on_targets, 100)
        client.create_subscription(Vector3Stamped, "ragtrack/bearing", self._on_bearing, 100)

    def _on_bearing(self, message: Any) -> None:
        degrees = math.degrees(math.atan2(message.vector.x, message.vector.z))
        self._bearing = f", bearing {abs(degrees):.0f} degrees {'left' if degrees < 0 else 'right'}"

    def _on_targets(self, message: Any) -> None:
        seconds = (nanoseconds(message.header.stamp) - EPOCH) / 1e9
        if not 0 <= seconds < story.SECONDS:
            return
        while self._chapters and seconds >= min(self._chapters):
            print(self._chapters.pop(min(self._chapters)))
        for target in message.targets:
            box, is_seen = box_of(target.box), target.state == "tracking"
            self.overlaps += [box.iou(story.TARGET.box(seconds))] * is_seen
            if target.text != self._told[1]:
                print(f"{seconds:7.1f} s  description: {target.text}")
            if target.state != self._told[0] or seconds > self._reported_at + _REPORT_SECONDS:
                where = (
                    f" at x={box.x:.0f} y={box.y:.0f} {box.w:.0f}x{box.h:.0f}, score {target.score:.2f}{self._bearing}"
                )
                print(f"{seconds:7.1f} s  {target.state}{where * is_seen}")
                self._reported_at = seconds
            self._told, self._bearing = (target.state, target.text), self._bearing * is_seen


def _play(client: Client, footage: BagFootage, recording: Path) -> list[float]:
    with ExitStack() as stack:
        print("Starting the tracker, the describer, the locator and the recorder.")
        nodes: dict[str, dict[str, Any]] = {
            "tracker_node": {"preload_grounder": True},
            "describer_node": {},
            "locator_node": {},
            "recorder_node": {"folder": str(recording)},
        }
        for module, parameters in nodes.items():
            stack.enter_context(child_node(module, parameters, log_level="error"))
        client.wait_for_nodes(describer=True)
        narrator, cameras = Narrator(client), set[str]()
        for message, _ in client.play_bag(footage):
            if len(cameras) < 2:
                cameras.add(message.topic)
                if len(cameras) == 2:
                    reply = client.set_target(None, story.REQUEST)
                    print(f"/set_target {story.REQUEST!r}: {reply.message}, with confidence {reply.confidence:.2f}")
        client.drain(0.3)
    return narrator.overlaps


def _show(client: Client, output: Path) -> None:
    footage = _make_bag(output / "demo_bag")
    with TemporaryDirectory() as folder:
        overlaps = _play(client, footage, Path(folder))
        mission = Mission(Bag(next(Path(folder).iterdir())))
        page = write_review(mission, pictures_of(mission, None, None), output)
    if not overlaps:
        raise RagtrackError("the tracker published no detection")
    found, wrong = sum(one >= FOUND_FROM for one in overlaps), sum(one < WRONG_BELOW for one in overlaps)
    print(f"{len(overlaps)} detections: {found} on the target, and {wrong} on something else.")
    print(f"Open {page} for the review, or {output / VIDEO}. To choose targets yourself:")
    print(f"  .venv/bin/ragtrack console {footage.bag.path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("demo"))
    output = parser.parse_args().output
    isolate()
    process.run(Client, lambda client: _show(client, output))


if __name__ == "__main__":
    main()
