"""Users frame a target more loosely or tightly than the network would. The first frame shows by how much."""

from ragtrack_core.result import Box

SHARE = 0.7
"""Of the first frame's difference that holds for later ones, from `fitting/motion.py`."""
_LEAST_OVERLAP = 0.4


class Framing:
    def __init__(self) -> None:
        self._shift = 0.0, 0.0
        self._scale = 1.0, 1.0

    def learn(self, networks: Box, users: Box, share: float | None = None) -> None:
        share = SHARE if share is None else share
        if networks.iou(users) > _LEAST_OVERLAP:
            (x, y), (from_x, from_y) = users.centre, networks.centre
            self._shift = share * (x - from_x) / networks.w, share * (y - from_y) / networks.h
            self._scale = (users.w / networks.w) ** share, (users.h / networks.h) ** share

    def applied(self, box: Box) -> Box:
        (x, y), (right, down), (wider, taller) = box.centre, self._shift, self._scale
        return Box.around(x + right * box.w, y + down * box.h, box.w * wider, box.h * taller)

    def undone(self, box: Box) -> Box:
        """For templates, through which the difference would otherwise be applied again and again."""
        (x, y), (right, down), (w, h) = box.centre, self._shift, (box.w / self._scale[0], box.h / self._scale[1])
        return Box.around(x - right * w, y - down * h, w, h)
