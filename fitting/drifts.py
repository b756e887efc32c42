"""Pairs of pictures for the aligner: a target, and the same a moment later around a box that has drifted off it."""

import math
from functools import cache
from typing import NamedTuple

import cases
import cv2
import numpy as np

from ragtrack_core import Box
from ragtrack_core.sensors.frame import View
from ragtrack_core.tracking import anchor
from ragtrack_core.training.corpus import pack_tracks

DRAWN, KEPT = 2 * anchor.SIZE, 160
"""The pixels across a picture while it is drawn, and across an object with its surroundings."""
FILMED_SHARE, MASKED_SHARE = 0.2, 0.8
FILMS = {"davis2016": (0.5, 2), "mot15": (0.4, 3), "halmstad": (0.1, 2)}
"""Each set's share of the filmed pairs, and the most frames between the two pictures."""
_PLACES = np.stack(np.meshgrid(*[np.arange(DRAWN, dtype=np.float32) - (DRAWN - 1) / 2] * 2), -1)


class Thing(NamedTuple):
    pixels: np.ndarray
    """RGB, and its mask."""
    size: np.ndarray
    """Of its box in those pixels."""
    shape: np.ndarray
    """The same in sides."""
    outline: np.ndarray


class Pair(NamedTuple):
    pictures: list
    extent: np.ndarray
    offset: np.ndarray
    """Of the target in the second picture, in widths and heights of the box."""
    growth: np.ndarray


def _pixels(picture):
    return picture.rgb if picture.rgb is not None else cv2.cvtColor(picture.thermal, cv2.COLOR_GRAY2RGB)


def _thing(observation, rng):
    """Without a mask, a rounded part of the box moves as one."""
    picture, box = observation.load(), observation.box
    shape = np.array(box[2:]) / box.side
    step = (shape + 3) * box.side / KEPT
    matrix = np.column_stack([np.diag(step), box.centre - step * (KEPT - 1) / 2 - 0.5])
    size, flags = box[2:] / step, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pixels = cv2.blur(_pixels(picture), step.round().clip(1).astype(int).tolist())
    pixels = cv2.warpAffine(pixels, matrix, (KEPT, KEPT), flags=flags, borderMode=cv2.BORDER_REFLECT)
    if observation.mask_value:
        mask = cv2.warpAffine(255 * np.uint8(picture.mask == observation.mask_value), matrix, (KEPT, KEPT), flags=flags)
    else:
        across, down = np.abs((2 * np.arange(KEPT) - KEPT + 1) / size[:, None]) ** rng.uniform(2, 5)
        mask = 255 * np.uint8(across + down[:, None] < 1)
    if len(points := np.argwhere(mask.T > 127)) < 100:
        return None
    return Thing(np.dstack([pixels, mask]), size, shape, cv2.convexHull(points.astype(np.int32))[:, 0] - (KEPT - 1) / 2)


class Sources:
    """The training packs, less the footage of the crowd, on which the tracker is measured."""

    def __init__(self, data, rng):
        self.masked, self.plain, self.films = [], [], {name: [] for name in FILMS}
        view = cache(lambda load: View(_pixels(load())))
        for track in (track for pack in sorted((data / "train").glob("*.zip")) for track in pack_tracks(pack)):
            rows = track.observations
            if track.set in FILMS:
                if len(rows) > 3 and (track.set != "mot15" or cases.footage_of(rows[0].load) != cases.CROWD):
                    self.films[track.set].append([(view(row.load), row.box) for row in rows])
                rows = [row for row in rows if row.mask_value]
            for row in rows:
                if row.box.side >= 12 and (row.mask_value or rng.random() < 0.2) and (thing := _thing(row, rng)):
                    (self.masked if row.mask_value else self.plain).append(thing)


class Drifts:
    def __init__(self, sources, rng):
        self._sources, self._rng = sources, rng

    def example(self):
        """Cues, and the extent followed by the right answer."""
        pair = self._filmed() if self._chance(FILMED_SHARE) else self._drawn()
        pictures, rows = np.stack(self._degraded(pair.pictures)), np.array(pair[1:], np.float32)
        if self._chance(0.5):
            pictures, rows[1, 0] = pictures[:, :, ::-1], -rows[1, 0]
        if self._chance(0.15):
            pictures, rows = pictures.transpose(0, 2, 1, 3), rows[:, ::-1]
        return anchor.cues(*np.ascontiguousarray(pictures), rows[0]), rows.ravel()

    def _chance(self, probability):
        return self._rng.random() < probability

    def _pick(self, choices):
        return choices[self._rng.integers(len(choices))]

    def _error(self, usual):
        """In x and y, with heavy tails."""
        return self._rng.normal(0, usual * math.exp(self._rng.normal(0, 0.7)), 2)

    def _clinging(self):
        """The share of the target's own movement that flow has missed."""
        return 0 if self._chance(0.5) else min(1, self._rng.uniform(0, 1.3))

    def _filmed(self):
        name = self._rng.choice(list(FILMS), p=[share for share, _ in FILMS.values()])
        film = self._pick(self._sources.films[name])
        first, gap = self._rng.integers(len(film)), self._pick([1, *range(1, FILMS[name][1] + 1)])
        views, boxes = zip(film[first], film[np.clip(first + self._pick([gap, -gap]), 0, len(film) - 1)], strict=True)
        sizes = np.array([box[2:] for box in boxes])
        centres = np.array([box.centre for box in boxes]) + self._error(0.025) * sizes
        sizes = sizes * np.exp(self._error(0.05))
        start = Box.around(*centres[0], *sizes[0])
        extent = anchor.extent_of(start)
        size = sizes[0] * (boxes[1].side / boxes[0].side) ** self._rng.random() * math.exp(self._rng.normal(0, 0.035))
        # Only DAVIS's cameras move.
        movement = self._error(0.2) * start.side if name == "davis2016" else centres[1] - centres[0]
        drift = (self._clinging() * movement + self._error(0.03) * start.side).clip(
            *np.outer([-1, 1], size / extent / 3)
        )
        boxes = start, Box.around(*(centres[1] - drift), *size)
        pictures = [anchor.picture(view, box, extent) for view, box in zip(views, boxes, strict=True)]
        return Pair(pictures, extent, drift / size, np.log(sizes[1] / size))

    def _drawn(self):
        """A thing moves, bends and turns over a ground, and sometimes past another thing or its own twin."""
        rng, sources = self._rng, self._sources
        thing = self._pick(sources.masked if self._chance(MASKED_SHARE) else sources.plain)
        extent = anchor.extent_of(Box(0, 0, *thing.shape))
        box = extent * DRAWN
        side = box / thing.shape
        movement, noise = self._error(0.25) * side * [1, 0.7], self._error(0.03) * side
        drift = self._clinging() * movement - noise
        ground_drift, drift = drift - movement, drift.clip(-DRAWN / 3, DRAWN / 3)
        centre, size = self._error(0.025) * box, box * np.exp(self._error(0.05) - 0.03)
        growth, turn = np.exp(self._error(0.035)[0] + self._error(0.025)), self._error(0.06)[0]
        bend = 0 if self._chance(0.25) else rng.uniform(0, 1.8)
        opacity = 1 if self._chance(0.7) else rng.uniform(0.4, 1)
        ground, ground_zoom, ground_turn = self._ground(thing), math.exp(rng.normal(0, 0.03)), rng.normal(0, 0.02)
        has_other, is_behind, angle = self._chance(0.4), self._chance(0.5), rng.uniform(0, math.tau)
        other = thing if self._chance(0.3) else self._pick(sources.masked)
        other_centre = np.array([math.cos(angle), math.sin(angle)]) * box * rng.uniform(0.6, 1.4)
        other_size = side * other.shape * rng.uniform(0.7, 1.3) * [self._pick([1, -1]), 1]
        other_drift = self._pick([drift, ground_drift]) + self._chance(0.7) * self._error(0.12) * side
        pictures, corners = [], []
        for later in (0, 1):
            placed = centre + later * drift, size * growth**later, later * turn, bend * (1 + later) / 2
            layer, own_corners = self._layer(thing, *placed)
            layers = [(layer, opacity)]
            if has_other:
                passing, _ = self._layer(other, other_centre + later * other_drift, other_size, 0, 0.7 * bend)
                layers.insert(is_behind, (passing, 1))
            matrix = _turned(thing, size / ground_zoom**later, later * ground_turn)
            offset = (KEPT - 1) / 2 - matrix @ ((DRAWN - 1) / 2 + centre + later * ground_drift)
            options = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REFLECT}
            image = cv2.warpAffine(ground, np.column_stack([matrix, offset]), (DRAWN, DRAWN), **options)
            for layer, strength in layers:
                cover = layer[..., 3] * np.float32(strength / 255)
                image = cv2.blendLinear(cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB), image, cover, 1 - cover)
            pictures.append(cv2.resize(image, (anchor.SIZE,) * 2, interpolation=cv2.INTER_AREA))
            corners.append(own_corners)
        # The second box is to frame the thing as the first does.
        growth = np.ptp(corners[1], axis=0) / np.ptp(corners[0], axis=0)
        return Pair(pictures, extent, (corners[1].mean(0) - growth * corners[0].mean(0)) / box, np.log(growth))

    def _ground(self, thing):
        """Another thing's picture, or its own surroundings with the hole filled from further off."""
        if self._chance(0.5):
            pool = self._pick([self._sources.masked, self._sources.plain])
            return cv2.cvtColor(self._pick(pool).pixels, cv2.COLOR_RGBA2RGB)
        ground = cv2.cvtColor(thing.pixels, cv2.COLOR_RGBA2RGB)
        filling = np.roll(ground, self._rng.integers(KEPT // 4, 3 * KEPT // 4, 2), (0, 1))
        return cv2.copyTo(filling, cv2.dilate(thing.pixels[..., 3], None), ground)

    def _layer(self, thing, centre, size, turn, bend):
        """The thing and its mask in a picture, and the two corners of its box there."""
        matrix, knots = _turned(thing, size, turn), self._pick([4, 6, 9])
        bent = self._rng.standard_normal((knots, knots, 2), np.float32) * np.float32(bend)
        bent = cv2.resize(bent, (DRAWN, DRAWN), interpolation=cv2.INTER_CUBIC)
        sources = cv2.transform(_PLACES + bent, np.column_stack([matrix, (KEPT - 1) / 2 - matrix @ centre]))
        outline = thing.outline @ np.linalg.inv(matrix).T + centre
        columns, rows = (outline + DRAWN / 2).clip(0, DRAWN - 1).astype(int).T
        outline -= bent[rows, columns]
        layer = cv2.remap(thing.pixels, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return layer, np.array([outline.min(0), outline.max(0)])

    def _degraded(self, pictures):
        """As small, dim, blurred or thermal targets look."""
        rng = self._rng
        softness = self._chance(0.35) * rng.uniform(0.2, 1)
        colours = np.full((3, 3), 1 / 3) if self._chance(0.2) else np.eye(3)
        colours = rng.permutation(colours) if self._chance(0.5) else colours
        contrast = (1 if self._chance(0.6) else rng.uniform(0.15, 1)) * (-1 if self._chance(0.1) else 1)
        degraded = []
        for image in pictures:
            image = cv2.GaussianBlur(image, (0, 0), softness * rng.uniform(0.85, 1.15)) if softness else image
            image = cv2.blur(image, self._pick([(3, 1), (5, 1), (1, 3), (3, 3)])) if self._chance(0.12) else image
            gain, grains = contrast * math.exp(rng.normal(0, 0.05)), self._pick([12, 24, 32])
            image = cv2.transform(image, np.column_stack([colours * gain, [128 * (1 - gain)] * 3]))
            noise = rng.standard_normal((grains, grains), np.float32) * self._chance(0.5) * rng.uniform(0, 3.5)
            degraded.append(cv2.add(image, cv2.merge([cv2.resize(noise, image.shape[:2])] * 3), dtype=cv2.CV_8U))
        return degraded


def _turned(thing, size, turn):
    """From a picture's pixels to the thing's own, where its box has this size."""
    cos, sin, aspect = math.cos(turn), math.sin(turn), thing.shape[0] / thing.shape[1]
    return np.array([[cos, -sin / aspect], [sin * aspect, cos]]) * thing.size[:, None] / size
