"""The model-labelled attributes in `labels/`, joined to the packs' boxes.

A colour cell names the main colour first, and then any that someone might also say. `?` is unknown.
"""

import csv
import zlib
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from stills import Still, Thing, stills

from ragtrack_core import Box

LABELS = Path(__file__).with_name("labels")
FOLDS = 5
PHOTOS = ("voc", "coco", "pennfudan")


class Labelled(NamedTuple):
    still: Still
    thing: Thing
    labels: dict[str, str]

    @property
    def fold(self):
        """Fold 0 is in no fit."""
        return zlib.crc32(f"attributes {self.still.number}".encode()) % FOLDS

    def colours(self, part):
        """The colours of one of the colour network's parts, or none if they are unknown."""
        columns = {"whole": ["colour"], "carried": ["backpack", "bag"]}.get(part, [part])
        words = [word for column in columns for word in self.labels.get(column, "").split()]
        return [word for word in words if word not in ("?", "none", "some")]


def labelled(data):
    photos = [still for still in stills(data) if still.set in PHOTOS]
    things = {(still.number, thing.track): (still, thing) for still in photos for thing in still.things}
    rows = [row for name in ("people", "objects") for row in csv.DictReader((LABELS / f"{name}.csv").open())]
    return [Labelled(*things[int(row["image"]), int(row["track"])], row) for row in rows]


def from_afar(picture, box, rng):
    """As a robot's camera would show it, with a detector's box."""
    scale = min(1, rng.uniform(18, 48) / box.side)
    picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) / np.float32(255)
    picture = (picture + rng.uniform(0, 0.3) * (picture.mean(2, keepdims=True) - picture)) ** rng.uniform(0.8, 1.3)
    picture = (255 * picture * np.exp(rng.normal(0, 0.06, 3))).clip(0, 255).astype(np.uint8)
    picture = cv2.imdecode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], cv2.IMREAD_COLOR)
    centre, size = box.centre + rng.normal(0, 0.04, 2) * box[2:], box[2:] * np.exp(rng.normal(0.04, 0.08, 2))
    return picture, Box.around(*centre, *size).scaled(scale, scale)


def ground(size, rng):
    """Something like sand, grass, tarmac, snow or water from the air."""
    colours = (
        (200, 180, 145),
        (105, 135, 60),
        (60, 85, 45),
        (120, 120, 120),
        (190, 185, 180),
        (235, 238, 245),
        (70, 110, 140),
    )
    grain = sum(cv2.resize(rng.normal(size=(n, n)), size, interpolation=cv2.INTER_CUBIC) for n in (5, 30, 150))
    tone = np.multiply(colours[rng.integers(len(colours))], rng.uniform(0.8, 1.1) * np.exp(rng.normal(0, 0.05, 3)))
    return (tone * (1 + rng.uniform(0.01, 0.05) * grain[..., None])).astype(np.float32)
