"""One box's position in the fixed frame, from depth, the ground or the target's height."""

import math
from typing import NamedTuple

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.geometry.sight import Sight, unit
from ragtrack_core.sensors.transforms import Pose

_JITTER_PIXELS, _JITTER_SHARE = 1.0, 0.02
"""Of a box's edge: in pixels, and as a share of its side."""
_LEAST_CERTAINTY = 4
"""An angle that gives a range has to be this many times its own error."""
_STEEPEST_FOR_HEIGHT = math.radians(60)
_FOOTPRINT_SHARE = 0.2
"""How well the point that stands for a target is defined, as a share of its width."""
_DEPTH_SAMPLES, _DEPTH_CORE = 24, 0.5
_LEAST_VALID, _RIVAL, _CLEAR_MAJORITY = 0.25, 0.2, 0.6
_SURFACE_METRES, _SURFACE_SHARE = 0.15, 0.06
"""Depths this close are of one thing."""


class Ranging(NamedTuple):
    """Which sources of range are set, and their standard deviations."""

    ground_height: float = math.nan
    target_height: float = 0.0
    attitude_error: float = 0.5
    """Of the camera's orientation in TF, in degrees."""
    ground_error: float = 0.1
    """Of the camera's height above the ground, in metres."""
    height_error: float = 0.06
    depth_error: float = 0.02
    """This and `height_error` are shares of the value."""


class Measurement(NamedTuple):
    source: str
    position: np.ndarray
    jitter: np.ndarray
    """The covariance that averages out over frames, ..."""
    bias: np.ndarray
    """... and the one that may not."""
    size: tuple[float, float]
    """Width and height, in metres."""


def _along(ray: np.ndarray, lengthwise: float, crosswise: float) -> np.ndarray:
    return crosswise**2 * np.eye(3) + (lengthwise**2 - crosswise**2) * np.outer(ray, ray)


def _jitter(sight: Sight) -> float:
    return sight.pixel * (_JITTER_PIXELS + _JITTER_SHARE * sight.box.side)


def _size(sight: Sight, distance: float) -> tuple[float, float]:
    return sight.box.w * sight.pixel * distance, sight.box.h * sight.pixel * distance


def _sideways(sight: Sight, distance: float, ranging: Ranging) -> float:
    """The middle of a box that is cut off is not the target's."""
    return math.hypot(distance * math.radians(ranging.attitude_error), sight.is_cut * max(_size(sight, distance)) / 3)


def _surface(depths: np.ndarray) -> tuple[float, float, float]:
    """The largest group of similar depths, among sorted ones: its median, its bounds' half-width, and its count."""
    reach = _SURFACE_METRES + _SURFACE_SHARE * depths
    starts, stops = np.searchsorted(depths, depths - reach), np.searchsorted(depths, depths + reach)
    best = int((stops - starts).argmax())
    return float(depths[(starts[best] + stops[best]) // 2]), float(reach[best]), int(stops[best] - starts[best])


def _depths(sight: Sight, image: np.ndarray, share: float) -> np.ndarray:
    """In metres, on a lattice over this share of the box; NaN in holes."""
    (height, width), lens = image.shape, sight.lens
    x, y, w, h = sight.box.grown(share).scaled(width / lens.size[0], height / lens.size[1])
    steps = (np.arange(_DEPTH_SAMPLES) + 0.5) / _DEPTH_SAMPLES
    rows, columns = (y + h * steps).astype(int).clip(0, height - 1), (x + w * steps).astype(int).clip(0, width - 1)
    depths = image[rows[:, None], columns] * (0.001 if image.dtype.kind == "u" else 1.0)
    return np.where((depths > 0) & (depths < 65.5 if image.dtype.kind == "u" else np.isfinite(depths)), depths, np.nan)


def from_depth(sight: Sight, camera: Pose, image: np.ndarray, ranging: Ranging) -> Measurement:
    """The surface in the middle of the box. The image holds z, in millimetres or, as floats, in metres."""
    size = sight.lens.size
    if (
        image.ndim != 2
        or image.dtype == np.uint8
        or abs(image.shape[1] / image.shape[0] * size[1] / size[0] - 1) > 0.02
    ):
        raise InputError("the depth image is not 16UC1 or 32FC1 in the shape of the camera's; is it registered?")
    core = _depths(sight, image, _DEPTH_CORE).ravel()
    valid = np.sort(core[~np.isnan(core)])
    if len(valid) < _LEAST_VALID * len(core):
        raise InputError("the depth image has holes at the target")
    depth, reach, count = _surface(valid)
    doubt, others = 0.0, valid[np.abs(valid - depth) > reach]
    if len(others) > _RIVAL * len(valid) and (rival := _surface(others))[2] > _RIVAL * len(valid):
        # Something in front, or the background between thin parts.
        doubt = abs(rival[0] - depth) / 2
        depth = depth if count > _CLEAR_MAJORITY * len(valid) else min(depth, rival[0])
    elif count < _CLEAR_MAJORITY * len(valid):
        doubt = float(valid.std())
    if len(valid) < (1 - _RIVAL) * len(core):
        sides = _depths(sight, image, 1.6)[_DEPTH_SAMPLES // 4 : -_DEPTH_SAMPLES // 4, [0, 1, -2, -1]]
        if (np.abs(sides - depth) < reach).mean() > (len(valid) / len(core) + 1) / 2:
            raise InputError("the depth image has holes at the target, and only its background around them")
    distance, ray = depth / float(sight.ray[2]), camera.rotation @ sight.ray
    sparse = len(core) / len(valid)
    jitter = _along(ray, distance * ranging.depth_error * sparse / 2, distance * _jitter(sight))
    bias = _along(ray, math.hypot(distance * ranging.depth_error, doubt), _sideways(sight, distance, ranging))
    return Measurement("depth", camera.position + distance * ray, jitter, bias, _size(sight, distance))


def from_ground(sight: Sight, camera: Pose, up: np.ndarray, ranging: Ranging) -> Measurement:
    """Where the target stands."""
    upright = sight.upright(camera.rotation.T @ up)
    ray, above = camera.rotation @ upright.foot, float(camera.position @ up) - ranging.ground_height
    attitude, jitter, descent = math.radians(ranging.attitude_error), _jitter(sight), -float(ray @ up)
    if above <= 2 * ranging.ground_error:
        raise InputError(f"the camera is {above:.2f} m above ground_height, which is too low for ground_error")
    if upright.foot_is_cut:
        raise InputError("the target's foot is cut off by the image's edge")
    if descent < _LEAST_CERTAINTY * math.hypot(attitude, jitter):
        raise InputError("the ray to the target is too near the horizon, or above it")
    distance = above / descent
    onto_ground = np.eye(3) + np.outer(ray, up) / descent
    turned = distance**2 * onto_ground @ onto_ground.T
    level = math.hypot(_FOOTPRINT_SHARE * upright.width * distance, sight.is_cut * max(_size(sight, distance)) / 3)
    bias = attitude**2 * turned + _along(ray, ranging.ground_error / descent, 0) + _along(up, 0, level)
    noise = jitter**2 * turned + _along(up, ranging.ground_error / 10, 0)
    return Measurement("ground", camera.position + distance * ray, noise, bias, _size(sight, distance))


def from_height(sight: Sight, camera: Pose, up: np.ndarray, ranging: Ranging) -> Measurement:
    """The middle of an upright target."""
    upright = sight.upright(own_up := camera.rotation.T @ up)
    if upright.foot_is_cut or upright.head_is_cut:
        raise InputError("the target is cut off by the image's edge, so its height does not show")
    low, high = (math.asin(np.clip(end @ own_up, -1, 1)) for end in (upright.foot, upright.head))
    if max(abs(low), abs(high)) > _STEEPEST_FOR_HEIGHT or high - low < _LEAST_CERTAINTY * _jitter(sight):
        raise InputError("the target is too small, or seen too steeply, for its height to show")
    level = ranging.target_height / (math.tan(high) - math.tan(low))
    offset = camera.rotation @ upright.foot * level / math.cos(low) + up * ranging.target_height / 2
    distance, ray = float(np.linalg.norm(offset)), unit(offset)
    jitter = _along(ray, distance * math.sqrt(2) * _jitter(sight) / (high - low), distance * _jitter(sight))
    footprint = _FOOTPRINT_SHARE * upright.width * abs(math.sin(low)) / (high - low)
    bias = _along(ray, distance * math.hypot(ranging.height_error, footprint), _sideways(sight, distance, ranging))
    return Measurement(
        "height", camera.position + offset, jitter, bias, (_size(sight, distance)[0], ranging.target_height)
    )
