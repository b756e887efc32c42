"""A camera's model from its CameraInfo: between the pixels that it publishes and rays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from ragtrack_core.errors import InputError

_COEFFICIENTS = {"plumb_bob": 8, "rational_polynomial": 8, "equidistant": 4, "fisheye": 4}
_UNTIL = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4
# OpenCV 5 merged the two.
_undistort: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)


@dataclass(frozen=True)
class Lens:
    """Pixel centres are on whole numbers. Rays are in the frame that R leads to, which both cameras share."""

    intrinsics: tuple[float, ...]
    rotation: tuple[float, ...]
    distortion: tuple[float, ...]
    fisheye: bool
    window: tuple[float, ...]
    """The part of the calibrated sensor that is published: x, y, w and h before any binning."""
    binning: tuple[int, int] = (1, 1)

    @classmethod
    def from_camera_info(cls, info: Any, rectified: bool = False) -> "Lens | None":
        """None for an uncalibrated camera. A `rectified` image is described by P, and a raw one by K, D and R."""
        # ROS 1 spells the matrices in capitals.
        k, d, r, p = (np.array(getattr(info, name if hasattr(info, name) else name.upper()), float) for name in "kdrp")
        if not (k[0] and info.width and info.height):
            return None
        if not (all(np.isfinite(one).all() for one in (k, d, r, p)) and min(k[0], k[4], k[8]) > 0):
            raise InputError("CameraInfo's K is not a camera matrix, or it holds NaN")
        model = info.distortion_model or "plumb_bob"
        if d.any() and not 0 < len(np.trim_zeros(d, "b")) <= _COEFFICIENTS.get(model, 0):
            raise InputError(f"CameraInfo's distortion model {model[:40]!r} with {len(d)} values is not supported")
        fisheye, roi = _COEFFICIENTS.get(model) == 4, info.roi
        padded = np.pad(d, (0, 8))[: 4 if fisheye else 8].tolist() if d.any() or fisheye else ()
        whole, same = (0, 0, info.width, info.height), tuple(np.eye(3).ravel().tolist())
        window = (roi.x_offset, roi.y_offset, roi.width, roi.height) if roi.width and roi.height else whole
        binning = max(1, info.binning_x), max(1, info.binning_y)
        raw = cls(tuple(k.tolist()), tuple(r.tolist()) if r.any() else same, tuple(padded), fisheye, window, binning)
        if not rectified:
            return raw
        projection = p.reshape(3, 4)[:, :3] if p[0] > 0 and p[5] > 0 and p[10] else k.reshape(3, 3)
        if roi.do_rectify and window != whole:
            corners = raw.rays(np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]]) * window[2:], window[2:]) @ projection.T
            low, high = (edge(corners[:, :2] / corners[:, 2:], 0) for edge in (np.min, np.max))
            window = (*low.tolist(), *(high - low).tolist())
        return cls(tuple(projection.ravel().tolist()), same, (), False, window, binning)

    @property
    def size(self) -> tuple[float, float]:
        """Of the published image."""
        return self.window[2] / self.binning[0], self.window[3] / self.binning[1]

    def matrix(self, size: tuple[float, ...]) -> np.ndarray:
        """K for the published image. Its size shows the binning, and any later resizing too."""
        left, top, width, height = self.window
        x, y = size[0] / width, size[1] / height
        to_image = np.array([[x, 0, (0.5 - left) * x - 0.5], [0, y, (0.5 - top) * y - 0.5], [0, 0, 1]])
        return to_image @ np.reshape(self.intrinsics, (3, 3))

    @cached_property
    def turn(self) -> np.ndarray:
        return np.reshape(self.rotation, (3, 3))

    def rays(self, pixels: np.ndarray, size: tuple[float, ...]) -> np.ndarray:
        """N x 3 unit vectors for N x 2 pixels of an image of this size."""
        flat = cv2.perspectiveTransform(pixels[:, None], np.linalg.inv(self.matrix(size)))
        if self.fisheye:
            flat = cv2.fisheye.undistortPoints(flat, np.eye(3), np.array(self.distortion))
        elif self.distortion:
            until = (*_UNTIL[:2], _UNTIL[2] / self.intrinsics[0])
            flat = _undistort(flat, np.eye(3), np.array(self.distortion), R=None, P=None, criteria=until)
        rays = np.column_stack([flat[:, 0], np.ones(len(flat))]) @ self.turn.T
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)

    def pixels(self, rays: np.ndarray, size: tuple[float, ...]) -> np.ndarray:
        """NaN for a ray from behind, or from so far out that the distortion folds it back into the image."""
        own, still, distortion = rays @ self.turn, np.zeros(3), np.array(self.distortion or (0.0,) * 4)
        if self.fisheye:
            flat = cv2.fisheye.projectPoints(own[:, None], still, still, np.eye(3), distortion)[0]
        else:
            flat = cv2.projectPoints(own, still, still, np.eye(3), distortion)[0]
        pixels = cv2.perspectiveTransform(flat, self.matrix(size))[:, 0]
        returns = np.linalg.norm(self.rays(pixels, size) - rays, axis=1) < 0.01
        return np.where(returns[:, None], pixels, np.nan)
