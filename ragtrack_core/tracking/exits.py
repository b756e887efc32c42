"""Knowing that the target has left the image, and by which edge.

Across and down are kept apart: someone near the camera is cut off at the bottom long before they leave at a side.
"""

from dataclasses import replace

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Size
from ragtrack_core.tracking.flow import Shift
from ragtrack_core.tracking.neighbours import Tracklet

_EDGES = ("left", "right"), ("top", "bottom")
_TOUCHING = 0.1
"""In sides."""
_MOSTLY = 0.7


def _edge(box: Box, size: Size, axis: int) -> str:
    """The edge on this axis that a box is over or touches, if any."""
    gaps = box[axis], size[axis] - box[axis] - box[axis + 2]
    gap, edge = min(zip(gaps, _EDGES[axis], strict=True))
    return edge if gap < _TOUCHING * box.side else ""


def _length_in_view(box: Box, size: Size, axis: int) -> float:
    return min(box[axis] + box[axis + 2], size[axis]) - max(box[axis], 0)


def touches_edge(box: Box, size: Size) -> bool:
    return bool(_edge(box, size, 0) or _edge(box, size, 1))


class Exit:
    """An edge cuts a box off, which hides its speed. So the course from before it touched the edge is kept up."""

    def __init__(self, box: Box) -> None:
        self._courses = [Tracklet(box, {}) for _ in _EDGES]

    def advance(self, seconds: float, camera: Shift) -> None:
        for course in self._courses:
            course.advance(seconds, camera)

    def follow(self, track: Tracklet, size: Size) -> None:
        for axis in range(len(_EDGES)):
            if not _edge(track.box, size, axis):
                self._courses[axis] = replace(track)

    def edge(self, box: Box, size: Size) -> str:
        """Of those that the target's box touches, the one that it reached last."""
        edges = [(course.unseen, _edge(box, size, axis)) for axis, course in enumerate(self._courses)]
        return min((one for one in edges if one[1]), default=(0, ""))[1]

    def rules_out(self, box: Box, size: Size) -> bool:
        """Once a course is out of the image, a sliver at that edge is whatever stood behind the target."""
        for axis, course in enumerate(self._courses):
            length = course.box[axis + 2]
            is_gone = _length_in_view(course.box, size, axis) < (1 - _MOSTLY) * length
            is_sliver = _length_in_view(box, size, axis) < _MOSTLY * length
            if is_gone and is_sliver and _edge(box, size, axis) == _edge(course.box, size, axis):
                return True
        return False
