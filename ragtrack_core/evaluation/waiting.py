"""Waiting through a recording until a text finds its target."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from ragtrack_core.errors import AmbiguousTarget, TargetNotFound
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.io.footage import Footage
from ragtrack_core.language.choice import Vigil
from ragtrack_core.language.request import parse
from ragtrack_core.result import Candidate

if TYPE_CHECKING:
    from ragtrack_core.tracking.tracker import Tracker


def first_appearance(
    tracker: "Tracker",
    footage: Footage | BagFootage,
    start: int,
    text: str,
    least: float,
    period: float,
    longest: float = math.inf,
    progress: Callable[[int], object] = lambda frames: None,
) -> tuple[int, Candidate]:
    """The frame, and what was found on it. One frame is searched every `period` seconds, for `longest` at most."""
    vigil, rig = Vigil(parse(text), least), tracker.sibling().rig
    began, due, searched = None, -math.inf, 0
    for index, sample in enumerate(footage.samples(start), start):
        began = sample.time if began is None else began
        if sample.time - began > longest:
            break
        progress(1)
        if sample.rgb is None and sample.thermal is None:
            continue
        frame = rig.frame(sample.rgb, sample.thermal, sample.time)
        if frame.time >= due and frame.views:
            due, searched = frame.time + period - 1e-3, searched + 1
            try:
                if found := vigil.see(tracker.candidates(frame, text), frame.size):
                    return index, found
            except AmbiguousTarget as error:
                raise AmbiguousTarget(f"on frame {index}, {error}", error.candidates) from None
    raise TargetNotFound(f"searched {searched} frames; on the last, {vigil.refusal}", vigil.refusal.candidates)
