"""One frame as an operator is shown it."""

import time
from dataclasses import dataclass
from typing import Any

from ragtrack_core.io.message_types import result_of
from ragtrack_core.live.updates import Update
from ragtrack_core.result import Box, Result
from ragtrack_core.sensors.drawing import jpeg
from ragtrack_core.sensors.frame import Size
from ragtrack_core.sensors.pairing import nanoseconds

_LONGEST, _QUALITY = 800, 70
_LEAST_PERIOD = 0.095


@dataclass(frozen=True)
class Preview:
    stamp: int
    size: Size
    """The extent of box coordinates."""
    pictures: dict[str, bytes]
    """A JPEG from each camera in use."""
    camera_status: dict[str, str]
    results: list[Result]

    @classmethod
    def of(cls, update: Update) -> "Preview":
        frame = update.frame
        whole, size = Box(0, 0, *frame.size), frame.reduced_size(_LONGEST)
        pictures = {camera: jpeg(view.crop(whole, size), _QUALITY) for camera, view in frame.views.items()}
        return cls(update.pair.stamp, frame.size, pictures, update.camera_status, update.results)

    @classmethod
    def from_message(cls, message: Any) -> "Preview":
        cameras = "rgb", "thermal"
        pictures = {camera: bytes(data) for camera in cameras if len(data := getattr(message, camera))}
        status = {camera: getattr(message, f"{camera}_status") for camera in cameras}
        results = list(map(result_of, message.targets))
        return cls(nanoseconds(message.header.stamp), (message.width, message.height), pictures, status, results)


class Pace:
    """Lets about ten frames a second through."""

    def __init__(self) -> None:
        self._next = 0.0

    def is_due(self) -> bool:
        if is_due := (now := time.monotonic()) >= self._next:
            self._next = now + _LEAST_PERIOD
        return is_due
