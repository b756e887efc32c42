"""The views of a target that its memory was built from, as pixels, so that any weights can build it again."""

from typing import NamedTuple

from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, View
from ragtrack_core.tracking.crops import cut, search_region

SIDE = 256
MOST_VIEWS = 10


class Snapshot(NamedTuple):
    frame: Frame
    """The target's surroundings."""
    box: Box

    @classmethod
    def of(cls, frame: Frame, box: Box) -> "Snapshot":
        region = search_region(box)
        views = {camera: View(crop) for camera, crop in cut(frame, frame.seeing(box), region, SIDE).items()}
        box = box._replace(x=box.x - region.x, y=box.y - region.y).scaled(SIDE / region.w, SIDE / region.h)
        return cls(Frame(views, (SIDE, SIDE), frame.time), box)


Album = tuple[Snapshot, ...]


def with_view(album: Album, newest: Snapshot) -> Album:
    """The first and the newest stay, and the others spread over the time between, more densely of late."""
    album = (*album, newest)
    if len(album) <= MOST_VIEWS:
        return album
    times = [one.frame.time for one in album]
    dropped = min(
        range(1, MOST_VIEWS), key=lambda i: abs(times[i + 1] - times[i - 1]) / (abs(times[-1] - times[i]) + 1) ** 0.5
    )
    return album[:dropped] + album[dropped + 1 :]
