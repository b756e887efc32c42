"""Many frames and retargets through the real node with its default settings, watching its memory."""

import argparse

import psutil
from looped import LoopedScene
from ragtrack.srv import SetTarget

from ragtrack_ros.common import process
from ragtrack_ros.common.messages import box_message
from ragtrack_ros.tools.children import child_node, isolate
from ragtrack_ros.tools.client import Client

FRAMES_A_TARGET = 100


def soak(client, frames, speed):
    footage, requests, memory = LoopedScene((160, 128), frames), client.create_client(SetTarget, "set_target"), []
    with child_node("tracker_node", {}, log_level="error") as node:
        client.wait_for_nodes(describer=False)
        replies = []
        for index, _ in enumerate(client.play_samples(footage, 0, speed)):
            if index % FRAMES_A_TARGET == 10:
                box = footage.box(index)
                replies.append(requests.call_async(SetTarget.Request(box=box_message(box), text=f"ball {index}")))
            if index in (frames // 10, frames - 1):
                memory.append(psutil.Process(node.pid).memory_info().rss)
    started = sum(reply.done() and reply.result().success for reply in replies)
    print(f"{started} targets; from a tenth of the way in, memory grew by {memory[1] / memory[0] - 1:.2%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--speed", type=float, default=10, help="times 30 Hz")
    args = parser.parse_args()
    isolate()
    process.run(Client, lambda client: soak(client, args.frames, args.speed))


if __name__ == "__main__":
    main()
