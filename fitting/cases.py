"""Real footage as cases to fit and measure on. Each names its video, by which the folds are split."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from ragtrack_core import Box
from ragtrack_core.io.datasets import find_sequences
from ragtrack_core.io.footage import Footage
from ragtrack_core.sensors.frame import View
from ragtrack_core.training.corpus import pack_tracks

ABSENT = Box(0, 0, 0, 0)
CROWD, CROWD_IN_PACK = "mot16_09", "01947"
"""The packs hold the crowd's footage too, from this image on, after PETS 2009's."""
SECONDS_AFTER_LEAVING = 4
AVX2_SLOWNESS = 3
"""Of a Zen 3 core against a Zen 5 one."""
KINDS = {
    "a face": ("otb_FaceOcc1", "otb_Girl"),
    "a bottle": ("otb_Liquor",),
    "a panda": ("tld_panda",),
    "a car": ("tld_car", "uav123_car10", "uavdt_S1606"),
}
"""Model-labelled, by video. All other targets of the occlusions and the crowd are people."""
LEAST_VISIBLE, VISIBLE_AT_START = 0.3, 0.7


class Shot(NamedTuple):
    rgb: View | None
    thermal: View | None
    time: float
    truths: tuple[Box, ...]
    """One for each camera's ground truth; ABSENT where there is no target."""
    scored: bool = True


@dataclass(frozen=True)
class Case:
    kind: str
    name: str
    video: str
    shots: Callable[[], Iterator[Shot]]
    slowness: float = 0.0
    """Above zero, answers are late: by this many times what they take on a Zen 5 core."""


def video_of(name):
    """Parts of one recording, and recordings of one scene, stay together."""
    return "uav123_group" if name.startswith("uav123_group") else name


def text_for(case, kind):
    """`right`, `wrong` or `missing`."""
    right = next((text for text, videos in KINDS.items() if case.video in videos), "a person")
    return {"missing": "", "right": right, "wrong": "a dog" if right == "a car" else "a red car"}[kind]


def true_rate(sequence):
    return 10 if sequence.name.startswith("uav123") else 30


def sequence_shots(sequence, start, stop, stride, rate):
    samples = islice(sequence.footage.samples(start), 0, stop - start, stride)
    for index, sample in zip(range(start, stop, stride), samples, strict=False):
        yield Shot(sample.rgb, sample.thermal, index / rate, tuple(map(Box._make, sequence.truths[:, index].tolist())))


def stretch(kind, sequence, start=0, seconds=1e6, hertz=10, rate=None):
    """From the first frame after `start` that has a target."""
    rate, present = rate or true_rate(sequence), sequence.truths[0, :, 2] > 0
    start += int(present[start:].argmax())
    stop, stride = min(len(present), start + round(seconds * rate)), max(1, rate // hertz)
    shots = partial(sequence_shots, sequence, start, stop, stride, rate)
    return Case(kind, f"{sequence.name}@{start}", video_of(sequence.name), shots)


def live(chosen, slowness=1.0):
    return [replace(case, slowness=slowness) for case in chosen]


def occlusions(data):
    return [stretch("occlusions", sequence) for sequence in find_sequences(data / "occlusions")]


def sequences(data, hertz=30):
    """At the files' own rate, and from every 50th frame where there are two cameras, as `ragtrack eval` does."""
    return [
        replace(stretch(f"{len(one.truths)} camera", one, start, hertz=hertz, rate=30), video=one.name)
        for one in find_sequences(data / "sequences")
        for start in (range(0, one.truths.shape[1] - 49, 50) if len(one.truths) == 2 else [0])
    ]


def _crowd_shots(video, rows, start):
    by_frame, size = {int(row[0]) - 1: row for row in rows}, None
    stop = max(by_frame) + 30 * SECONDS_AFTER_LEAVING
    for index, sample in zip(
        range(start, stop, 3), islice(Footage(video, None).samples(start), 0, None, 3), strict=False
    ):
        size, row = size or sample.rgb.pixels.shape[1::-1], by_frame.get(index)
        truth = ABSENT if row is None else Box(*row[2:6].tolist()).clipped(size, 1)
        yield Shot(sample.rgb, None, index / 30, (truth,), row is None or row[8] >= LEAST_VISIBLE)


def crowd(data, skip=0):
    """Each person from their first clear frame, or from the first one `skip` frames later."""
    folder = data / "crowd" / "mot16_09"
    table, cases = np.loadtxt(folder / "gt.txt", delimiter=","), []
    for person in np.unique(table[(table[:, 6] == 1) & (table[:, 7] == 1), 1]):
        rows = table[table[:, 1] == person]
        clear = rows[(rows[:, 8] >= VISIBLE_AT_START) & (rows[:, 0] >= rows[0, 0] + skip), 0]
        if len(clear) and rows[-1, 0] - clear[0] >= 30:
            shots = partial(_crowd_shots, folder / "visible.mp4", rows, int(clear[0]) - 1)
            cases.append(Case("crowd", f"mot16_09 #{person:g}", CROWD, shots))
    return cases


def _pack_shots(loaders, boxes):
    last = max(index for index, load in enumerate(loaders) if load in boxes)
    for index, load in enumerate(loaders):
        views = (None if pixels is None else View(pixels) for pixels in load()[:2])
        # A hole in a track is a frame that was left unlabelled.
        yield Shot(*views, index / 10, (boxes.get(load, ABSENT),), load in boxes or index > last + 2)


def footage_of(load):
    return CROWD if load.args[1] >= CROWD_IN_PACK else "pets2009"


def pack_videos(data):
    """The training packs' tracks. The network has seen these, so they flatter it."""
    tracks = [one for one in pack_tracks(data / "train" / "thermal_and_video.zip") if len(one.observations) >= 10]
    cases = []
    for name, group in groupby(tracks, lambda track: track.set):
        group = list(group)
        images = sorted({row.load for track in group for row in track.observations}, key=lambda load: str(load.args))
        for number, track in enumerate(group):
            boxes = {row.load: row.box for row in track.observations}
            loaders, video = list(boxes), f"{name} {number}"
            if name == "mot15":
                video = footage_of(loaders[0])
                following = images[images.index(loaders[-1]) + 1 :][: 10 * SECONDS_AFTER_LEAVING]
                loaders = images[images.index(loaders[0]) : images.index(loaders[-1]) + 1]
                loaders += [load for load in following if footage_of(load) == video]
            cases.append(Case(name, f"{name} {number}", video, partial(_pack_shots, loaders, boxes)))
    return cases
