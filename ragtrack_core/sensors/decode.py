"""ROS image messages to pixels, for live topics and bags alike."""

import io
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ragtrack_core.errors import InputError
from ragtrack_core.sensors.frame import View

MAX_SIDE = 8192
MAX_PIXELS = 8192 * 4320
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
# Sample type, samples in a pixel, and the conversion to RGB where one is needed.
_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **dict.fromkeys(("rgb8", "bgr8", "8UC3"), ("u1", 3, None)),
    **dict.fromkeys(("rgb16", "bgr16"), ("u2", 3, None)),
    **dict.fromkeys(("mono8", "8UC1"), ("u1", 1, None)),
    **dict.fromkeys(("mono16", "16UC1"), ("u2", 1, None)),
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    **{f"bayer_{order}{8 * size}": (f"u{size}", 1, code) for order, code in _BAYER.items() for size in (1, 2)},
    "rgba8": ("u1", 4, cv2.COLOR_RGBA2RGB),
    "bgra8": ("u1", 4, cv2.COLOR_BGRA2RGB),
    "16SC1": ("i2", 1, None),
    "32FC1": ("f4", 1, None),
}


def check_size(width: int, height: int) -> None:
    if min(width, height) < 8 or max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(f"a {width}x{height} image is outside the limits of 8x8 and {MAX_SIDE}x4320")


def decode_message(message: Any) -> View:
    """A sensor_msgs Image or CompressedImage, from rclpy or from a bag."""
    if hasattr(message, "format"):
        # The format is "ORIGINAL; CODEC compressed ORDER", where ORDER is what the publisher handed to OpenCV.
        view = decode_file(message.data, swapped="compressed rgb" in message.format)
        original = message.format.partition(";")[0]
        if original.startswith("bayer") and original in _ENCODINGS and view.pixels.ndim == 2:
            return View(cv2.cvtColor(view.pixels, _BAYER[original[6:10]]))
        return view
    if message.encoding not in _ENCODINGS:
        raise InputError(f"unknown encoding {message.encoding[:40]!r}")
    kind, channels, conversion = _ENCODINGS[message.encoding]
    width, height, step = message.width, message.height, message.step
    check_size(width, height)
    sample = np.dtype((">" if message.is_bigendian else "<") + kind)
    row = width * channels * sample.itemsize
    if step < row or len(message.data) < step * height or (channels == 2 and width % 2):
        raise InputError(
            f"{len(message.data)} bytes in rows of {step} do not hold a {width}x{height} {message.encoding} image"
        )
    rows = np.frombuffer(message.data, np.uint8, step * height).reshape(height, step)[:, :row]
    pixels = np.require(np.ascontiguousarray(rows).view(sample), sample.newbyteorder("="), ["C", "A"]).view(kind)
    pixels = pixels.reshape(height, width, channels) if channels > 1 else pixels
    if conversion is not None:
        return View(cv2.cvtColor(pixels, conversion))
    return View(pixels, bgr=message.encoding in ("bgr8", "bgr16", "8UC3"))


def decode_file(data: Any, swapped: bool = False) -> View:
    """The bytes of a JPEG, PNG, BMP, TIFF or WebP image."""
    try:
        # Only the header is read here, so that a small file cannot unpack to a huge image.
        size = Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "BMP", "TIFF", "WEBP")).size
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError("the data is not a JPEG, PNG, BMP, TIFF or WebP image within the size limit") from error
    check_size(*size)
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise InputError("the compressed image is damaged")
    return View(pixels, bgr=not swapped)


def thumbnail(message: Any) -> np.ndarray | None:
    """A tiny grey copy of the image, or None for a bad one."""
    try:
        pixels = decode_message(message).pixels
    except InputError:
        return None
    sample = np.nan_to_num(cv2.resize(pixels, (128, 96)).astype(np.float32))
    return np.atleast_3d(cv2.resize(sample, (32, 24), interpolation=cv2.INTER_AREA)).mean(2)
