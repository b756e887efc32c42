"""Video files, by their own timestamps and rotation."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import av
import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.sensors.decode import check_size
from ragtrack_core.sensors.frame import View
from ragtrack_core.sensors.video_frames import view_of

DEFAULT_RATE = 30.0


def _upright(view: View, frame: Any) -> View:
    """The display matrix takes a stored pixel (x, y) to (a x + c y, b x + d y)."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return view
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    pixels, right, down = (view.pixels.swapaxes(0, 1), c, b) if abs(b) > abs(a) else (view.pixels, a, d)
    return View(np.ascontiguousarray(pixels[:: -1 if down < 0 else 1, :: -1 if right < 0 else 1]), view.bgr)


class Video:
    def __init__(self, path: Path, thermal: bool = False) -> None:
        self.path, self._thermal = path, thermal

    @cached_property
    def times(self) -> np.ndarray:
        """Of each frame, in seconds from the first. This reads the file, but decodes nothing."""
        with self._opened() as stream:
            packets = stream.container.demux(stream)
            rows = [(packet.pts, packet.is_keyframe, packet.is_discard) for packet in packets if packet.size]
            # A recording that joined a stream begins with frames that cannot be decoded.
            rows = rows[next((index for index, row in enumerate(rows) if row[1]), 0) :]
            stamps = [pts for pts, _, hidden in rows if not hidden and (None in (pts, rows[0][0]) or pts >= rows[0][0])]
            if not stamps:
                raise InputError(f"{self.path} holds no frames")
            if None in stamps or len(set(stamps)) < len(stamps):  # A bare stream has only a rate.
                return np.arange(len(stamps)) / float(stream.guessed_rate or DEFAULT_RATE)
            return (np.sort(stamps) - min(stamps)) * stream.time_base.numerator / stream.time_base.denominator

    def views(self, start: int = 0) -> Iterator[tuple[float, View]]:
        """Each frame with its time."""
        times = self.times
        with self._opened() as stream:
            for index, frame in enumerate(stream.container.decode(stream)):
                if index >= start:
                    time = float(times[min(index, len(times) - 1)])
                    yield time, _upright(view_of(frame, self._thermal), frame)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        if not self.path.is_file():
            raise InputError(f"{self.path} does not exist")
        try:
            # A playlist must not lead to the network.
            options = {"protocol_whitelist": "file"}
            with av.open(str(self.path.resolve()), container_options=options) as container:
                if (stream := container.streams.best("video")) is None:
                    raise InputError(f"{self.path} holds no video")
                check_size(stream.codec_context.width, stream.codec_context.height)
                yield stream
        except av.FFmpegError as error:
            raise InputError(f"cannot read {self.path} as a video: {error.strerror}") from error
