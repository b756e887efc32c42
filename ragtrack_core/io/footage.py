"""Videos and image folders as samples."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, repeat, zip_longest
from pathlib import Path

import cv2

from ragtrack_core.errors import InputError
from ragtrack_core.sensors.decode import decode_file
from ragtrack_core.sensors.frame import View

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


@dataclass(frozen=True)
class Sample:
    rgb: View | None
    thermal: View | None
    time: float
    stamp: int
    """In nanoseconds: a bag's header stamp, or the time since the first frame."""
    frame_id: str = "camera"


def natural_order(path: Path) -> list[int | str]:
    """Sorts 2.png before 10.png."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path.name))]


def image_files(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES and path.name[0] != "."]
    if not files:
        raise InputError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)})")
    return sorted(files, key=natural_order)


def read_image(path: Path) -> View:
    try:
        return decode_file(path.read_bytes())
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _open_video(path: Path) -> cv2.VideoCapture:
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    video = cv2.VideoCapture(str(path.resolve()))
    if not video.isOpened():
        raise InputError(f"{path} is not a video that OpenCV can read")
    return video


def _length_and_rate(path: Path) -> tuple[int, float]:
    if path.is_dir():
        return len(image_files(path)), 0
    video = _open_video(path)
    return max(0, int(video.get(cv2.CAP_PROP_FRAME_COUNT))), video.get(cv2.CAP_PROP_FPS)


def _views(path: Path, start: int) -> Iterator[View]:
    if path.is_dir():
        yield from map(read_image, image_files(path)[start:])
        return
    video = _open_video(path)
    for index in count():
        if not video.grab():
            return
        if index >= start:
            yield View(video.retrieve()[1], bgr=True)


@dataclass(frozen=True)
class Footage:
    """One or two cameras that start together, each a video or a folder of images."""

    rgb: Path | None
    thermal: Path | None

    @property
    def cameras(self) -> tuple[str, ...]:
        return tuple(camera for camera in ("rgb", "thermal") if getattr(self, camera))

    def __len__(self) -> int:
        return _length_and_rate(getattr(self, self.cameras[0]))[0]

    @property
    def rate(self) -> float:
        return _length_and_rate(getattr(self, self.cameras[0]))[1] or 30.0

    def samples(self, start: int = 0) -> Iterator[Sample]:
        rate = self.rate
        if self.rgb and self.thermal:
            pairs: Iterator[tuple[View | None, View | None]]
            pairs = zip_longest(_views(self.rgb, start), self._thermal_in_step(self.rgb, self.thermal, start))
        elif self.rgb:
            pairs = zip(_views(self.rgb, start), repeat(None))
        elif self.thermal:
            pairs = zip(repeat(None), _views(self.thermal, start))
        for index, (rgb, thermal) in enumerate(pairs, start):
            yield Sample(rgb, thermal, index / rate, round(index / rate * 1e9))

    @staticmethod
    def _thermal_in_step(rgb: Path, thermal: Path, start: int) -> Iterator[View]:
        """Frame for frame where the lengths agree, and by time for videos of different rates."""
        (length, rate), (thermal_length, thermal_rate) = _length_and_rate(rgb), _length_and_rate(thermal)
        if length == thermal_length:
            yield from _views(thermal, start)
            return
        if not (rate and thermal_rate):
            raise InputError(f"{rgb} has {length} frames and {thermal} has {thermal_length}, so they cannot be paired")
        index = start
        for position, view in enumerate(_views(thermal, 0)):
            while index < length and round(index * thermal_rate / rate) <= position:
                yield view
                index += 1
