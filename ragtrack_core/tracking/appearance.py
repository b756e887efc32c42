"""A second opinion beside the network: stored patches of the target, and the scene as it was around them."""

from collections import deque
from collections.abc import Collection
from typing import NamedTuple

import cv2
import numpy as np

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, Size, View, grey
from ragtrack_core.tracking.crops import Candidate

_PATCH_SIDE = 14
_MAX_SCENE_PIXELS = 480 * 360
_CONTEXT = 1.15


class Likeness(NamedTuple):
    own: float
    """Correlation with the closest stored patch of the target."""
    elsewhere: float
    """Correlation with anything else that was in view at the same time as the target."""
    colour: float
    """Overlap with the closest stored histogram."""


class _Sighting(NamedTuple):
    frame: Frame
    box: Box


def _pixels(frame: Frame, cameras: Collection[str], region: Box, size: Size) -> np.ndarray:
    """RGB, thermal or both as channels, averaged down from twice the size against aliasing."""
    layers = []
    for camera in sorted(cameras):
        crop = cv2.resize(
            frame.views[camera].crop(region, (2 * size[0], 2 * size[1])), size, interpolation=cv2.INTER_AREA
        )
        layers.append(crop if camera == "rgb" else grey(crop))
    return np.dstack(layers)


def _grown(box: Box, factor: float) -> Box:
    return Box.around(*box.centre, box.w * factor, box.h * factor)


def _correlation(image: np.ndarray, patch: np.ndarray) -> np.ndarray:
    if image.shape[0] < patch.shape[0] or image.shape[1] < patch.shape[1] or patch.std((0, 1)).max() < 0.5:
        return np.zeros((1, 1), np.float32)
    return cv2.matchTemplate(image, patch, cv2.TM_CCOEFF_NORMED)


def _histogram(pixels: np.ndarray) -> np.ndarray:
    """Each channel's own distribution, and that of the two colour differences."""
    values = pixels.reshape(-1, pixels.shape[2]).astype(np.int16)
    if values.shape[1] >= 3:
        chroma = np.clip(2 * (values[:, [0, 2]] - values[:, 1:2]) + 128, 0, 255)
        values = np.hstack([values[:, 1:2], values[:, 3:], chroma])
    counts = np.stack([np.bincount(column // 8, minlength=32) for column in values.T]).astype(np.float32)
    counts = cv2.GaussianBlur(counts, (5, 1), 1.0)
    return np.sqrt(counts / counts.sum(1, keepdims=True))


class Appearance:
    def __init__(self, frame: Frame, box: Box) -> None:
        self._scene = _Sighting(frame, box)
        self._first = self._cut(frame, box)
        self._recent: deque[_Sighting] = deque(maxlen=6)
        self._next_scene = self._scene

    def learn(self, frame: Frame, box: Box) -> None:
        self._recent.append(self._cut(frame, box))
        # One sighting behind, since the newest may already show whatever is about to hide the target.
        self._scene, self._next_scene = self._next_scene, _Sighting(frame, box)

    def compare(self, frame: Frame, cameras: Collection[str], box: Box) -> Likeness:
        cameras = self._shared(cameras)
        if not cameras:
            return Likeness(0, 0, 1)
        size = self._patch_size(box, self._scale(frame, box))
        patch = _pixels(frame, cameras, _grown(box, _CONTEXT), size)
        histogram = _histogram(_pixels(frame, cameras, _grown(box, 0.8), (12, 12)))
        own, colour = 0.0, 0.0
        for stored, at in self._sightings(cameras):
            around = _pixels(stored, cameras, _grown(at, 1.4 * _CONTEXT), (round(1.4 * size[0]), round(1.4 * size[1])))
            own = max(own, float(_correlation(around, patch).max()))
            overlap = (_histogram(_pixels(stored, cameras, _grown(at, 0.8), (12, 12))) * histogram).sum(1)
            colour = max(colour, float(overlap.prod()))
        return Likeness(own, self._match_elsewhere(cameras, patch, box), colour)

    def propose(self, frame: Frame, cameras: Collection[str], like: Box, turn: int, count: int = 16) -> list[Candidate]:
        """The places in the whole frame that best match a stored patch; each turn takes another patch and scale."""
        cameras = self._shared(cameras)
        if not cameras:
            return []
        sightings = self._sightings(cameras)
        stored, at = sightings[-1 - (turn // 3) % len(sightings)]
        box = _grown(at, like.side / at.side * (1, 0.8, 1.25)[turn % 3])
        scale = self._scale(frame, box)
        size = self._patch_size(box, scale)
        match = _correlation(self._whole(frame, cameras, scale), _pixels(stored, cameras, _grown(at, _CONTEXT), size))
        places = []
        for _ in range(count):
            _, best, _, (x, y) = cv2.minMaxLoc(match)
            if best < 0.2:
                break
            places.append(
                Candidate(Box.around((x + size[0] / 2) / scale, (y + size[1] / 2) / scale, box.w, box.h), best)
            )
            match[max(0, y - size[1]) : y + size[1], max(0, x - size[0]) : x + size[0]] = -1
        return places

    def _match_elsewhere(self, cameras: Collection[str], patch: np.ndarray, box: Box) -> float:
        scene, target = self._scene
        if not scene.views.keys() >= set(cameras):
            return 0.0
        height, width = patch.shape[:2]
        scale = self._scale(scene, box)
        match = _correlation(self._whole(scene, cameras, scale), patch)
        x, y = target.centre[0] * scale - width / 2, target.centre[1] * scale - height / 2
        across, down = 0.6 * max(width, target.w * scale), 0.6 * max(height, target.h * scale)
        match[
            max(0, round(y - down)) : max(0, round(y + down) + 1),
            max(0, round(x - across)) : max(0, round(x + across) + 1),
        ] = 0
        return float(match.max())

    def _sightings(self, cameras: Collection[str]) -> list[_Sighting]:
        return [sighting for sighting in (self._first, *self._recent) if sighting.frame.views.keys() >= set(cameras)]

    def _shared(self, cameras: Collection[str]) -> set[str]:
        return max((set(cameras) & sighting.frame.views.keys() for sighting in (self._first, *self._recent)), key=len)

    @staticmethod
    def _cut(frame: Frame, box: Box) -> _Sighting:
        """A small copy of the target's surroundings, so that the frame need not be kept."""
        region, scale = _grown(box, 2), 2 * _PATCH_SIDE / box.side
        size = max(8, min(256, round(region.w * scale))), max(8, min(256, round(region.h * scale)))
        views = {camera: View(view.crop(region, size)) for camera, view in frame.views.items()}
        return _Sighting(Frame(views, size), Box(size[0] / 4, size[1] / 4, size[0] / 2, size[1] / 2))

    @staticmethod
    def _scale(frame: Frame, box: Box) -> float:
        return min(_PATCH_SIDE / box.side, (_MAX_SCENE_PIXELS / (frame.size[0] * frame.size[1])) ** 0.5, 1)

    @staticmethod
    def _patch_size(box: Box, scale: float) -> Size:
        return max(4, round(box.w * _CONTEXT * scale)), max(4, round(box.h * _CONTEXT * scale))

    @staticmethod
    def _whole(frame: Frame, cameras: Collection[str], scale: float) -> np.ndarray:
        size = max(1, round(frame.size[0] * scale)), max(1, round(frame.size[1] * scale))
        return _pixels(frame, cameras, Box(0, 0, *frame.size), size)
