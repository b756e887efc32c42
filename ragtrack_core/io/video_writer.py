"""Writing annotated frames as H.264 that a browser plays."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

_TICKS = 90_000
# Until it is closed, the file is a series of fragments, so it plays as far as it got however the writing ends.
_CONTAINER = {"movflags": "hybrid_fragmented", "frag_duration": "200000", "flush_packets": "1"}
_ENCODER = {"preset": "ultrafast", "tune": "zerolatency", "crf": "24"}


def _cut_to_whole_fragments(path: Path) -> None:
    """Players refuse a file that ends inside a fragment's index. One with no whole fragment is removed."""
    length, position, whole = path.stat().st_size, 0, 0
    with path.open("r+b") as file:
        while position + 16 <= length:
            file.seek(position)
            size, kind, long_size = struct.unpack(">I4sQ", file.read(16))
            size = long_size if size == 1 else size
            if size < 8 or (position := position + size) > length:
                break
            whole = position if kind == b"mdat" or (kind == b"moov" and whole) else whole
        file.truncate(whole)
    if not whole:
        path.unlink()


@contextmanager
def video_writer(path: Path, rate: float) -> Iterator[Callable[..., None]]:
    """Yields a function that takes an RGB picture, and optionally its time. Later ones are resized to the first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    container = av.open(str(path.resolve()), "w", "mp4", container_options=_CONTAINER)
    stream: Any = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), _ENCODER)
    codec = stream.codec_context
    codec.time_base = stream.time_base = Fraction(1, _TICKS)
    codec.colorspace = 6  # BT.601, as OpenCV converts; players take large videos for BT.709.
    count, origin, last = 0, 0.0, -1

    def write(picture: np.ndarray, time: float | None = None) -> None:
        nonlocal count, origin, last
        time = count / rate if time is None else time
        if not count:
            origin, (codec.height, codec.width) = time, (side + side % 2 for side in picture.shape[:2])
        planes = cv2.cvtColor(cv2.resize(picture, (codec.width, codec.height)), cv2.COLOR_RGB2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        count, last = count + 1, max(last + 1, round((time - origin) * _TICKS))
        frame.pts, frame.time_base = last, Fraction(1, _TICKS)
        for packet in stream.encode(frame):
            packet.duration = round(_TICKS / rate)
            container.mux(packet)

    try:
        yield write
        container.close()
    except BaseException:
        with suppress(av.FFmpegError):
            container.close()
        if path.exists():
            _cut_to_whole_fragments(path)
        raise
