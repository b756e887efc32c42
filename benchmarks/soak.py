"""Many frames and retargets through the real node, with a tiny network, watching its memory."""

import argparse
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from ragtrack_core import Box
from ragtrack_core.io import scene


def memory_growth(robot, pid, frames, retargets):
    """From a tenth of the way in to the end, as a share."""
    clip = [(s.rgb.pixels, s.thermal.pixels, Box(*box)) for s, box in islice(scene.samples((160, 128)), 50)]
    memory = []
    for index in range(frames):
        robot.show(*clip[index % 50])
        if index % (frames // retargets) == 0:
            assert robot.set_target(clip[index % 50][2], text=f"ball number {index}").success
            robot.heard.clear()
        if index in (frames // 10, frames - 1):
            memory.append(psutil.Process(pid).memory_info().rss)
    return memory[1] / memory[0] - 1


def main():
    sys.path.append(str(Path(__file__).parents[1] / "test"))
    from robot import Robot
    from support import save_tiny

    from ragtrack_ros.tools.children import isolate

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--policy", default="robust")
    args = parser.parse_args()
    isolate()
    robot = Robot()
    with TemporaryDirectory() as folder:
        weights = save_tiny(Path(folder) / "tiny.safetensors")
        with robot.running("tracker_node", model=str(weights), policy=args.policy) as node:
            robot.connect()
            print(f"memory grew by {memory_growth(robot, node.pid, args.frames, args.frames // 100):.2%}")


if __name__ == "__main__":
    main()
