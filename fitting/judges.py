"""Fits the judges that turn evidence about a kind, a variety or a detail into a probability.

They see only images that the thermal detector was not fitted on, and that `benchmarks/grounding.py` does not use.
"""

import argparse
import zlib
from collections import defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import runs
from labelled import PHOTOS, from_afar, ground, labelled
from monotonic import fit
from stills import Thing, stills

from ragtrack_core import Box
from ragtrack_core.language import checks
from ragtrack_core.language.claims import analyse
from ragtrack_core.language.judging import JUDGES
from ragtrack_core.language.kinds import Kind
from ragtrack_core.language.models import load_models
from ragtrack_core.language.prospects import prospect_at, prospects
from ragtrack_core.language.scene import Place, Scene
from ragtrack_core.language.views import is_dark
from ragtrack_core.sensors.rig import Rig

COUNTS = {"photos": 130, "collages": 22, "shadows": 36, "msrs": 18, "roadscene": 12, "mot15": 10, "halmstad": 14}
THERMAL_COUNTS = {"hit_uav": 56, "msrs": 25, "roadscene": 21, "halmstad": 40}
PEOPLE, FOLDS, LEAST_LABELLED = 170, 4, 17
SPELLINGS = {"pottedplant": "potted plant", "tvmonitor": "tv", "diningtable": "table", "othervehicle": "truck"}
CONFUSED = (
    ("car", "bus", "train", "boat", "motorcycle"),
    ("bicycle", "motorcycle"),
    ("dog", "cat", "horse", "cow", "sheep", "bird", "person"),
    ("airplane", "bird", "boat"),
    ("chair", "sofa", "table", "tv", "potted plant", "bottle"),
)
"""Kinds that every pack with photos or streets labels wherever they are."""
AGAINST, EITHER_WAY = ("spotted_otherwise", "unspotted", "shadow_lead"), ("size",)
TRUE_SHARES = {"variety": 0.8, "manner": 0.85, "thing": 0.6}
"""Of such claims, before looking. People say "man" or "walking" loosely, and "with a hat" on purpose."""


def name_of(label):
    return Kind.of(SPELLINGS.get(label, label)).name


def is_checked(still):
    """Of the thermal images that the detector left out, these are kept for the check."""
    return zlib.crc32(str(still.things[0].track if still.set == "halmstad" else still.number // 14).encode()) % 3 == 0


def collage(photos, rng):
    """Many small objects in one large picture."""
    canvas, things = np.full((540, 960, 3), 110, np.uint8), []
    for top in range(0, 540, 180):
        for left in range(0, 960, 240):
            still = photos[rng.integers(len(photos))]
            picture = still.read("visible")
            scale = min(rng.uniform(0.35, 0.8), 240 / picture.shape[1], 180 / picture.shape[0])
            picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)[:180, :240]
            canvas[top : top + 180, left : left + 240] = picture.mean((0, 1))
            canvas[top : top + len(picture), left : left + picture.shape[1]] = picture
            for label, box, *_ in still.things:
                x, y, w, h = box.scaled(scale, scale)
                things.append(Thing(label, Box(x + left, y + top, w, h), 0, 0))
    return canvas, things


def with_shadows(photos, rng):
    """People on open ground under a low sun, as from a drone."""
    canvas, things, lean = ground((640, 400), rng), [], rng.uniform(-1.1, 1.1)
    length, darkness = rng.choice((1, 1, 1, -0.7)) * rng.uniform(0.6, 1.2), rng.uniform(0.55, 0.9)
    people = [
        (still, thing) for still in photos if still.set == "pennfudan" for thing in still.things if thing.box.h > 80
    ]
    for place, index in enumerate(rng.permutation(len(people))[:3]):
        still, (_, box, _, value) = people[index]
        scale, feet = rng.uniform(32, 75) / box.h, np.array([130 + 190 * place, rng.uniform(150, 300)])
        layers = np.dstack([still.read("visible"), still.read("mask") == value]).astype(np.float32)
        layers, sole = cv2.GaussianBlur(layers, (0, 0), 0.4 / scale), (box.centre[0], box.y + box.h)
        for linear in (np.array([[1, lean + 0.3 * np.sign(lean)], [0, length]]), np.eye(2)):
            warped = cv2.warpAffine(layers, np.column_stack([scale * linear, feet - scale * linear @ sole]), (640, 400))
            canvas += warped[..., 3:] * ((canvas * (1 - darkness) if linear[0, 1] else warped[..., :3]) - canvas)
        things.append(Thing("person", Box.around(*feet - (0, scale * box.h / 2), *box.scaled(scale, scale)[2:]), 0, 0))
    return canvas.clip(0, 255).astype(np.uint8), things


def nouns_for(names, group, rng):
    """Two kinds that are there, and two like them that are not."""
    present = rng.permutation(sorted(names))[:2].tolist()
    if group == "shadows":
        return present
    if group == "halmstad":
        return [*present, *(["aircraft"] if present == ["bird"] else ["aircraft", "bird"]), "person", "car"]
    alike = {name for family in CONFUSED if names & set(family) for name in family} | {"person", "car", "dog"}
    absent = sorted(
        {name for name in alike if name_of(name) not in names}
        - ({"bus", "motorcycle"} if group == "hit_uav" else set())
    )
    return [*present, *rng.permutation(absent)[:2].tolist(), *["drone"] * (group == "hit_uav")]


MADE_UP = {"collages": collage, "shadows": with_shadows}


def kind_rows(group, source, camera, photos, seed):
    rng = np.random.default_rng(seed)
    if group in MADE_UP:
        (picture, things), scale = MADE_UP[group](photos, rng), 0.5
    else:
        scale = 1 if group == "photos" or rng.random() < 0.5 else rng.uniform(0.55, 0.9)
        picture = cv2.resize(source.read(camera), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        things = [thing._replace(box=thing.box.scaled(scale, scale)) for thing in source.things]
    frame = Rig(screened=False).frame(*((picture, None) if camera == "visible" else (None, picture)))
    scene, rows, names = Scene(load_models("auto"), frame), [], {name_of(thing.label) for thing in things}
    for noun in nouns_for(names, group, rng):
        kind = Kind.of(noun)
        # The labels do not part cars from vans and pickups.
        members = {
            *kind.members,
            *["truck"] * (noun == "car"),
            *["motorcycle"] * (noun == "bicycle" and group == "hit_uav"),
        }
        truths = [thing.box for thing in things if name_of(thing.label) in members]
        for one in prospects(scene, kind):
            overlap = max((one.place.box.iou(box) for box in truths), default=0)
            may_be_there = truths or (noun in ("person", "car") and group != "halmstad")
            if overlap > 0.1 or not may_be_there or one.place.box.side > LEAST_LABELLED * scale:
                # Halmstad's boxes are far larger than their aircraft.
                target = overlap > 0.1 if group == "halmstad" else np.clip((overlap - 0.3) / 0.2, 0, 1)
                rows.append((f"kind_in_{one.place.camera}", one.evidence, float(target), seed))
    return rows


def details_of(labels):
    """Phrases, and whether each is true."""
    doing, who = labels["doing"], labels["who"]
    hat = "wearing a helmet" if doing in ("riding", "cycling") else "wearing a hat"
    found = {"riding a horse": doing == "riding", "riding a bicycle": doing == "cycling", "with an umbrella": False}
    found |= {hat: labels["hat"] != "none"} if labels["hat"] != "?" else {}
    found |= {"with a backpack": labels["backpack"] != "none"} if labels["backpack"] != "?" else {}
    found |= {"carrying a bag": labels["bag"] != "none"} if labels["backpack"] == "none" else {}
    if doing == "sitting" or (not doing and labels["trousers"] not in ("?", "none")):
        found |= {"sitting": doing == "sitting", "standing": not doing, "swimming": False}
    found = {f"person {phrase}": truth for phrase, truth in found.items()}
    nouns = {"?": (), "child": ("child",)}.get(who, ("man", "woman", "child"))
    return found | {noun: who == noun for noun in nouns}


def detail_rows(one, seed):
    rng, picture, box = np.random.default_rng(seed), one.still.read("visible"), one.thing.box
    picture, box = from_afar(picture, box, rng) if seed % 2 else (picture, box)
    scene, rows = Scene(load_models("auto"), Rig(screened=False).frame(picture, None)), []
    prospect = prospect_at(scene, Kind.of("person"), Place("rgb", box))
    for phrase, truth in details_of(one.labels).items():
        kind, claims = analyse(phrase)
        if claims:
            rows.append((claims[0].sort, checks.detail_evidence(scene, prospect, kind, claims[0]), float(truth), seed))
        else:
            rows.append(("variety", checks.variety_evidence(scene, prospect, kind), float(truth), seed))
    return rows


def jobs(data):
    rng, images, people = np.random.default_rng(0), stills(data), labelled(data)
    described = {one.still.number for one in people}
    photos = [one for one in images if one.set in PHOTOS and one.is_left_out and one.number not in described]
    chosen = [(group, None, "visible") for group in MADE_UP for _ in range(COUNTS[group])]
    for camera, counts in (("visible", COUNTS), ("thermal", THERMAL_COUNTS)):
        for group in sorted(counts.keys() - MADE_UP.keys()):
            pool = photos if group == "photos" else [one for one in images if one.set == group and camera in one.files]
            if camera == "thermal" or group == "halmstad":
                pool = [one for one in pool if one.is_left_out and not is_checked(one)]
            elif group in ("msrs", "roadscene"):
                pool = [one for one in pool if not is_dark(one.read(camera) // 3)]
            chosen += [(group, pool[index], camera) for index in rng.permutation(len(pool))[: counts[group]]]
    people = [one for one in people if one.fold and "who" in one.labels]
    people.sort(key=lambda one: -rng.random() - 0.25 * sum(truth for truth in details_of(one.labels).values()))
    return [
        *(partial(kind_rows, *one, photos, seed) for seed, one in enumerate(chosen)),
        *(partial(detail_rows, one, seed) for seed, one in enumerate(people[:PEOPLE])),
    ]


def fit_judge(name, rows):
    # How well a phrase fits in itself differs too much between phrases to carry over from the few that are labelled.
    names = [key for key in rows[0][0] if key != "likeness" or name not in TRUE_SHARES]
    evidence = np.array([[row[key] for key in names] for row, *_ in rows], np.float32)
    targets, folds = np.array([row[1] for row in rows], np.float32), np.array([row[2] // 2 % FOLDS for row in rows])
    share = TRUE_SHARES.get(name, targets.mean())
    weights = (targets * share / targets.mean() + (1 - targets) * (1 - share) / (1 - targets.mean())).astype(np.float32)

    def fitted(kept):
        return fit(names, evidence[kept], targets[kept], weights[kept], AGAINST, EITHER_WAY, units=6, decay=3e-4)

    judges = [fitted(folds != fold) for fold in range(FOLDS)]
    given = np.array([judges[fold].probability(row) for (row, *_), fold in zip(rows, folds, strict=True)])
    passed, refused = (given[targets > 0.5] > 0.5).mean(), (given[targets < 0.5] < 0.5).mean()
    print(f"{name}: {(targets > 0.5).sum()} true of {len(rows)}; {passed:.1%} pass, {refused:.1%} of false fail")
    fitted(folds >= 0).save(JUDGES / f"{name}.json")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path, help="a folder for the evidence")
    args = parser.parse_args()
    tables = defaultdict(list)
    for name, *row in (row for rows in runs.cached(jobs(args.data), args.cache) for row in rows):
        tables[name].append(row)
    for name, rows in sorted(tables.items()):
        fit_judge(name, rows)


if __name__ == "__main__":
    main()
