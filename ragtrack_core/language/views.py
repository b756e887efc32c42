"""The pictures that the language models are shown."""

import cv2
import numpy as np

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, grey, scaling, size_of, sparse

_DARK, _BLUISH = 50, 1.3
_SURROUNDINGS = 640
_MOST_SAMPLES = 6


def is_dark(picture: np.ndarray) -> bool:
    return bool(np.percentile(sparse(picture).max(2), 95) < _DARK)


def is_colourless(picture: np.ndarray) -> bool:
    return bool(np.percentile(np.ptp(sparse(picture), axis=2), 99.5) < 12)


def blue_cast(picture: np.ndarray) -> np.ndarray | None:
    """Gains that make a picture grey on average, if it is as blue as dusk or a wrong white balance makes it."""
    means = sparse(picture).mean((0, 1)) + 1
    return (means[1] / means).clip(0.5, 2) if means[2] > _BLUISH * means[0] else None


def contrast(picture: np.ndarray, box: Box) -> float:
    """How far the boldest tenth of a box differs from what is near it."""
    pixels = cut_out(picture, box.grown(1.4), 20).astype(np.float32)
    detail = pixels - cv2.GaussianBlur(pixels, (0, 0), 3)
    return float(np.percentile(np.linalg.norm(detail[3:-3, 3:-3], axis=2), 90))


def readable(picture: np.ndarray, camera: str) -> np.ndarray:
    """Thermal without false colour, and either camera stretched to the full range."""
    if camera == "thermal":
        picture = cv2.cvtColor(grey(picture), cv2.COLOR_GRAY2RGB)
        # A distant person is a few dozen of the hottest pixels, and must not be clipped.
        low, high = np.percentile(picture[::3, ::3], 0.1), cv2.blur(picture, (3, 3)).max()
    else:
        low, high = np.percentile(picture[::3, ::3], (0.1, 99.9))
    table = np.clip((np.arange(256) - low) * 255 / max(high - low, 40), 0, 255)
    return cv2.LUT(picture, table.astype(np.uint8))


def close_region(box: Box, context: float) -> Box:
    """The box with a margin. A narrow one is widened in part and stretched for the rest, to keep neighbours out."""
    least = 0.6 * context * max(box.w, box.h)
    return Box.around(*box.centre, max(box.w * context, least), max(box.h * context, least))


def roomy_square(box: Box) -> Box:
    """With as much around the box as the detector needs to see it enlarged."""
    side = max(32, 2.2 * box.w, 2.2 * box.h)
    return Box.around(*box.centre, side, side)


def close_up(picture: np.ndarray, box: Box, size: int, context: float = 1.3) -> np.ndarray:
    return cut_out(picture, close_region(box, context).clipped(size_of(picture), 2), size)


def cut_out(picture: np.ndarray, region: Box, size: int) -> np.ndarray:
    """A region stretched to a square, and grey outside the picture."""
    # Warping alone would alias when it reduces.
    steps = max(1, min(_MOST_SAMPLES, round(max(region.w, region.h) / size + 0.2)))
    matrix = scaling((steps * size,) * 2, (region.w, region.h))[:2]
    matrix[:, 2] += region.x, region.y
    flags = (cv2.INTER_CUBIC if region.side < size else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP
    square = cv2.warpAffine(picture, matrix, (steps * size,) * 2, flags=flags, borderValue=(128,) * 3)
    return cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA)


def thumbnail(frame: Frame, box: Box, side: int = 96) -> np.ndarray:
    """A box and a little around it, from each camera that sees it, side by side."""
    region = Box.around(*box.centre, *[1.4 * max(box.w, box.h, 12)] * 2)
    return np.hstack([frame.views[camera].averaged(region, (side, side)) for camera in frame.seeing(box)])


def surroundings(frame: Frame, box: Box) -> tuple[dict[str, np.ndarray], Box]:
    """Each camera's view around the box, at most 640 pixels a side, and the box within it."""
    side = max(_SURROUNDINGS, 2 * box.w, 2 * box.h)
    width, height = (min(side, extent) for extent in frame.size)
    x = round(min(max(0, box.centre[0] - width / 2), frame.size[0] - width))
    y = round(min(max(0, box.centre[1] - height / 2), frame.size[1] - height))
    scale = min(1, _SURROUNDINGS / max(width, height))
    size = max(8, round(width * scale)), max(8, round(height * scale))
    pictures = {
        camera: view.crop(Box(x, y, width, height), size) for camera, view in frame.views.items() if view.sees(box)
    }
    return pictures, box._replace(x=box.x - x, y=box.y - y).scaled(size[0] / width, size[1] / height)
