"""Labels of any format, and the way from them to one track's box on each frame."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.io.footage import Footage, natural_order

MAX_FRAMES = 5_000_000
ABSENT, UNLABELLED = (0.0,) * 4, (float("nan"),) * 4
_LISTED = 12


class Choice(NamedTuple):
    """What the user has said about a ground truth."""

    track: str | None = None
    frames_from: int | None = None


class Length(NamedTuple):
    """Stands in for footage of which at most the length is known."""

    total: int | None = None
    images: Sequence[Path] = ()


Frames = Footage | Length


class Label(NamedTuple):
    frame: int | str
    """A number, or an image's name."""
    box: Sequence[float]
    track: str = ""
    kind: str = ""


@dataclass(frozen=True)
class Labels:
    labels: list[Label]
    frames_from: int | None = None
    """The first frame's number, where the format defines it."""
    covered: Collection[int | str] = ()
    """Further frames that were looked at, so that a track with no box there is absent."""


def chosen_track(kinds: dict[str, str], wanted: str | None) -> str:
    """Among these tracks, by its id or by a kind that only it has."""
    fitting = [track for track in kinds if wanted in (None, track)] or [t for t in kinds if kinds[t] == wanted]
    if len(fitting) == 1:
        return fitting[0]
    listing = [f"{track} ({kind})" if kind not in ("", track) else track for track, kind in kinds.items()]
    shown = ", ".join(listing[:_LISTED]) + " ..." * (len(listing) > _LISTED)
    problem = f"it has {len(fitting)} tracks" if fitting else f"it has no track {wanted!r}"
    raise InputError(f"{problem}; choose with --track from: {shown}" if shown else problem)


def _tracks(labels: list[Label], wanted: str | None) -> list[str]:
    """Each label's track. Without ids, the kind tells apart the things in one frame."""
    if any(label.track for label in labels):
        return [label.track for label in labels]
    shared = len({label.frame for label in labels}) < len(labels)
    return [label.kind if shared or wanted else "" for label in labels]


def _first_number(numbers: Collection[int], total: int | None, from_names: bool) -> int:
    """A frame column counts from 0 unless it seems not to. Names give no such lead."""
    low, high = min(numbers), max(numbers)
    if low == 0:
        return 0
    if high == total == len(numbers):
        return 1
    if from_names or high in (total, len(numbers)):
        raise InputError("its frames may count from 0 or from 1; say which with --frames-from")
    return 0


def _named_frames(names: set[str], frames: Frames, frames_from: int | None) -> dict[str, int]:
    """By the footage's own file names; else in order, if all are there; else by the number in each name."""
    stems = {name: PureWindowsPath(name).stem for name in names}
    if len(set(stems.values())) < len(names):
        raise InputError("it labels images of one name in several folders; export one sequence")
    files = {file.stem: index for index, file in enumerate(frames.images)}
    if files.keys() >= set(stems.values()):
        return {name: files[stem] for name, stem in stems.items()}
    # Roboflow appends `_jpg.rf.` and a hash.
    parts = {name: re.fullmatch(r"(.*?)(\d+)(\D*)", stem.partition(".rf.")[0]) for name, stem in stems.items()}
    numbers = {name: int(part[2]) for name, part in parts.items() if part}
    if len(set(numbers.values())) == len(names) == frames.total and frames_from is None:
        return {name: index for index, name in enumerate(sorted(names, key=lambda n: natural_order(stems[n])))}
    if len(set(numbers.values())) < len(names) or len({part[1] for part in parts.values() if part}) > 1:
        raise InputError(f"image names such as {min(names)[:60]!r} match neither the footage's nor a frame number")
    first = _first_number(set(numbers.values()), frames.total, True) if frames_from is None else frames_from
    return {name: value - first for name, value in numbers.items()}


def _positions(labels: Labels, frames: Frames, choice: Choice) -> dict[int | str, int]:
    keys = {label.frame for label in labels.labels} | set(labels.covered)
    first = labels.frames_from if choice.frames_from is None else choice.frames_from
    numbers = {key for key in keys if isinstance(key, int)}
    positions: dict[int | str, int] = {}
    if numbers:
        first = _first_number(numbers, frames.total, False) if first is None else first
        positions.update((key, key - first) for key in numbers)
    else:
        positions.update(_named_frames(set(map(str, keys)), frames, first).items())
    if not 0 <= min(positions.values()) <= max(positions.values()) < MAX_FRAMES:
        raise InputError(f"frames must be whole numbers from {first or 0} to {MAX_FRAMES}")
    return positions


def boxes_by_frame(labels: Labels, frames: Frames, choice: Choice) -> np.ndarray:
    """Zeros where only other tracks are labelled, and NaN where nothing is."""
    if not labels.labels:
        raise InputError("it holds no boxes")
    tracks = _tracks(labels.labels, choice.track)
    track = chosen_track({one: label.kind for one, label in zip(tracks, labels.labels, strict=True)}, choice.track)
    own = [label for one, label in zip(tracks, labels.labels, strict=True) if one == track]
    ((busiest, count),) = Counter(label.frame for label in own).most_common(1)
    if count > 1:
        raise InputError(f"frame {busiest} has {count} boxes, and no track id tells them apart")
    positions = _positions(labels, frames, choice)
    boxes = np.full((max(positions.values()) + 1, 4), np.nan)
    boxes[list(positions.values())] = ABSENT
    boxes[[positions[label.frame] for label in own]] = [label.box for label in own]
    return boxes
