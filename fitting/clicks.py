"""Fits the judge that picks a click's box on the training packs, and measures it on the videos' first frames."""

import argparse
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import runs
from monotonic import fit
from stills import stills

from ragtrack_core import Box
from ragtrack_core.io.datasets import find_sequences
from ragtrack_core.language.clicks import readings
from ragtrack_core.language.judging import JUDGES
from ragtrack_core.language.models import load_models
from ragtrack_core.language.scene import Scene
from ragtrack_core.sensors.rig import Rig

COUNTS = {
    ("coco", "visible"): 70,
    ("voc", "visible"): 90,
    ("ecssd", "visible"): 50,
    ("davis2016", "visible"): 30,
    ("pennfudan", "visible"): 30,
    ("mot15", "visible"): 20,
    ("roadscene", "visible"): 30,
    ("msrs", "thermal"): 30,
    ("hit_uav", "thermal"): 70,
}
UNSEEN_BY_SPOTTER = ("ecssd", "davis2016", "mot15", "roadscene")
AGAINST, EITHER_WAY = ("off_centre", "elongation", "at_edge"), ("outlined", "fill", "zoom", "size")
SPREAD, FURTHEST = 0.12, 0.25
"""Of a click about the box's centre, in its width and height."""
CLICKS_A_VIDEO = 3


def click_in(box, rng, mask=None):
    for _ in range(20):
        x, y = box.centre + rng.normal(0, SPREAD, 2).clip(-FURTHEST, FURTHEST) * box[2:]
        if mask is None or mask[min(int(y), len(mask) - 1), min(int(x), mask.shape[1] - 1)]:
            break
    return float(x), float(y)


def read(group, frame, point, truth):
    started = time.perf_counter()
    found = [(one.evidence, one.box.iou(truth)) for one in readings(Scene(load_models("auto"), frame), point)]
    return group, found, time.perf_counter() - started


def still_click(still, camera, seed):
    rng = np.random.default_rng(seed)
    thing, picture = still.things[rng.integers(len(still.things))], still.read(camera)
    x, y = click_in(thing.box, rng, still.read("mask") == thing.mask_value if thing.mask_value else None)
    scale = min(1, rng.uniform(11, 40) / thing.box.side) if seed % 2 else rng.choice([1, 1, 1.8])
    picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    # A photo's object fills it, and a robot's does not.
    right, down = rng.integers(0, 500, 2).tolist() if still.set in ("voc", "coco", "ecssd") else (0, 0)
    picture = cv2.copyMakeBorder(picture, 0, down, 0, right, cv2.BORDER_REFLECT)
    frame = Rig(screened=False).frame(*((picture, None) if camera == "visible" else (None, picture)))
    return read("fit", frame, (x * scale, y * scale), thing.box.scaled(scale, scale))


def video_click(sequence, group, seed):
    sample, truth = next(sequence.footage.samples()), Box(*sequence.truths[-1 if group == "thermal alone" else 0, 0])
    rgb, thermal = (None if group == "thermal alone" else sample.rgb), sample.thermal
    frame = Rig().frame(rgb, thermal)
    if group == "12 pixels":
        scale = 12 / truth.side
        small = {
            c: cv2.resize(frame.picture(c), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for c in frame.views
        }
        frame, truth = Rig(screened=False).frame(small.get("rgb"), small.get("thermal")), truth.scaled(scale, scale)
    return read((group, sequence.name), frame, click_in(truth, np.random.default_rng(seed)), truth)


def jobs(data):
    rng, images, chosen = np.random.default_rng(0), stills(data), []
    for (name, camera), count in COUNTS.items():
        pool = [one for one in images if one.set == name and (one.is_left_out or name in UNSEEN_BY_SPOTTER)]
        chosen += [partial(still_click, pool[index], camera) for index in rng.permutation(len(pool))[:count]]
    for sequence in (*find_sequences(data / "sequences"), *find_sequences(data / "occlusions")):
        groups = ["as recorded"] * CLICKS_A_VIDEO + ["thermal alone"] * CLICKS_A_VIDEO * bool(sequence.footage.thermal)
        groups += ["12 pixels"] * (Box(*sequence.truths[0, 0]).side > 12)
        chosen += [partial(video_click, sequence, group) for group in groups]
    return [partial(job, seed) for seed, job in enumerate(chosen)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path, help="a folder for the evidence")
    args = parser.parse_args()
    clicks = runs.cached(jobs(args.data), args.cache)
    rows = [row for group, found, _ in clicks if group == "fit" for row in found]
    names, overlaps = list(rows[0][0]), np.array([overlap for _, overlap in rows], np.float32)
    evidence = np.array([[row[name] for name in names] for row, _ in rows], np.float32)
    judge = fit(names, evidence, ((overlaps - 0.3) / 0.55).clip(0, 1), np.ones_like(overlaps), AGAINST, EITHER_WAY)
    judge.save(JUDGES / "click.json")
    hits, missed = defaultdict(list), defaultdict(list)
    for group, found, _ in clicks:
        _, overlap = max(found, key=lambda row: judge.probability(row[0]), default=(None, 0))
        hits[group if group == "fit" else group[0]].append((overlap >= 0.5, any(row[1] >= 0.5 for row in found)))
        missed[group[0]] += [group[1]] if overlap < 0.5 and group != "fit" else []
    for group, pairs in hits.items():
        chosen, offered = np.mean(pairs, 0)
        print(
            f"{group}: {chosen:.1%} of {len(pairs)} clicks reach IoU 0.5, of {offered:.1%} that could", *missed[group]
        )


if __name__ == "__main__":
    main()
