"""Knowing that the target has left the image, and by which edge."""

from dataclasses import replace

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Size
from ragtrack_core.tracking.flow import Shift
from ragtrack_core.tracking.neighbours import Tracklet

_TOUCHING = 0.1
"""In sides."""
_MOSTLY = 0.7


def exit_edge(box: Box, size: Size) -> str:
    """The edge that a box is over or touches, if any."""
    gaps = {"left": box.x, "right": size[0] - box.x - box.w, "top": box.y, "bottom": size[1] - box.y - box.h}
    edge = min(gaps, key=gaps.__getitem__)
    return edge if gaps[edge] < _TOUCHING * box.side else ""


class Exit:
    """An edge cuts a box off, which hides its speed. So the course from before it touched the edge is kept up."""

    def __init__(self, box: Box) -> None:
        self._course = Tracklet(box, {})

    def advance(self, seconds: float, camera: Shift) -> None:
        self._course.advance(seconds, camera)

    def follow(self, track: Tracklet, size: Size) -> None:
        if not exit_edge(track.box, size):
            self._course = replace(track)

    def rules_out(self, box: Box, size: Size) -> bool:
        """Once that course is out of the image, a sliver at the edge is whatever stood behind the target."""
        course, edge = self._course.box, exit_edge(box, size)
        gone = course.share_in(size) < 1 - _MOSTLY
        cut = box.clipped(size, 1)
        share = cut.w / course.w if edge in ("left", "right") else cut.h / course.h
        return gone and edge == exit_edge(course, size) and share < _MOSTLY
