"""Requests made from the training packs' labels, and the model-labelled requests on the sequences."""

import argparse
import json
import random
import time
import zipfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from ragtrack_core import Box, TargetNotFound
from ragtrack_core.io.datasets import read_sequence
from ragtrack_core.sensors.decode import decode_file
from ragtrack_core.sensors.registration import Registration
from ragtrack_core.sensors.rig import Rig

SPELLINGS = {
    "pottedplant": "potted plant",
    "tvmonitor": "tv",
    "diningtable": "dining table",
    "aeroplane": "airplane",
    "othervehicle": "vehicle",
}
ABSENT = ("dog", "horse", "bird", "boat", "cat", "cow", "sheep", "train", "airplane")
GROUPS = {
    "photos": (("voc", "coco"), ("visible",), (*ABSENT, "person", "car", "bicycle", "bus")),
    "street pairs": (("msrs", "llvip"), ("visible", "thermal"), ABSENT),
    "street thermal": (("msrs", "llvip"), ("thermal",), ABSENT),
    "aerial thermal": (("hit_uav",), ("thermal",), ABSENT),
    "sky": (("halmstad",), ("visible",), ("person", "dog", "horse", "boat")),
}
SIDES = {"on the left": (-1, 0), "on the right": (1, 0), "nearest the top": (0, -1)}


def sequence_requests(data: Path):
    requests = json.loads((data / "text_queries.json").read_text())
    for kind in ("present", "absent"):
        for name, text in requests[kind].items():
            sequence = read_sequence(data / "sequences" / name)
            first = next(sequence.footage.samples())
            truth = Box(*sequence.truths[0, 0]) if kind == "present" else None
            yield "sequences", Rig().frame(first.rgb, first.thermal), text, truth


def present_request(objects, rng):
    """A label that is there once, or one whose outermost instance is clearly so."""
    label = rng.choice(sorted(objects))
    boxes = objects[label]
    if len(boxes) == 1:
        return f"the {label}", boxes[0]
    words, direction = rng.choice(sorted(SIDES.items()))
    *_, second, first = sorted(boxes, key=lambda box: np.dot(box.centre, direction))
    clear = np.dot(np.subtract(first.centre, second.centre), direction) > first.side / 2
    return (f"the {label} {words}", first) if clear and len(boxes) <= 6 else None


def label_requests(data: Path, count: int, seed: int):
    images = defaultdict(lambda: defaultdict(list))
    for pack in map(zipfile.ZipFile, sorted((data / "train").glob("*.zip"))):
        index = json.loads(pack.read("index.json"))
        for track in index["tracks"]:
            image, *box, _ = track["boxes"][0]
            files = tuple(index["images"][image].items())
            images[track["set"], pack, files][SPELLINGS.get(track["label"], track["label"])].append(Box(*box))
    for group, (sets, cameras, absent) in GROUPS.items():
        rng = random.Random(seed)
        chosen = [key for key in images if key[0] in sets and set(cameras) <= dict(key[2]).keys()]
        rng.shuffle(chosen)
        requests = ((key, request) for key in chosen if (request := present_request(images[key], rng)))
        wanted = count * (3 if group == "photos" else 1)
        for (_, pack, files), request in [item for item in requests if item[1][1].side >= 15][:wanted]:
            views = [decode_file(pack.read(dict(files)[c])) if c in cameras else None for c in ("visible", "thermal")]
            frame = Rig(Registration.aligned()).frame(*views)
            yield group, frame, *request
            labels = images[_, pack, files]
            yield group, frame, f"a {rng.choice([name for name in absent if name not in labels])}", None


def main():
    from ragtrack_core.language.grounder import load_grounder

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--count", type=int, default=8, help="images in each group; three times as many photos")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--grounder", default="auto")
    args = parser.parse_args()
    grounder, tally, seconds = load_grounder(args.grounder, "auto"), defaultdict(Counter), []
    for group, frame, text, truth in [*sequence_requests(args.data), *label_requests(args.data, args.count, args.seed)]:
        started = time.perf_counter()
        try:
            box = grounder.locate(frame, text)
            outcome = "found" if truth and box.iou(truth) >= 0.5 else "wrong object"
        except TargetNotFound:
            outcome = "refused"
        seconds.append(time.perf_counter() - started)
        tally[group, "present" if truth else "absent"][outcome] += 1
        if group == "sequences":
            print(f"{text}: {outcome}", flush=True)
    for key, outcomes in tally.items():
        print(*key, dict(outcomes))
    print(f"median {np.median(seconds):.2f} s, slowest {max(seconds):.2f} s")


if __name__ == "__main__":
    main()
