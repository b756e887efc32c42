"""The pictures that the language models are shown."""

import cv2
import numpy as np

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, grey, sparse

_DARK = 50
_SURROUNDINGS = 640


def is_dark(picture: np.ndarray) -> bool:
    return bool(np.percentile(sparse(picture).max(2), 95) < _DARK)


def is_colourless(picture: np.ndarray) -> bool:
    return bool(np.percentile(np.ptp(sparse(picture), axis=2), 99.5) < 12)


def readable(picture: np.ndarray, camera: str) -> np.ndarray:
    """Thermal without false colour, and either camera stretched to the full range."""
    picture = cv2.cvtColor(grey(picture), cv2.COLOR_GRAY2RGB) if camera == "thermal" else picture
    low, high = np.percentile(picture[::3, ::3], (0.1, 99.9))
    table = np.clip((np.arange(256) - low) * 255 / max(high - low, 40), 0, 255)
    return cv2.LUT(picture, table.astype(np.uint8))


def close_up(picture: np.ndarray, box: Box, size: int, context: float = 1.3) -> np.ndarray:
    """The box with a margin. A narrow one is widened in part and stretched for the rest, to keep neighbours out."""
    least = 0.6 * context * max(box.w, box.h)
    region = Box.around(*box.centre, max(box.w * context, least), max(box.h * context, least))
    x, y, w, h = region.clipped((picture.shape[1], picture.shape[0]), 2)
    return resized(picture[int(y) : int(y + h) + 1, int(x) : int(x + w) + 1], size)


def resized(picture: np.ndarray, size: int) -> np.ndarray:
    method = cv2.INTER_AREA if min(picture.shape[:2]) > size else cv2.INTER_CUBIC
    return cv2.resize(picture, (size, size), interpolation=method)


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
