"""Writing annotated frames as a video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.files import replacing
from ragtrack_core.sensors.frame import size_of


@contextmanager
def video_writer(path: Path, rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields a function that takes RGB pictures; later ones are resized to the first."""
    writer, size = cv2.VideoWriter(), (0, 0)

    def write(picture: np.ndarray) -> None:
        nonlocal size
        if not writer.isOpened():
            size = size_of(picture)
            if not writer.open(str(draft), cv2.VideoWriter.fourcc(*"mp4v"), round(rate, 2), size):
                raise InputError(f"cannot write the video {path}")
        writer.write(cv2.cvtColor(cv2.resize(picture, size), cv2.COLOR_RGB2BGR))

    with replacing(path) as draft:
        try:
            yield write
        finally:
            writer.release()
