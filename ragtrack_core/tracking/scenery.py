"""The scene as it was while the target was seen. Whatever was there beside the target is not the target."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, Size, grey
from ragtrack_core.tracking.flow import Shift

_SPACING_SECONDS = 1.0
_KEPT = 3
_LONGEST_SIDE = 960
_PATCH_SIDE, _LONGEST_PATCH = 12, 40
_REACH = 2
"""In sides, around where the camera's motion puts a place."""


@dataclass
class _Snapshot:
    frame: Frame
    target: Box
    since: Shift = Shift()


def _pixels(frame: Frame, cameras: list[str], region: Box, size: Size) -> np.ndarray:
    return np.dstack([grey(frame.views[camera].averaged(region, size)) for camera in cameras])


class Scenery:
    def __init__(self) -> None:
        self._snapshots: deque[_Snapshot] = deque(maxlen=_KEPT)

    def advance(self, camera: Shift) -> None:
        for snapshot in self._snapshots:
            snapshot.since = snapshot.since.then(camera)

    def remember(self, frame: Frame, target: Box) -> None:
        """A target that stays put adds nothing, and would push out the views that show its place without it."""
        if self._snapshots:
            last = self._snapshots[-1]
            moved = abs(last.since.of(complex(*last.target.centre)) - complex(*target.centre)) / target.side
            if (frame.time - last.frame.time) * min(1, moved + 0.1) < _SPACING_SECONDS:
                return
        views = {camera: view.snapshot(_LONGEST_SIDE) for camera, view in frame.views.items()}
        self._snapshots.append(_Snapshot(Frame(views, frame.size, frame.time), target))

    def match(self, frame: Frame, box: Box) -> float:
        """The best correlation of this box with the same part of the scene, then, apart from the target."""
        scale = min(_PATCH_SIDE / box.side, _LONGEST_PATCH / max(box.w, box.h))
        width, height = size = max(3, round(box.w * scale)), max(3, round(box.h * scale))
        margin, best = _REACH * _PATCH_SIDE, 0.0
        patches = {camera: _pixels(frame, [camera], box, size) for camera in frame.views}
        for then in self._snapshots:
            cameras, zoom = [camera for camera in frame.views if camera in then.frame.views], abs(then.since.turn)
            if not cameras or not 0.25 < zoom < 4:
                continue
            centre = (complex(*box.centre) - then.since.offset) / then.since.turn
            across, down = box.w / width / zoom, box.h / height / zoom
            wide = width + 2 * margin, height + 2 * margin
            region = Box.around(centre.real, centre.imag, wide[0] * across, wide[1] * down)
            patch = np.dstack([patches[camera] for camera in cameras])
            if cv2.meanStdDev(patch)[1].max() < 1:
                continue
            match = cv2.matchTemplate(_pixels(then.frame, cameras, region, wide), patch, cv2.TM_CCOEFF_NORMED)
            own = Box.around(*then.target.centre, then.target.w + box.w / 2, then.target.h + box.h / 2)
            x, y, w, h = own._replace(x=own.x - centre.real, y=own.y - centre.imag).scaled(1 / across, 1 / down)
            rows, columns = (
                slice(*np.clip([at + margin, at + margin + span + 1], 0, len(match)).astype(int))
                for at, span in ((y, h), (x, w))
            )
            match[rows, columns] = 0
            best = max(best, float(match.max()))
        return best
