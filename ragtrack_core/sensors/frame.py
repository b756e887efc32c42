"""One moment as the cameras saw it. Pixels stay as they came; only what is cropped gets converted."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ragtrack_core.result import Box
from ragtrack_core.sensors.lens import Lens

Size = tuple[int, int]


def scaling(source: Size | tuple[float, float], target: Size | tuple[float, float]) -> np.ndarray:
    """The homography between two samplings of one picture, with pixel centres on whole numbers."""
    x, y = target[0] / source[0], target[1] / source[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def size_of(pixels: np.ndarray) -> Size:
    return pixels.shape[1], pixels.shape[0]


@dataclass(frozen=True, eq=False)
class View:
    pixels: np.ndarray
    bgr: bool = False
    window: tuple[float, float] | None = None
    """The raw values that become black and white; None for 8-bit pixels."""
    from_frame: np.ndarray | None = None
    """The homography from the frame's coordinates to these pixels, where they differ."""
    lens: Lens | None = None
    orientation: np.ndarray | None = None
    """The rotation from the optical frame to one that stands still, where TF gives it."""

    @property
    def black(self) -> tuple[float, ...]:
        return (self.window[0] if self.window else 0,) * 3

    def develop(self, pixels: np.ndarray) -> np.ndarray:
        """Some of this view's pixels as 8-bit RGB."""
        if self.window:
            low, high = self.window
            pixels = cv2.convertScaleAbs(np.maximum(pixels - np.float32(low), 0), alpha=255 / (high - low))
        if pixels.ndim == 2:
            return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if self.bgr else pixels

    def crop(self, region: Box, size: Size, edgeless: bool = False) -> np.ndarray:
        """A region of the frame as 8-bit RGB of this size, black outside the view.

        If `edgeless`, the outermost pixels go on instead: flow would cling to the black, which never moves.
        """
        if self.from_frame is None and region == (0, 0, *size_of(self.pixels)):
            return self.develop(cv2.resize(self.pixels, size))  # The same sampling, several times as fast.
        matrix = scaling(size, (region.w, region.h))
        matrix[:2, 2] += region.x, region.y
        if self.from_frame is not None:
            matrix = self.from_frame @ matrix
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        border = cv2.BORDER_REPLICATE if edgeless else cv2.BORDER_CONSTANT
        if matrix[2, :2].any():
            return self.develop(cv2.warpPerspective(self.pixels, matrix, size, None, flags, border, self.black))
        affine = matrix[:2] / matrix[2, 2]
        return self.develop(cv2.warpAffine(self.pixels, affine, size, None, flags, border, self.black))

    def averaged(self, region: Box, size: Size, edgeless: bool = False) -> np.ndarray:
        """A crop with four samples to a pixel, for strong reductions."""
        return cv2.resize(self.crop(region, (2 * size[0], 2 * size[1]), edgeless), size, interpolation=cv2.INTER_AREA)

    def snapshot(self, longest: int) -> "View":
        """A copy of bounded size, which stays true when the caller reuses its buffer."""
        size = size_of(self.pixels)
        if (step := -(-max(size) // longest)) == 1:
            return replace(self, pixels=self.pixels.copy())
        reduced = max(1, size[0] // step), max(1, size[1] // step)
        from_frame = scaling(size, reduced) @ (np.eye(3) if self.from_frame is None else self.from_frame)
        return replace(self, pixels=cv2.resize(self.pixels, reduced), from_frame=from_frame)

    def sees(self, box: Box) -> bool:
        """Whether the middle half of the box is inside this view."""
        if self.from_frame is None:
            return True
        (a, b, c), (d, e, f), (g, h, i) = self.from_frame.tolist()
        width, height = size_of(self.pixels)
        corners = [(box.x + box.w * u, box.y + box.h * v) for u in (0.25, 0.75) for v in (0.25, 0.75)]
        points = [(a * x + b * y + c, d * x + e * y + f, g * x + h * y + i or 1e-9) for x, y in corners]
        return all(-1 <= x / z <= width and -1 <= y / z <= height for x, y, z in points)


@dataclass(frozen=True, eq=False)
class Frame:
    views: dict[str, View]
    """The usable cameras: `rgb`, `thermal`, both or neither."""
    size: Size
    """The extent of box coordinates: the RGB image, even while it is missing."""
    time: float = 0.0
    fresh: bool = True
    """False when an image repeats the last one. It may be freezing, and must not become a reference."""
    changed_at: float = 0.0
    """When a usable camera last showed a new image."""
    lens: Lens | None = None
    orientation: np.ndarray | None = None
    """With the lens, of the camera that box coordinates belong to, even while its image is dark."""

    def seeing(self, box: Box) -> list[str]:
        """The cameras that have this box in view, or else all."""
        return [camera for camera, view in self.views.items() if view.sees(box)] or list(self.views)

    def reduced_size(self, longest: int | None) -> Size:
        scale = min(1, longest / max(self.size)) if longest else 1
        return max(1, round(self.size[0] * scale)), max(1, round(self.size[1] * scale))

    def picture(self, camera: str, longest: int | None = None) -> np.ndarray:
        """A camera's whole image in the frame's geometry, as 8-bit RGB, reduced to `longest` pixels at most."""
        return self.views[camera].crop(Box(0, 0, *self.size), self.reduced_size(longest))


def grey(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def sparse(pixels: np.ndarray) -> np.ndarray:
    """An even sample of about 3,000 pixels, which costs the same at any resolution."""
    return cv2.resize(pixels, (64, 48), interpolation=cv2.INTER_NEAREST)
