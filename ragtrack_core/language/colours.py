"""Whether a colour is in a picture at all, which CLIP is poor at telling."""

import cv2
import numpy as np

# Hues in degrees, generous at both ends, with the least saturation.
_HUES = {
    "red": (325, 382, 0.3),
    "orange": (5, 48, 0.35),
    "yellow": (35, 85, 0.25),
    "green": (60, 185, 0.15),
    "blue": (175, 265, 0.15),
    "purple": (245, 330, 0.15),
    "pink": (285, 380, 0.1),
    "brown": (350, 415, 0.1),
}


def _hsv(picture: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(picture.astype(np.float32) / 255, cv2.COLOR_RGB2HSV).transpose(2, 0, 1)


def share(picture: np.ndarray, colour: str) -> float:
    """The share of pixels with this hue. White, grey and black depend on the light, and count as everywhere."""
    if colour not in _HUES:
        return 1.0
    hue, saturation, value = _hsv(picture)
    low, high, least = _HUES[colour]
    return float((((hue - low) % 360 <= high - low) & (saturation >= least) & (value > 0.12)).mean())


def dominant(picture: np.ndarray) -> str:
    """The colour of most of the picture, or nothing if there is none."""
    hue, saturation, value = (channel.ravel() for channel in _hsv(picture))
    bands = ((15, "red"), (40, "orange"), (70, "yellow"), (170, "green"), (255, "blue"), (300, "purple"), (340, "pink"))
    names = np.select([hue < limit for limit, _ in bands], [name for _, name in bands], "red")
    names = np.where((names == "orange") & (value < 0.65), "brown", names)
    names = np.select(
        [value < 0.2, (saturation < 0.2) & (value > 0.75), saturation < 0.2], ["black", "white", "grey"], names
    )
    found, counts = np.unique(names, return_counts=True)
    return str(found[counts.argmax()]) if counts.max() > 0.4 * len(names) else ""
