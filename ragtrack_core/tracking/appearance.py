"""A second opinion beside the network: stored patches of the target, and the scene as it was around them."""

from collections import deque
from collections.abc import Collection
from typing import NamedTuple

import cv2
import numpy as np

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, Size, View, grey, sparse
from ragtrack_core.tracking.crops import Candidate

_PATCH_SIDE = 14
_MAX_SCENE_PIXELS = 480 * 360
_CONTEXT = 1.15
_SLACK = 1.4


class Likeness(NamedTuple):
    own: float
    """Correlation with the closest stored patch of the target."""
    elsewhere: float
    """Correlation with anything else that was in view at the same time as the target."""
    colour: float
    """Overlap with the closest stored histogram."""

    @property
    def is_another(self) -> bool:
        """What is left unexplained by the other thing is far less than by the target."""
        return self.elsewhere > 0.8 and 1 - self.elsewhere < 0.55 * (1 - self.own)

    def evidence(self, relative_score: float) -> float:
        """Roughly the log odds that this is the target, given the network's score as a share of its usual one.

        The weights were set on sightings from `benchmarks/gaps.py` with seeds 0 and 1.
        """
        for_it = 5.5 * min(relative_score, 1.1) + 4 * min(self.own, 0.9) + 2 * max(self.colour, 0.5)
        unlike = 12 * max(0, 0.45 - self.own)
        seen_before = 6 * max(0, self.elsewhere - 0.5) + 12 * max(0, self.elsewhere - 0.85)
        return for_it - unlike - seen_before - 14 * max(0, self.elsewhere - self.own - 0.03) - 7.2


class _Sighting(NamedTuple):
    frame: Frame
    box: Box


def _pixels(frame: Frame, cameras: Collection[str], region: Box, size: Size) -> np.ndarray:
    """RGB, thermal or both as channels, averaged down from twice the size against aliasing."""
    layers = []
    for camera in sorted(cameras):
        crop = frame.views[camera].crop(region, (2 * size[0], 2 * size[1]))
        crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
        layers.append(crop if camera == "rgb" else grey(crop))
    return cv2.merge(layers) if len(layers) > 1 else np.atleast_3d(layers[0])


def _grown(box: Box, factor: float) -> Box:
    return Box.around(*box.centre, box.w * factor, box.h * factor)


def _patch_size(box: Box, scale: float) -> Size:
    return max(4, round(box.w * _CONTEXT * scale)), max(4, round(box.h * _CONTEXT * scale))


def _scene_scale(frame: Frame, box: Box) -> float:
    return min(_PATCH_SIDE / box.side, (_MAX_SCENE_PIXELS / (frame.size[0] * frame.size[1])) ** 0.5, 1)


def _patch(frame: Frame, cameras: Collection[str], box: Box) -> np.ndarray:
    return _pixels(frame, cameras, _grown(box, _CONTEXT), _patch_size(box, _scene_scale(frame, box)))


def _whole(frame: Frame, cameras: Collection[str], scale: float) -> np.ndarray:
    size = max(1, round(frame.size[0] * scale)), max(1, round(frame.size[1] * scale))
    return _pixels(frame, cameras, Box(0, 0, *frame.size), size)


def _correlation(image: np.ndarray, patch: np.ndarray) -> np.ndarray:
    if image.shape[0] < patch.shape[0] or image.shape[1] < patch.shape[1] or cv2.meanStdDev(patch)[1].max() < 0.5:
        return np.zeros((1, 1), np.float32)
    return cv2.matchTemplate(image, patch, cv2.TM_CCOEFF_NORMED)


def _match_near(patch: np.ndarray, frame: Frame, cameras: Collection[str], box: Box) -> float:
    """The best correlation of a patch at or beside this box."""
    height, width = patch.shape[:2]
    size = width + 2 * round(width * (_SLACK - 1) / 2), height + 2 * round(height * (_SLACK - 1) / 2)
    region = Box.around(*box.centre, box.w * _CONTEXT * size[0] / width, box.h * _CONTEXT * size[1] / height)
    return float(_correlation(_pixels(frame, cameras, region, size), patch).max())


def _histogram(frame: Frame, cameras: Collection[str], box: Box) -> np.ndarray:
    """The distributions of brightness, heat and the two colour differences inside a box."""
    values = _pixels(frame, cameras, _grown(box, 0.8), (12, 12)).reshape(144, -1).astype(np.int16)
    if values.shape[1] >= 3:
        chroma = np.clip(2 * (values[:, [0, 2]] - values[:, 1:2]) + 128, 0, 255)
        values = np.hstack([values[:, 1:2], values[:, 3:], chroma])
    counts = np.stack([np.bincount(column // 8, minlength=32) for column in values.T]).astype(np.float32)
    smooth = cv2.GaussianBlur(counts, (5, 1), 1.0)
    return np.sqrt(smooth / smooth.sum(1, keepdims=True))


def _cut_out(frame: Frame, box: Box) -> _Sighting:
    """A small copy of the target's surroundings, so that the frame need not be kept."""
    region, scale = _grown(box, 2), 2 * _PATCH_SIDE / box.side
    size = max(8, min(256, round(region.w * scale))), max(8, min(256, round(region.h * scale)))
    views = {camera: View(view.crop(region, size)) for camera, view in frame.views.items()}
    return _Sighting(Frame(views, size), Box(size[0] / 4, size[1] / 4, size[0] / 2, size[1] / 2))


def _whole_scene(frame: Frame, box: Box) -> _Sighting:
    return _Sighting(Frame({camera: view.snapshot(960) for camera, view in frame.views.items()}, frame.size), box)


def _brightness(view: View) -> float:
    return float(view.develop(sparse(view.pixels)).mean()) + 1


class Appearance:
    def __init__(self, frame: Frame, box: Box) -> None:
        self._first = _cut_out(frame, box)
        self._recent: deque[_Sighting] = deque(maxlen=6)
        self._scene = self._next_scene = _whole_scene(frame, box)
        self._steadiness: deque[float] = deque([0.4], maxlen=4)
        self._thumbnails: dict[str, np.ndarray] = {}

    def learn(self, frame: Frame, box: Box) -> None:
        if cameras := self._comparable(frame, frame.views):
            newest, at = self._sightings(cameras)[-1]
            self._steadiness.append(_match_near(_patch(frame, cameras, box), newest, cameras, at))
        self._recent.append(_cut_out(frame, box))
        # One sighting behind, since the newest may already show whatever is about to hide the target.
        self._scene, self._next_scene = self._next_scene, _whole_scene(frame, box)

    def continuity(self, frame: Frame, cameras: Collection[str], box: Box) -> float:
        """How much the box's content resembles that of the last call, in the camera where it does most."""
        previous, self._thumbnails = self._thumbnails, {c: _pixels(frame, [c], box, (8, 8)) for c in cameras}
        both = previous.keys() & self._thumbnails.keys()
        return max((float(_correlation(previous[c], self._thumbnails[c])[0, 0]) for c in both), default=1.0)

    def compare(self, frame: Frame, cameras: Collection[str], box: Box) -> Likeness:
        if not (cameras := self._comparable(frame, cameras)):
            return Likeness(0.5, 0, 1)
        patch = _patch(frame, cameras, box)
        histogram, sightings = _histogram(frame, cameras, box), self._sightings(cameras)
        own = max(_match_near(patch, stored, cameras, at) for stored, at in sightings)
        colour = max(float((_histogram(stored, cameras, at) * histogram).sum(1).prod()) for stored, at in sightings)
        # A runner never looks like an earlier patch for long, so if the colours agree it is held to less than a car.
        allowance = max(0, 0.65 - sum(self._steadiness) / len(self._steadiness))
        own = max(own, min(0.65, own + allowance * min(1, max(0, 4 * (colour - 0.65)))))
        return Likeness(own, self._match_elsewhere(frame, cameras, patch, box), colour)

    def propose(self, frame: Frame, like: Box, turn: int, count: int = 16) -> list[Candidate]:
        """The places in the whole frame that best match a stored patch; each turn takes another patch and scale."""
        if not (cameras := self._comparable(frame, frame.views)):
            return []
        sightings = self._sightings(cameras)
        stored, at = sightings[-1 - (turn // 3) % len(sightings)]
        box = _grown(at, like.side / at.side * (1, 0.8, 1.25)[turn % 3])
        scale = _scene_scale(frame, box)
        width, height = size = _patch_size(box, scale)
        match = _correlation(_whole(frame, cameras, scale), _pixels(stored, cameras, _grown(at, _CONTEXT), size))
        places = []
        for _ in range(count):
            _, best, _, (x, y) = cv2.minMaxLoc(match)
            if best < 0.2:
                break
            places.append(Candidate(Box.around((x + width / 2) / scale, (y + height / 2) / scale, *box[2:]), best))
            match[max(0, y - height) : y + height, max(0, x - width) : x + width] = -1
        return places

    def _match_elsewhere(self, frame: Frame, cameras: Collection[str], patch: np.ndarray, box: Box) -> float:
        scene, target = self._scene
        if not scene.views.keys() >= set(cameras) or scene.size != frame.size:
            return 0.0
        (height, width), scale = patch.shape[:2], _scene_scale(scene, box)
        match = _correlation(_whole(scene, cameras, scale), patch)
        own_place = Box.around(*target.centre, 1.2 * max(box.w, target.w), 1.2 * max(box.h, target.h))
        x, y, w, h = own_place.scaled(scale, scale)
        corner = round(x - width / 2), round(y - height / 2)
        cv2.rectangle(match, (*corner, round(w) + 1, round(h) + 1), (0,), cv2.FILLED)
        _, coarse, _, (x, y) = cv2.minMaxLoc(match)
        if coarse < 0.6:
            return coarse
        # Half a coarse pixel's misalignment can hide an exact match, so the best place gets a finer look.
        place = Box.around((x + width / 2) / scale, (y + height / 2) / scale, box.w, box.h)
        fine = _pixels(frame, cameras, _grown(box, _CONTEXT), (3 * width, 3 * height))
        return max(coarse, _match_near(fine, scene, cameras, place))

    def _sightings(self, cameras: Collection[str]) -> list[_Sighting]:
        return [sighting for sighting in (self._first, *self._recent) if sighting.frame.views.keys() >= set(cameras)]

    def _comparable(self, frame: Frame, cameras: Collection[str]) -> set[str]:
        """The cameras of which patches are stored, less RGB if the light has changed and thermal can stand in."""
        shared = max((set(cameras) & one.frame.views.keys() for one in (self._first, *self._recent)), key=len)
        if len(shared) == 2 and (then := self._scene.frame.views.get("rgb")):
            change = _brightness(frame.views["rgb"]) / _brightness(then)
            return shared if 0.4 < change < 2.5 else {"thermal"}
        return shared
