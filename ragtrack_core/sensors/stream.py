"""One camera's messages, of any transport, as images that know their lens. For live topics and bags alike."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

from ragtrack_core.errors import InputError
from ragtrack_core.sensors.decode import decode_message
from ragtrack_core.sensors.frame import View
from ragtrack_core.sensors.lens import Lens
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_core.sensors.transforms import TransformTree
from ragtrack_core.sensors.video_frames import PacketDecoder, codec_named, view_of

_KEPT_LENSES = 32


class CameraImage(NamedTuple):
    header: Any
    view: Callable[[], View]
    """Decodes it, or raises InputError."""


def header_of(message: Any) -> Any:
    """Foxglove's messages have the header's two fields, but no header."""
    return getattr(message, "header", None) or SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)


def video_format(message: Any) -> str | None:
    """Of an FFMPEGPacket, a CompressedVideo, or a CompressedImage that holds video."""
    if hasattr(message, "pts"):
        return message.encoding
    name = getattr(message, "format", "")
    return name if hasattr(message, "timestamp") or codec_named(name) else None


def _refuse(cause: str) -> NoReturn:
    raise InputError(cause)


class CameraStream:
    def __init__(self, thermal: bool, rectified: bool, transforms: TransformTree | None = None) -> None:
        self._thermal, self._rectified, self._transforms = thermal, rectified, transforms
        self._decoder: PacketDecoder | None = None
        self._lenses: deque[tuple[int, Lens | None]] = deque(maxlen=_KEPT_LENSES)

    @property
    def awaits_key_frame(self) -> bool:
        return self._decoder is not None and not self._decoder.has_key_frame

    @property
    def is_calibrated(self) -> bool:
        return any(lens for _, lens in list(self._lenses))

    def calibrate(self, info: Any) -> None:
        """Take a CameraInfo. One that is refused leaves the camera uncalibrated."""
        stamp, lens = nanoseconds(info.header.stamp), None
        try:
            lens = Lens.from_camera_info(info, self._rectified)
        finally:
            if self._lenses and stamp < self._lenses[-1][0]:
                self._lenses.clear()  # The clock has jumped back.
            if not self._lenses or lens != self._lenses[-1][1]:
                self._lenses.append((stamp, lens))

    def images(self, message: Any) -> list[CameraImage]:
        """Video is decoded at once, and gives no image before a key frame. Anything else is decoded on demand."""
        header = header_of(message)
        if (name := video_format(message)) is None:
            return [self._image(header, partial(decode_message, message))]
        try:
            if self._decoder is None or self._decoder.name != name:
                self._decoder = PacketDecoder(name)
            return self._of_frames(self._decoder.decode(message.data, header))
        except InputError as error:
            return [CameraImage(header, partial(_refuse, str(error)))]

    def finish(self) -> list[CameraImage]:
        """What the decoder still holds at the end of a recording."""
        return self._of_frames(self._decoder.finish()) if self._decoder else []

    def _of_frames(self, frames: list[tuple[Any, Any]]) -> list[CameraImage]:
        return [self._image(header, partial(view_of, frame, self._thermal)) for frame, header in frames]

    def _image(self, header: Any, decode: Callable[[], View]) -> CameraImage:
        def view() -> View:
            # Looked up late, because an image's CameraInfo and transforms come after it.
            lens = self.lens_at(stamp := nanoseconds(header.stamp))
            turned = self._transforms.orientation(header.frame_id, stamp) if lens and self._transforms else None
            return replace(decode(), lens=lens, orientation=turned)

        return CameraImage(header, view)

    def lens_at(self, stamp: int) -> Lens | None:
        """The newest that is not from just after this image. One far ahead is stamped by another clock."""
        lenses = list(self._lenses)
        due = [lens for since, lens in lenses if not 0 < since - stamp < 10**9] or [lens for _, lens in lenses[:1]]
        return due[-1] if due else None
