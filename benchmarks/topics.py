"""Through the real nodes: time to the first detection, what DDS and the node add to a step, and memory."""

import argparse
import sys
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from ragtrack_core import Box
from ragtrack_core.io import scene


def frames_at(size):
    frames = [(s.rgb.pixels, s.thermal.pixels, Box(*box)) for s, box in islice(scene.samples(size), 20)]
    return frames + frames[-2:0:-1]


def play(robot, frames, count, rate):
    """For each frame, milliseconds from publishing to the detections' arrival, and those of the step."""
    from robot import image

    totals, steps = [], []
    for index in range(count):
        robot.stamp += round(1e9 / rate)
        messages = [image(pixels, robot.stamp) for pixels in frames[index % len(frames)][:2]]
        heard, started = len(robot.heard["detections"]), time.perf_counter()
        robot.cameras["thermal"].publish(messages[1])
        robot.cameras["rgb"].publish(messages[0])
        robot.until(lambda heard=heard: len(robot.heard["detections"]) > heard)
        totals.append(1000 * (time.perf_counter() - started))
        robot.until(robot.answered)
        steps.append(robot.heard["status"][-1].step_ms)
        time.sleep(max(0, started + 1 / rate - time.perf_counter()))
    return np.array(totals), np.array(steps)


def main():
    sys.path.append(str(Path(__file__).parents[1] / "test"))
    from robot import Robot

    from ragtrack_ros.tools.children import isolate

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--describer", action="store_true")
    parser.add_argument("--frames", type=int, default=80)
    parser.add_argument("--rate", type=float, default=10, help="frames a second")
    parser.add_argument("--sizes", nargs="+", default=["640x512", "160x120", "1920x1080", "3840x2160"])
    args = parser.parse_args()
    isolate()
    robot, first = Robot(), frames_at((640, 512))
    with ExitStack() as nodes:
        launched = time.perf_counter()
        tracker = nodes.enter_context(robot.running("tracker_node"))
        if args.describer:
            nodes.enter_context(robot.running("describer_node"))
        robot.connect()
        robot.show(*first[0])
        robot.set_target(first[0][2])
        robot.show(*first[1])
        print(f"launch to first detection: {time.perf_counter() - launched:.1f} s")
        robot.until(lambda: not args.describer or robot.diagnosis("model") == "ok")
        for size in args.sizes:
            frames = frames_at(tuple(map(int, size.split("x"))))
            robot.show(*frames[0])
            robot.set_target(frames[0][2], text="the ball")
            totals, steps = play(robot, frames, args.frames, args.rate)
            print(
                f"{size}: step median {np.median(steps):.1f} ms, p99 {np.percentile(steps, 99):.1f}; "
                f"the rest {np.median(totals - steps):.1f} ms; {psutil.Process(tracker.pid).memory_info().rss >> 20} MB"
            )
        print({pair.key: pair.value for pair in robot.health["describer"].values})


if __name__ == "__main__":
    main()
