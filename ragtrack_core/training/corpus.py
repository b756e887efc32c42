"""Training data of every kind as tracks: an object's box in one picture or in many."""

import json
import os
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import cv2
import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.recordings import Timeline, read_truths
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.io.datasets import Sequence, find_sequences, guess_benchmark
from ragtrack_core.io.footage import Sample, image_files, read_image
from ragtrack_core.io.labels.tracks import Choice
from ragtrack_core.result import Box
from ragtrack_core.sensors.decode import decode_file
from ragtrack_core.sensors.frame import Frame, View
from ragtrack_core.sensors.registration import Registration
from ragtrack_core.sensors.rig import Rig

_EXTRACTED_SIDE = 1920


class Picture(NamedTuple):
    rgb: np.ndarray | None
    thermal: np.ndarray | None
    """Grey, and registered to the RGB image."""
    mask: np.ndarray | None = None


class Observation(NamedTuple):
    load: Callable[[], Picture]
    box: Box
    mask_value: int = 0
    text: str = ""


@dataclass
class Track:
    set: str
    label: str
    observations: list[Observation] = field(default_factory=list)


def _picture(frame: Frame, longest: int | None = None) -> Picture:
    rgb, thermal = (frame.picture(camera, longest) if camera in frame.views else None for camera in ("rgb", "thermal"))
    return Picture(rgb, None if thermal is None else cv2.cvtColor(thermal, cv2.COLOR_RGB2GRAY))


def _aligned(rgb: View | None, thermal: View | None) -> Picture:
    return _picture(Rig(Registration.aligned(), screened=False).frame(rgb, thermal))


def _from_files(rgb: Path | None, thermal: Path | None) -> Picture:
    return _aligned(*(read_image(path) if path else None for path in (rgb, thermal)))


@lru_cache(maxsize=16)
def _archive(path: Path, process: int) -> zipfile.ZipFile:
    """One for each process, since forked workers would otherwise share a file position."""
    return zipfile.ZipFile(path)


@lru_cache(maxsize=64)
def _from_pack(path: Path, rgb: str | None, thermal: str | None, mask: str | None) -> Picture:
    archive = _archive(path, os.getpid())
    views = [decode_file(archive.read(name)) if name else None for name in (rgb, thermal, mask)]
    return _aligned(*views[:2])._replace(mask=np.atleast_3d(views[2].pixels)[..., 0] if views[2] else None)


def pack_tracks(path: Path) -> Iterator[Track]:
    try:
        with zipfile.ZipFile(path) as archive:
            index = json.loads(archive.read("index.json"))
        loaders = [
            partial(_from_pack, path, *map(image.get, ("visible", "thermal", "mask"))) for image in index["images"]
        ]
        for track in index["tracks"]:
            rows = [Observation(loaders[image], Box(*box), int(value)) for image, *box, value in track["boxes"]]
            yield Track(track["set"], track["label"], [row for row in rows if min(row.box[2:]) >= 1])
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, IndexError) as error:
        raise InputError(f"{path} is not a training pack ({error!r})") from error


def _labelled(truths: np.ndarray) -> dict[int, Box]:
    return {
        frame: Box(*box)
        for frame, box in enumerate(truths[0].tolist())
        if min(box[2:]) >= 1 and not np.isnan(box).any()
    }


def _extracted(
    samples: Iterator[Sample], boxes: dict[int, Box], rig: Rig, folder: Path
) -> Iterator[tuple[int, Observation]]:
    """Labelled frames of a stream, written out as the tracker would see them so that they can be read in any order."""
    for index, sample in enumerate(samples):
        if sample.rgb is None and sample.thermal is None:
            continue
        frame = rig.frame(sample.rgb, sample.thermal, sample.time)
        if index in boxes and frame.views:
            paths = []
            for camera, pixels in zip(("rgb", "thermal"), _picture(frame, _EXTRACTED_SIDE), strict=False):
                paths.append(None if pixels is None else folder / f"{index}.{camera}.png")
                if pixels is not None:
                    cv2.imwrite(str(paths[-1]), pixels[..., ::-1] if camera == "rgb" else pixels)
            scale = frame.reduced_size(_EXTRACTED_SIDE)[0] / frame.size[0]
            yield index, Observation(partial(_from_files, *paths), boxes[index].scaled(scale, scale))


def sequence_track(sequence: Sequence, set_name: str, scratch: Path) -> Track:
    footage, boxes = sequence.footage, _labelled(sequence.truths)
    if footage is None:
        raise InputError(f"{sequence.folder} has no images")
    if all(getattr(footage, camera).is_dir() for camera in footage.cameras):
        files = [image_files(path) if path else [] for path in (footage.rgb, footage.thermal)]
        count = min(len(paths) for paths in files if paths)
        rows = [
            (i, Observation(partial(_from_files, *(p[i] if p else None for p in files)), box))
            for i, box in boxes.items()
            if i < count
        ]
    else:
        rows = list(_extracted(footage.samples(), boxes, Rig(), Path(mkdtemp(dir=scratch))))
    return Track(set_name, sequence.label, [row._replace(text=sequence.description(frame)) for frame, row in rows])


def bag_track(
    footage: BagFootage, truth: str | None, registration: Registration | None, scratch: Path, choice: Choice = Choice()
) -> Track:
    boxes = _labelled(read_truths(footage, Timeline.of(footage), truth, choice))
    rows = _extracted(footage.samples(), boxes, Rig(registration), Path(mkdtemp(dir=scratch)))
    return Track(footage.bag.path.stem, "", [row for _, row in rows])


def folder_tracks(path: Path, scratch: Path) -> list[Track]:
    """A training pack, a folder of packs, or a dataset in any layout that `eval` reads."""
    if packs := [path] if path.is_file() else sorted(path.glob("*.zip")):
        return [track for pack in packs for track in pack_tracks(pack)]
    sequences = find_sequences(path, guess_benchmark(path), split="train")
    return [sequence_track(sequence, path.resolve().name, scratch) for sequence in sequences]
