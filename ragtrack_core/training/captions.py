"""Descriptions for data that has none, worded as the describer words them."""

import cv2
import numpy as np

from ragtrack_core.language.outfits import WHOLE_BODY, outfits

_SPELLINGS = {"pottedplant": "potted plant", "tvmonitor": "screen", "diningtable": "table", "othervehicle": "vehicle"}
_HUES = ((14, "red"), (40, "orange"), (70, "yellow"), (175, "green"), (255, "blue"), (295, "purple"), (340, "pink"))
_PARTS = {"whole": (-0.3, 0.3), "top": (-0.3, -0.05), "trousers": (0.05, 0.3)}
"""From the centre down, in heights."""
_LEAST_SHARE = 0.4


def colour_names(pixels: np.ndarray) -> np.ndarray:
    """By hue and brightness alone, for N x 3 RGB in 0..1."""
    hue, saturation, value = cv2.cvtColor(pixels[None].astype(np.float32), cv2.COLOR_RGB2HSV)[0].T
    names = np.select([hue < limit for limit, _ in _HUES], [name for _, name in _HUES], "red")
    names = np.where((names == "orange") & ((value < 0.6) | (saturation < 0.5)), "brown", names)
    names = np.where((names == "red") & (saturation < 0.5) & (value > 0.65), "pink", names)
    plain = (saturation < 0.17) | (saturation * value < 0.07)
    return np.select([plain & (value < 0.25), plain & (value > 0.72), plain], ["black", "white", "grey"], names)


def _colour(picture: np.ndarray, mask: np.ndarray, size: tuple[float, float], part: str) -> str:
    middle, half = len(picture) // 2, max(1, round(0.3 * size[0]))
    top, bottom = (max(0, round(middle + share * size[1])) for share in _PARTS[part])
    area = slice(top, bottom + 1, 2), slice(max(0, middle - half), middle + half, 2)
    pixels = picture[area][mask[area] > 127] if mask[area].max() > 127 else picture[area].reshape(-1, 3)
    names, counts = np.unique(colour_names(pixels / 255), return_counts=True)
    return str(names[counts.argmax()]) if counts.max() > _LEAST_SHARE * len(pixels) else ""


def caption(label: str, picture: np.ndarray | None, mask: np.ndarray, size: tuple[float, float]) -> str:
    """The object, of this size, is at the centre of the picture. Thermal has none."""
    words = _SPELLINGS.get(label, label)
    if picture is not None and label == "person":
        top, trousers = (_colour(picture, mask, size, part) for part in ("top", "trousers"))
        words = f"{words} {outfits(top, trousers * (size[1] > WHOLE_BODY * size[0]))[0]}".strip()
    elif picture is not None and label:
        words = f"{_colour(picture, mask, size, 'whole')} {words}".strip()
    return f"A {words}." if words else ""
