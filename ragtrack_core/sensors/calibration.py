"""Estimating the homography from thermal to RGB: a search over scale, turn and shift, refined by matching blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.sensors.alignment import edge_field
from ragtrack_core.sensors.frame import Size, scaling, size_of
from ragtrack_core.sensors.registration import Registration

GreyPair = tuple[np.ndarray, np.ndarray]
_COARSE_WIDTH, _FINE_WIDTH = 176, 420
_WIDTH_RATIOS = np.geomspace(0.22, 3, 43)
_TURNS = (-9, -4.5, 0, 4.5, 9)
_BLOCK = 56


@dataclass(frozen=True)
class Calibration:
    registration: Registration
    error: float
    """The root-mean-square distance of the agreeing points from the fit, in RGB pixels."""
    agreeing: int
    points: int


def _transformed(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return cv2.perspectiveTransform(points[None].astype(np.float64), matrix)[0]


def _rms(matrix: np.ndarray, source: np.ndarray, target: np.ndarray) -> float:
    return float(np.sqrt(((_transformed(source, matrix) - target) ** 2).sum(1).mean()))


def from_points(rows: np.ndarray, rgb_size: Size | None = None, thermal_size: Size | None = None) -> Calibration:
    """Rows of RGB x, RGB y, thermal x, thermal y."""
    if rows.shape[1] != 4 or len(rows) < 4 or not np.isfinite(rows).all():
        raise InputError("calibration needs at least 4 rows of rgb_x, rgb_y, thermal_x, thermal_y")
    rgb, thermal = rows[:, :2], rows[:, 2:]
    for points in (rgb, thermal):
        spread = np.linalg.svd(points - points.mean(0), compute_uv=False)
        if spread[1] <= 0.03 * spread[0]:
            raise InputError("the points lie on a line; spread them over the image")
    matrix, mask = cv2.findHomography(thermal, rgb, cv2.RANSAC, max(3, 0.01 * float(np.ptp(rgb, axis=0).max())))
    agreeing = np.zeros(len(rows), bool) if matrix is None else mask.ravel() > 0
    if agreeing.sum() < max(min(5, len(rows)), 0.6 * len(rows)):
        raise InputError(f"only {agreeing.sum()} of {len(rows)} point pairs agree on a homography")
    error = _rms(matrix, thermal[agreeing], rgb[agreeing])
    return Calibration(Registration(matrix, rgb_size, thermal_size), error, int(agreeing.sum()), len(rows))


def _field(image: np.ndarray, matrix: np.ndarray, size: Size) -> np.ndarray:
    """The edge field of a warped image, and zero where it has no pixels."""
    zoom = np.sqrt(abs(np.linalg.det(matrix[:2, :2] / matrix[2, 2])))
    if zoom < 0.7:
        small = cv2.resize(image, None, fx=1.4 * zoom, fy=1.4 * zoom, interpolation=cv2.INTER_AREA)
        image, matrix = small, matrix @ scaling(size_of(small), size_of(image))
    warped = cv2.warpPerspective(image, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    inside = cv2.warpPerspective(np.ones_like(image), matrix, size, flags=cv2.INTER_NEAREST)
    return edge_field(warped) * cv2.erode(inside, np.ones((7, 7), np.uint8), borderValue=0)


def _shift(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def _spectrum(field: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    padded = np.zeros((*shape, 2), np.float32)
    padded[: field.shape[0], : field.shape[1]] = np.dstack([field.real, field.imag])
    return cv2.dft(padded)


def _guesses(pairs: Sequence[GreyPair], count: int) -> list[np.ndarray]:
    rgb_size, thermal_size = map(size_of, pairs[0])
    found = []
    for ratio in _WIDTH_RATIOS:
        # The narrower view keeps enough pixels to be recognised.
        width = _COARSE_WIDTH * min(1.7, max(ratio, 1 / ratio) ** 0.6) / max(1, ratio)
        sizes = [(round(w), round(w * s[1] / s[0])) for w, s in ((width, rgb_size), (width * ratio, thermal_size))]
        shape = tuple(cv2.getOptimalDFTSize(max(extents) + min(extents) // 2) for extents in zip(*sizes, strict=True))[
            ::-1
        ]
        to_coarse = scaling(rgb_size, sizes[0])
        spectra = [_spectrum(_field(rgb, to_coarse, sizes[0]), (shape[0], shape[1])) for rgb, _ in pairs]
        for turn in _TURNS:
            rotation = cv2.getRotationMatrix2D((sizes[1][0] / 2, sizes[1][1] / 2), turn, 1)
            warp = np.vstack([rotation, [0, 0, 1]]) @ scaling(thermal_size, sizes[1])
            products = [
                cv2.mulSpectrums(
                    spectrum, _spectrum(_field(thermal, warp, sizes[1]), (shape[0], shape[1])), 0, conjB=True
                )
                for spectrum, (_, thermal) in zip(spectra, pairs, strict=True)
            ]
            match = cv2.idft(np.sum(products, 0))[..., 0]
            _, peak, _, place = cv2.minMaxLoc(match)
            # The correlation wraps around; the shift that keeps the two views' centres closest is meant.
            offsets = [
                (at - (a - b) / 2 + n / 2) % n - n / 2 + (a - b) / 2
                for at, a, b, n in zip(place, *sizes, shape[::-1], strict=True)
            ]
            found.append((peak / (match.std() + 1e-9), np.linalg.inv(to_coarse) @ _shift(*offsets) @ warp))
    return [matrix for _, matrix in sorted(found, key=lambda item: -item[0])[:count]]


def _peak_offset(values: np.ndarray) -> float:
    return float(0.5 * (values[0] - values[2]) / min(values[0] - 2 * values[1] + values[2], -1e-9))


def _block_matches(fields: list[list[np.ndarray]], reach: int) -> tuple[np.ndarray, np.ndarray]:
    """Block centres in the warped thermal image, and where each fits the RGB image best over all frames."""
    height, width = fields[0][0].shape[:2]
    sources, targets = [], []
    corners = (
        np.linspace(reach, extent - reach - _BLOCK, max(2, extent // 36)).astype(int) for extent in (height, width)
    )
    for y, x in product(*corners):
        block, around = (
            np.s_[y : y + _BLOCK, x : x + _BLOCK],
            np.s_[y - reach : y + _BLOCK + reach, x - reach : x + _BLOCK + reach],
        )
        if min((field[block] != 0).mean() for field in fields[0]) < 0.6:
            continue
        match = np.sum([cv2.matchTemplate(rgb[around], thermal[block], cv2.TM_CCORR) for rgb, thermal in fields], 0)
        column, row = cv2.minMaxLoc(match)[3]
        sources.append((x + _BLOCK / 2 - 0.5, y + _BLOCK / 2 - 0.5))
        step: tuple[float, float] = np.nan, np.nan
        if 0 < row < 2 * reach and 0 < column < 2 * reach:
            step = (
                column + _peak_offset(match[row, column - 1 : column + 2]),
                row + _peak_offset(match[row - 1 : row + 2, column]),
            )
        targets.append(np.add(sources[-1], step) - reach)
    return np.array(sources).reshape(-1, 2), np.array(targets).reshape(-1, 2)


def _fit(sources: np.ndarray, targets: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The simplest transform that explains the points, since spare freedom goes astray away from them."""
    similarity = cv2.estimateAffinePartial2D(sources, targets, ransacReprojThreshold=tolerance)[0]
    affine = cv2.estimateAffine2D(sources, targets, ransacReprojThreshold=tolerance)[0]
    matrices = [np.vstack([matrix, [0, 0, 1]]) for matrix in (similarity, affine) if matrix is not None]
    matrices += [
        matrix for matrix in cv2.findHomography(sources, targets, cv2.RANSAC, tolerance)[:1] if matrix is not None
    ]
    best, best_distances, best_cost = np.eye(3), np.full(len(sources), np.inf), np.inf
    for matrix in matrices:
        distances = np.linalg.norm(_transformed(sources, matrix) - targets, axis=1)
        if (cost := (np.minimum(distances, 2 * tolerance) ** 2).mean()) < 0.85 * best_cost:
            best, best_distances, best_cost = matrix, distances, cost
    return best, best_distances < tolerance


def _refined(pairs: Sequence[GreyPair], matrix: np.ndarray) -> Calibration | None:
    rgb_size, thermal_size = map(size_of, pairs[0])
    for reach in (14, 10, 10):
        corners = _transformed(np.array(list(product(*((0, extent) for extent in thermal_size)))), matrix)
        low, high = corners.min(0).clip(0, rgb_size), corners.max(0).clip(0, rgb_size)
        if not (high - low).min() > 0.1 * min(rgb_size):
            return None
        zoom = _FINE_WIDTH / (high - low).max()
        size = (round(zoom * (high - low)[0]) + 2 * reach, round(zoom * (high - low)[1]) + 2 * reach)
        if min(size) < 2 * (_BLOCK + reach):
            return None
        to_work = _shift(reach, reach) @ np.diag([zoom, zoom, 1]) @ _shift(*-low)
        fields = [
            [_field(image, warp, size) for image, warp in zip(pair, (to_work, to_work @ matrix), strict=True)]
            for pair in pairs
        ]
        sources, targets = _block_matches(
            [[np.dstack([f.real, f.imag]).astype(np.float32) for f in pair] for pair in fields], reach
        )
        blocks, matched = len(sources), ~np.isnan(targets[:, 0])
        if matched.sum() < 8:
            return None
        sources, targets = sources[matched], targets[matched]
        correction, agreeing = _fit(sources, targets, tolerance=1.5 * min(2, max(1, 0.75 * zoom)))
        if agreeing.sum() < 8:
            return None
        matrix = np.linalg.inv(to_work) @ correction @ to_work @ matrix
    if cv2.contourArea(cv2.convexHull(sources[agreeing].astype(np.float32))) < 0.2 * size[0] * size[1]:
        return None
    error = _rms(correction, sources[agreeing], targets[agreeing]) / zoom
    return Calibration(Registration(matrix, rgb_size, thermal_size), error, int(agreeing.sum()), blocks)


def from_images(pairs: Sequence[GreyPair]) -> Calibration:
    """Pairs of 8-bit grey images from one rig, RGB first. Several different views make it surer."""
    guesses = _guesses(pairs[:: -(-len(pairs) // 3)], count=4)
    best = max(filter(None, (_refined(pairs, guess) for guess in guesses)), key=lambda one: one.agreeing, default=None)
    if best is None or best.agreeing < max(16, 0.25 * best.points):
        found = f"only {best.agreeing} of {best.points} blocks agree" if best else "no edges match"
        raise InputError(
            f"cannot tell how the cameras line up ({found}). Record a well-lit scene whose edges both cameras see, "
            "or give point pairs with --points."
        )
    return best


def overlay(rgb: np.ndarray, thermal: np.ndarray, registration: Registration) -> np.ndarray:
    """The registered thermal image in green and the RGB one in magenta: grey where they agree."""
    to_thermal = registration.to_thermal(size_of(rgb), size_of(thermal))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = thermal if to_thermal is None else cv2.warpPerspective(thermal, to_thermal, size_of(rgb), flags=flags)
    return np.dstack([rgb, warped, rgb])
