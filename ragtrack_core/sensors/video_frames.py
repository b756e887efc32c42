"""Compressed video to pixels."""

import re
from typing import Any

import av

from ragtrack_core.errors import InputError
from ragtrack_core.sensors.decode import MAX_PIXELS, check_size
from ragtrack_core.sensors.frame import View

# Publishers name the codec or their encoder: `h264`, `libx264`, `hevc_nvenc;nv12;bgr8;rgb8`.
_CODECS = {"h264": r"[hx]\.?264|avc", "hevc": r"[hx]\.?265|hevc", "vp9": "vp9", "libdav1d": "av1"}
_MOST_DELAYED = 64


def codec_named(name: str) -> str | None:
    return next((codec for codec, pattern in _CODECS.items() if re.search(pattern, name.lower())), None)


def view_of(frame: Any, thermal: bool) -> View:
    """Thermal and grey video keeps every bit."""
    check_size(frame.width, frame.height)
    components = frame.format.components
    if components[0].bits > 8 and (thermal or len(components) == 1):
        return View(frame.to_ndarray(format="gray16le"))
    return View(frame.to_ndarray(format="bgr24"), bgr=True)


class PacketDecoder:
    """One camera's packets, which must all be decoded, and in order."""

    def __init__(self, name: str) -> None:
        if (codec := codec_named(name)) is None:
            raise InputError(f"{name[:40]!r} is not H.264, H.265, VP9 or AV1 video")
        if "bayer" in "".join(name.split(";")[2:3]):
            raise InputError("video of a raw Bayer pattern cannot be read; have the publisher encode colour")
        self.name, self.has_key_frame = name, False
        self._codec: Any = av.CodecContext.create(codec, "r")
        self._codec.options = {"max_pixels": str(MAX_PIXELS)}
        self._codec.thread_count = 1  # More would hold frames back.
        self._headers: dict[int, Any] = {}
        self._count = 0

    def decode(self, data: Any, header: Any) -> list[tuple[Any, Any]]:
        """The frames that are now complete, each with the header of its own packet. None before a key frame."""
        if not len(data):  # To the codec this would mean the end.
            raise InputError("a video packet is empty")
        packet = av.Packet(bytes(data))
        packet.pts = self._count = self._count + 1
        self._headers[self._count] = header
        self._headers.pop(self._count - _MOST_DELAYED, None)
        return self._frames(packet)

    def finish(self) -> list[tuple[Any, Any]]:
        return self._frames(None)

    def _frames(self, packet: Any) -> list[tuple[Any, Any]]:
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError as error:
            if self.has_key_frame:
                raise InputError(f"a video packet is damaged: {error.strerror}") from error
            return []
        complete = []
        for frame in frames:
            self.has_key_frame |= bool(frame.key_frame)
            if self.has_key_frame and frame.pts in self._headers:
                complete.append((frame, self._headers.pop(frame.pts)))
        return complete
