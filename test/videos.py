"""Video files and packets for tests, made by the real encoders."""

from fractions import Fraction

import av
import numpy as np


def numbered(index, size=(64, 48)):
    """A picture whose brightness tells its number, with a red top left corner."""
    picture = np.full((*size[::-1], 3), 20 + 6 * index, np.uint8)
    picture[:16, :16] = 220, 0, 0
    return picture


def number_of(view):
    return round((float(np.median(view.pixels)) - 20) / 6)


def write_video(path, pictures, times, codec="libx264", pixels="yuv420p"):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 30)
        encoder = stream.codec_context
        encoder.height, encoder.width = pictures[0].shape[:2]
        encoder.pix_fmt, encoder.time_base = pixels, Fraction(1, 1000)
        for picture, time in zip(pictures, times, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24" if picture.ndim == 3 else "gray16le")
            frame.pts, frame.time_base = round(1000 * time), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def packets(pictures, codec="libx264", b_frames=0):
    """In the order of sending: each packet's picture number and bytes. Every fourth picture is a key frame."""
    encoder = av.CodecContext.create(codec, "w")
    encoder.height, encoder.width = pictures[0].shape[:2]
    encoder.pix_fmt, encoder.time_base, encoder.gop_size = "yuv420p", Fraction(1, 30), 4
    settings = f"bframes={b_frames}:scenecut=0:open-gop=0:repeat-headers=1"
    encoder.options = {"crf": "12", f"{codec[3:]}-params": settings + ":log-level=error" * (codec == "libx265")}
    encoded = []
    for index, picture in enumerate(pictures):
        frame = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(format="yuv420p")
        frame.pts = index
        encoded += encoder.encode(frame)
    return [(packet.pts, bytes(packet)) for packet in encoded + encoder.encode()]
