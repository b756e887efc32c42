"""ROS image messages to pixels, for live topics and bags alike."""

import io
import struct
from typing import Any

import av
import cv2
import numpy as np
from PIL import Image, ImageOps

from ragtrack_core.errors import InputError
from ragtrack_core.sensors.frame import View
from ragtrack_core.sensors.rvl import decode_rvl

MAX_SIDE = 8192
MAX_PIXELS = 8192 * 4320
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
_SAMPLES = {"8U": "u1", "8S": "i1", "16U": "u2", "16S": "i2", "32S": "i4", "32F": "f4", "64F": "f8"}
# Sample type, samples in a pixel, and the conversion to RGB where one is needed. OpenCV's own types are BGR.
_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **{f"{name}C{count}": (kind, count, None) for name, kind in _SAMPLES.items() for count in (1, 3, 4)},
    **{
        f"{name}{8 * size}": (f"u{size}", count, None)
        for name, count in {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}.items()
        for size in (1, 2)
    },
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    **{f"bayer_{order}{8 * size}": (f"u{size}", 1, code) for order, code in _BAYER.items() for size in (1, 2)},
    "nv12": ("u1", 1, cv2.COLOR_YUV2RGB_NV12),
    "nv21": ("u1", 1, cv2.COLOR_YUV2RGB_NV21),
    "nv24": ("u1", 1, None),
}


def check_size(width: int, height: int) -> None:
    if min(width, height) < 8 or max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(f"a {width}x{height} image is outside the limits of 8x8 and {MAX_SIDE}x4320")


def decode_message(message: Any) -> View:
    """A sensor_msgs Image or CompressedImage, from rclpy or from a bag, or a `CameraImage` that stands for one."""
    if hasattr(message, "view"):
        return message.view()
    return _compressed(message.format, message.data) if hasattr(message, "format") else _raw(message)


def _raw(message: Any) -> View:
    if (encoding := message.encoding) not in _ENCODINGS and (encoding := encoding.lower()) not in _ENCODINGS:
        raise InputError(f"unknown encoding {message.encoding[:40]!r}")
    kind, channels, conversion = _ENCODINGS[encoding]
    width, height, step, data = message.width, message.height, message.step, np.frombuffer(message.data, np.uint8)
    check_size(width, height)
    sample = np.dtype((">" if message.is_bigendian else "<") + kind)
    row, rows = width * channels * sample.itemsize, height
    if encoding.startswith("nv"):
        # The colours follow in further rows. Drivers differ on whether `step` or `height` counts them.
        halves = 6 if encoding == "nv24" else 3
        rows = height * halves // 2
        if len(data) == step * height:
            rows, step = (rows, 2 * step // halves) if 2 * step >= halves * width else (height, step)
    odd = (width % 2 and channels == 2) or (encoding in ("nv12", "nv21") and (width % 2 or rows % 3))
    if step < row or len(data) < step * rows or odd:
        raise InputError(f"{len(data)} bytes in rows of {message.step} do not hold a {width}x{height} {encoding} image")
    lines = data[: step * rows].reshape(rows, step)
    if encoding == "nv24":
        return View(_from_nv24(lines[: rows // 3 * 3], width))
    samples = np.ascontiguousarray(lines[:, :row]).view(sample)
    pixels = np.require(samples, sample.newbyteorder("="), ["C", "A"]).view(kind)
    pixels = pixels.reshape(rows, width, channels) if channels > 1 else pixels
    if conversion is not None:
        return View(cv2.cvtColor(pixels, conversion))
    if channels == 4:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR) if kind == "u1" else pixels[..., :3].copy()
    return View(pixels, bgr=channels > 1 and not encoding.startswith("rgb"))


def _from_nv24(lines: np.ndarray, width: int) -> np.ndarray:
    height = len(lines) // 3
    colours = lines[height:].reshape(height, -1, 2)[:, :width]
    planes = np.stack([lines[:height, :width], colours[..., 0], colours[..., 1]])
    return av.VideoFrame.from_ndarray(planes, "yuv444p").to_ndarray(format="rgb24")


def _compressed(name: str, data: Any) -> View:
    """The name is "ORIGINAL; CODEC compressed ORDER". ORDER, or else ORIGINAL, is what was handed to OpenCV."""
    original, _, how = name.partition(";")
    if "compressedDepth" in name:
        return View(_depth(original, how, bytes(data)))
    view = decode_file(data)
    if original.startswith("bayer") and original in _ENCODINGS and view.pixels.ndim == 2:
        return View(cv2.cvtColor(view.pixels, _BAYER[original[6:10]]))
    swapped = "compressed rgb" in how or (how.split() == ["tiff", "compressed"] and original.startswith("rgb"))
    return View(view.pixels, bgr=not swapped)


def _depth(original: str, how: str, data: bytes) -> np.ndarray:
    """compressed_depth_image_transport: 16 bits as PNG or RVL, which for floats are a / value + b."""
    if len(data) < 20:
        raise InputError("the compressedDepth image is cut off")
    a, b, width, height = struct.unpack_from("<ffII", data, 4)
    if "rvl" in how:
        check_size(width, height)
    pixels = decode_rvl(data[20:], width, height) if "rvl" in how else decode_file(data[12:]).pixels
    if not original.startswith("32"):
        return pixels
    with np.errstate(all="ignore"):
        return np.where(pixels > 0, a / (pixels.astype(np.float32) - b), np.float32("nan"))


def decode_file(data: Any, upright: bool = False) -> View:
    """The bytes of a JPEG, PNG, BMP, TIFF or WebP image. `upright` turns it as its EXIF tag says."""
    try:
        # Only the header is read here, so that a small file cannot unpack to a huge image.
        image = Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "BMP", "TIFF", "WEBP"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError("the data is not a JPEG, PNG, BMP, TIFF or WebP image within the size limit") from error
    check_size(*image.size)
    if upright and image.format == "WEBP" and "exif" in image.info:  # OpenCV 4 turns every other format.
        return View(np.array(ImageOps.exif_transpose(image).convert("RGB")))
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | (0 if upright else cv2.IMREAD_IGNORE_ORIENTATION)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise InputError("the compressed image is damaged")
    return View(pixels, bgr=True)


def thumbnail(message: Any) -> np.ndarray | None:
    """A tiny grey copy of the image, or None for a bad one."""
    try:
        pixels = decode_message(message).pixels
    except InputError:
        return None
    pixels = pixels.astype(np.float32) if pixels.dtype in (np.int8, np.int32) else pixels  # OpenCV cannot resize these.
    sample = np.nan_to_num(cv2.resize(pixels, (128, 96)).astype(np.float32))
    return np.atleast_3d(cv2.resize(sample, (32, 24), interpolation=cv2.INTER_AREA)).mean(2)
