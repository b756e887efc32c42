"""Model-labelled requests, half of them near misses, on images that no fit has seen."""

import argparse
import csv
import pickle
import random
import resource
import sys
import time
from collections import Counter, defaultdict
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import psutil

sys.path.append(str(Path(__file__).parents[1] / "fitting"))

from judges import is_checked, name_of
from labelled import LABELS, labelled
from stills import stills

from ragtrack_core import AmbiguousTarget, Box, TargetNotFound, Tracker
from ragtrack_core.io.datasets import read_sequence
from ragtrack_core.language.choice import LEAST_CONFIDENCE, choose
from ragtrack_core.language.claims import COLOURS
from ragtrack_core.language.request import parse
from ragtrack_core.language.scene import Scene
from ragtrack_core.sensors.rig import Rig

WORDINGS = {"top": "the person in the {} shirt", "trousers": "the person in {} trousers", "whole": "the {} {noun}"}
FOUND_FROM, WRONG_BELOW = 0.5, 0.2


def video_requests(data):
    rows = csv.DictReader((LABELS / "requests.csv").open())
    for (name, index), group in groupby(rows, lambda row: (row["video"], int(row["frame"]))):
        sequence = read_sequence(folder := next(data.glob(f"*/{name}")))
        sample, truths = (
            next(sequence.footage.samples(index)),
            {"absent": [], "target": [Box(*sequence.truths[0, index])]},
        )
        requests = [
            (
                row["request"],
                truths[row["truth"]] if row["truth"] in truths else [Box(*map(float, row["truth"].split()))],
            )
            for row in group
        ]
        yield folder.parent.name, f"{name} {index}", Rig().frame(sample.rgb, sample.thermal), requests


def photo_requests(data):
    """A colour that one object has and no other of its kind, and one that is in the photo only elsewhere if at all."""
    rng, photos = random.Random(0), defaultdict(list)
    for one in (one for one in labelled(data) if one.fold == 0):
        photos[one.still, one.thing.label].append(one)
    for (still, label), things in photos.items():
        part = rng.choice(("top", "top", "trousers")) if label == "person" else "whole"
        colours = [one.colours(part) for one in things]
        if len(things) == sum(thing.label == label for thing in still.things) and all(colours):
            said = Counter(colour for own in colours for colour in own)
            unique = [(own[0], one) for own, one in zip(colours, things, strict=True) if said[own[0]] == 1]
            elsewhere = [c for one in things for other in WORDINGS for c in one.colours(other)[:1] if c not in said]
            absent = rng.choice(elsewhere or [colour for colour in COLOURS if colour not in said])
            wishes = [(colour, [one.thing.box]) for colour, one in unique[:1]] + [(absent, [])]
            requests = [(WORDINGS[part].format(colour, noun=label), truth) for colour, truth in wishes]
            yield "photos", still.number, Rig(screened=False).frame(still.read("visible"), None), requests


def thermal_requests(data):
    """Any labelled thing of the kind counts as an answer, since the packs leave the smallest unlabelled."""
    for still in stills(data):
        if "thermal" in still.files and still.is_left_out and is_checked(still) and still.number % 3 == 0:
            boxes = defaultdict(list)
            for thing in still.things:
                boxes["aircraft" if still.set == "halmstad" and thing.label != "bird" else name_of(thing.label)].append(
                    thing.box
                )
            requests = [(f"the {name}", boxes[name]) for name in ("person", "car", "aircraft") if name in boxes]
            requests.append(
                ("a person" if still.set == "halmstad" else ("a boat", "a dog", "a drone")[still.number // 3 % 3], [])
            )
            yield f"thermal {still.set}", still.number, Rig(screened=False).frame(None, still.read("thermal")), requests


def outcome(group, text, truths, size, candidates, least):
    try:
        box = choose(candidates, parse(text), size, least).box
    except AmbiguousTarget:
        if not (truths and group.startswith("thermal")):
            return "ambiguous"
        box = candidates[0].box
    except TargetNotFound:
        return "refused"
    overlap = max(map(box.iou, truths), default=0)
    return "found" if overlap >= FOUND_FROM else "loose" if overlap >= WRONG_BELOW else "wrong"


def report(answers, least, each):
    tally = defaultdict(Counter)
    for group, name, text, truths, size, candidates in answers:
        result = outcome(group, text, truths, size, candidates, least)
        tally[group, "present" if truths else "near miss"][result] += 1
        if each and result != ("found" if truths else "refused"):
            shown = [
                (round(one.confidence, 2), round(float(max(map(one.box.iou, truths), default=0)), 1), one.doubt)
                for one in candidates[:3]
            ]
            print(name, text, "present" if truths else "absent", result, shown, sep=" | ")
    for key, outcomes in sorted(tally.items()):
        print(*key, outcomes.total(), dict(outcomes.most_common()))
    best = [
        (one[5][0].confidence, max(map(one[5][0].box.iou, one[3]), default=0) >= WRONG_BELOW)
        for one in answers
        if one[5] and not (parse(one[2]).direction or parse(one[2]).size)
    ]
    for low in np.arange(0, 1, 0.2):
        right = [is_right for confidence, is_right in best if low <= confidence < low + 0.2]
        print(f"confidence from {low:.1f}: {sum(right)} of {len(right)} are right")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--least", type=float, default=LEAST_CONFIDENCE)
    parser.add_argument("--each", action="store_true", help="list the failures")
    parser.add_argument("--cache", type=Path, help="a file for the candidates")
    parser.add_argument("--only", default="", help="the groups whose names begin with this")
    parser.add_argument("--time", type=int, metavar="N", help="only time every Nth request on the videos")
    args = parser.parse_args()
    if args.time:
        tracker, seconds = Tracker.load(), []
        requests = ((frame, text) for *_, frame, some in video_requests(args.data) for text, _ in some)
        for frame, text in islice(requests, 0, None, args.time):
            started = time.perf_counter()
            tracker.grounder.candidates(frame, text)
            seconds.append(time.perf_counter() - started)
        (first, *rest), megabytes = seconds, psutil.Process().memory_info().rss >> 20
        print(f"first {first:.1f} s, median {np.median(rest):.2f} s, worst {max(rest):.2f} s")
        print(f"{megabytes} MB, and at most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10}")
        return
    if args.cache and args.cache.exists():
        return report(pickle.loads(args.cache.read_bytes()), args.least, args.each)
    grounder, answers = Tracker.load().grounder, []
    for source in (video_requests, photo_requests, thermal_requests):
        for group, name, frame, requests in (one for one in source(args.data) if one[0].startswith(args.only)):
            scene = Scene(grounder.models, frame)
            answers += [(group, name, *one, frame.size, grounder.candidates_in(scene, one[0])) for one in requests]
    if args.cache:
        args.cache.write_bytes(pickle.dumps(answers))
    report(answers, args.least, args.each)


if __name__ == "__main__":
    main()
