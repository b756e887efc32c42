"""The training packs as still images with all their objects, and which of them are left out of every fit."""

import io
import json
import zipfile
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ragtrack_core import Box

# The packs name no flights or drives, but keep their order. These stretches of file numbers begin and end where the
# place changes: for HIT-UAV, two nights' flights, one of them over a stadium that appears in no other stretch.
LEFT_OUT = {"hit_uav": range(280, 504), "msrs": range(947, 997), "roadscene": range(1159, 1201)}
EVERY_NTH_LEFT_OUT = {"halmstad": 3, "voc": 3, "coco": 3, "pennfudan": 3}


class Thing(NamedTuple):
    label: str
    box: Box
    track: int
    mask_value: int


@cache
def _archive(path):
    """In memory, since forked workers would share a file's position."""
    return zipfile.ZipFile(io.BytesIO(path.read_bytes()))


@dataclass(eq=False)
class Still:
    set: str
    pack: Path
    files: dict[str, str]
    things: list[Thing] = field(default_factory=list)

    @property
    def number(self):
        return int(next(iter(self.files.values())).split("_")[0])

    @property
    def is_left_out(self):
        if self.set in EVERY_NTH_LEFT_OUT:
            video = self.things[0].track if self.set == "halmstad" else self.number
            return zlib.crc32(str(video).encode()) % EVERY_NTH_LEFT_OUT[self.set] == 0
        return self.number in LEFT_OUT.get(self.set, ())

    def read(self, camera):
        """`visible` as RGB; `thermal` and `mask` in one channel."""
        data = np.frombuffer(_archive(self.pack).read(self.files[camera]), np.uint8)
        return cv2.imdecode(data, cv2.IMREAD_COLOR_RGB if camera == "visible" else cv2.IMREAD_GRAYSCALE)


def stills(data):
    found = []
    for pack in sorted((data / "train").glob("*.zip")):
        index, images = json.loads(_archive(pack).read("index.json")), defaultdict(list)
        for number, track in enumerate(index["tracks"]):
            for image, *box, value in track["boxes"]:
                images[image, track["set"]].append(Thing(track["label"], Box(*box), number, int(value)))
        found += [Still(name, pack, index["images"][image], things) for (image, name), things in sorted(images.items())]
    return found
