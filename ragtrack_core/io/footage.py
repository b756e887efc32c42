"""Videos and image folders as samples."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.io.video import DEFAULT_RATE, Video
from ragtrack_core.sensors.decode import decode_file
from ragtrack_core.sensors.frame import View

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
_MAX_SKEW = 0.12


@dataclass(frozen=True)
class Sample:
    rgb: View | None
    thermal: View | None
    time: float
    stamp: int
    """In nanoseconds: a bag's header stamp, or the time since the first frame."""
    frame_id: str = "camera"
    arrival: float = 0.0
    """When a bag recorded it, in seconds."""


def natural_order(path: Path | str) -> list[int | str]:
    """Sorts 2.png before 10.png."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", Path(path).name))]


def image_files(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES and path.name[0] != "."]
    if not files:
        raise InputError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)})")
    return sorted(files, key=natural_order)


def read_image(path: Path) -> View:
    try:
        return decode_file(path.read_bytes(), upright=True)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


class Folder:
    """Images, which count as 30 a second."""

    def __init__(self, path: Path) -> None:
        self.path, self.files = path, image_files(path)
        self.times = np.arange(len(self.files)) / DEFAULT_RATE

    def views(self, start: int = 0) -> Iterator[tuple[float, View]]:
        return zip(self.times[start:].tolist(), map(read_image, self.files[start:]), strict=True)


@dataclass(frozen=True)
class Footage:
    """One or two cameras that start together, each a video or a folder of images."""

    rgb: Path | None
    thermal: Path | None
    in_step: bool = False
    """As in a dataset: videos of one length belong together frame for frame, whatever their times say."""

    @property
    def cameras(self) -> tuple[str, ...]:
        return tuple(camera for camera in ("rgb", "thermal") if getattr(self, camera))

    @property
    def files(self) -> list[Path]:
        return [file for one in self._sources for file in (one.files if isinstance(one, Folder) else [one.path])]

    @property
    def total(self) -> int:
        return len(self)

    @property
    def images(self) -> list[Path]:
        return first.files if isinstance(first := self._sources[0], Folder) else []

    def __bool__(self) -> bool:
        """Without this, Python would read the footage to count its frames."""
        return True

    def __len__(self) -> int:
        return len(self._sources[0].times)

    @property
    def rate(self) -> float:
        times = self._sources[0].times
        return (len(times) - 1) / float(times[-1]) if len(times) > 1 else DEFAULT_RATE

    def samples(self, start: int = 0) -> Iterator[Sample]:
        partners = self._partners(start) if len(self._sources) == 2 else repeat(None)
        for (time, view), partner in zip(self._sources[0].views(start), chain(partners, repeat(None)), strict=False):
            rgb, thermal = (view, partner) if self.rgb else (None, view)
            yield Sample(rgb, thermal, time, round(time * 1e9))

    @cached_property
    def _sources(self) -> list[Folder | Video]:
        paths = {camera: getattr(self, camera) for camera in self.cameras}
        return [Folder(path) if path.is_dir() else Video(path, camera == "thermal") for camera, path in paths.items()]

    def _partners(self, start: int) -> Iterator[View | None]:
        """The thermal image for each RGB one: the nearest in time, if it is near."""
        rgb, thermal = self._sources
        timed = isinstance(rgb, Video) and isinstance(thermal, Video)
        if len(rgb.times) == len(thermal.times) and (self.in_step or not timed):
            yield from (view for _, view in thermal.views(start))
            return
        if not timed:
            lengths = f"{rgb.path} has {len(rgb.times)} frames and {thermal.path} has {len(thermal.times)}"
            raise InputError(f"{lengths}, so they cannot be paired")
        wanted, times = rgb.times[start:], thermal.times
        nearest = np.searchsorted((times[1:] + times[:-1]) / 2, wanted).tolist()
        reach = max(_MAX_SKEW, 1.01 * float(np.median(np.diff(times)))) if len(times) > 1 else _MAX_SKEW
        position, view, views = nearest[0] - 1, None, thermal.views(nearest[0])
        for time, index in zip(wanted, nearest, strict=True):
            while position < index:
                position, (_, view) = position + 1, next(views, (0, None))
            yield view if abs(times[index] - time) <= reach else None
