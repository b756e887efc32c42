"""Makes a bag, plays it to the real nodes over DDS, starts from text, prints what they publish and writes a video."""

import argparse
import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from ragtrack_ros.tools.build_interfaces import ensure_interfaces

if __name__ == "__main__":
    ensure_interfaces()  # Before the imports that need them.

from sensor_msgs.msg import Image
from std_msgs.msg import String
from vision_msgs.msg import Detection2D

from ragtrack_core import hub
from ragtrack_core.errors import RagtrackError
from ragtrack_core.io import scene
from ragtrack_core.io.bag import Bag
from ragtrack_core.io.bag_footage import BagFootage, find_cameras
from ragtrack_core.io.bag_writer import EPOCH, bag_writer
from ragtrack_core.io.message_types import box_of
from ragtrack_core.io.video_writer import video_writer
from ragtrack_core.sensors.decode import decode_message
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_ros.common import process
from ragtrack_ros.common.messages import LATCHED
from ragtrack_ros.tools.children import child_node, isolate
from ragtrack_ros.tools.client import Client


def _make_bag(path: Path) -> BagFootage:
    with TemporaryDirectory() as folder:
        with bag_writer(Path(folder) / path.name) as writer:
            for sample, truth in scene.samples():
                writer.write_sample(sample, truth)
        shutil.copytree(Path(folder) / path.name, path, dirs_exist_ok=True)
    bag = Bag(path)
    return BagFootage(bag, find_cameras(bag))


def _show(client: Client, output: Path) -> None:
    for model in hub.DEFAULTS:
        model.folder()
    footage, video = _make_bag(output / "demo_bag"), output / "demo.mp4"
    overlaps: list[float] = []

    def on_detection(message: Detection2D) -> None:
        seconds, box = (nanoseconds(message.header.stamp) - EPOCH) / 1e9, box_of(message.bbox)
        overlaps.append(box.iou(scene.target_box(seconds)))
        if len(overlaps) % 10 == 1:
            score = message.results[0].hypothesis.score
            print(
                f"{seconds:5.1f} s  detection at x={box.x:.0f} y={box.y:.0f} {box.w:.0f}x{box.h:.0f}, score {score:.2f}"
            )

    with ExitStack() as stack:
        print("Starting the tracker and the describer.")
        for module in ("tracker_node", "describer_node"):
            stack.enter_context(child_node(module, {}, log_level="error"))
        write = stack.enter_context(video_writer(video, scene.RATE))
        client.create_subscription(Detection2D, "ragtrack/detection", on_detection, 100)
        client.create_subscription(
            String, "ragtrack/description", lambda text: print(f"description: {text.data}"), LATCHED
        )
        client.create_subscription(Image, "ragtrack/debug_image", lambda image: write(decode_message(image).pixels), 10)
        client.wait_for_nodes(describer=True)
        cameras: set[str] = set()
        for message, _ in client.play_bag(footage):
            if len(cameras) < 2:
                cameras.add(message.topic)
                if len(cameras) == 2:
                    print(f"/set_target text: {scene.REQUEST!r} -> {client.set_target(None, scene.REQUEST).message}")
        client.drain()
    if not overlaps:
        raise RagtrackError("the tracker published no detection")
    print(f"{len(overlaps)} detections, mean IoU {sum(overlaps) / len(overlaps):.2f} with the truth. Video: {video}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("demo"))
    output = parser.parse_args().output
    isolate()
    process.run(Client, lambda client: _show(client, output))


if __name__ == "__main__":
    main()
