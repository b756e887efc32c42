"""Asking the network about a place, and turning its answer into sightings."""

import math
from collections.abc import Generator
from typing import NamedTuple

from ragtrack_core.model.config import LIGHT_GRIDS, SEARCH_GRID, ModelConfig
from ragtrack_core.result import Box
from ragtrack_core.runtime.engine import Answer, Query
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.crops import SEARCH_FACTOR, cut, paint_out, peaks, search_region
from ragtrack_core.tracking.evidence import Sighting
from ragtrack_core.tracking.framing import Framing
from ragtrack_core.tracking.identity import Identity, Signature
from ragtrack_core.tracking.references import References, Template
from ragtrack_core.tracking.roll import Roll

_WINDOW_MARGIN, _WINDOW_SPREADS = 0.3, 2.0
"""A light pass shows the box, a margin in sides, and this many standard deviations of its position."""


class Glance(NamedTuple):
    sightings: list[Sighting]
    answer: Answer
    cameras: list[str]
    region: Box
    light: bool


class Eyes:
    def __init__(self, config: ModelConfig, identity: Identity, frame: Frame, box: Box) -> None:
        self._config, self._identity, self._framing = config, identity, Framing()
        self.roll, self._shape = Roll(), box
        self.references = References(self.template(frame, box))

    def template(self, frame: Frame, box: Box) -> Template:
        framed = self._framing.undone(self._upright(box))
        framed = framed if self.roll.steps else framed.clipped(frame.size, 1)
        return Template.cut(self.roll.undone(frame, box.centre), framed, frame.seeing(box), self._config.template_size)

    def signature(self, frame: Frame, glance: Glance, box: Box) -> Signature:
        return self._identity.signature(frame, glance.cameras, glance.answer.features, glance.region, box)

    def memorise(self, frame: Frame, glance: Glance, box: Box) -> None:
        """A view that is known to show the target, and what is beside it."""
        self._identity.learn(own := self.signature(frame, glance, box))
        self._identity.follow(own)
        for right, down in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            beside = box._replace(x=box.x + right * box.w, y=box.y + down * box.h)
            self._identity.learn_other(self.signature(frame, glance, beside))

    def learn_framing(self, glance: Glance, box: Box) -> Sighting:
        own = max(glance.sightings, key=lambda sighting: sighting.box.iou(box))
        self._framing.learn(own.box, box)
        return own

    def follow(self, sighting: Sighting) -> None:
        """From now on, look for the target as it stands in this sighting."""
        self.roll, self._shape = sighting.roll, sighting.upright

    def glance(
        self,
        frame: Frame,
        around: Box,
        grid: int | None = None,
        *,
        hidden: Box | None = None,
        afresh: bool = False,
        roll: Roll | None = None,
    ) -> Generator[Query, Answer, Glance]:
        """A `grid` asks for that window alone, where the engine can, and unless `afresh` for a light pass.
        The network is not shown the `hidden` box."""
        references, cameras, roll, pivot = self.references, frame.seeing(around), roll or self.roll, around.centre
        cameras = [camera for camera in cameras if camera in references.first.crops] or cameras
        light = grid is not None and not afresh and references.has_context(cameras)
        grid = grid if grid and references.engine.has_light_pass else SEARCH_GRID
        frame, region = roll.undone(frame, pivot), search_region(self._upright(around), grid)
        crops = cut(frame, cameras, region, grid * self._config.patch)
        if hidden:
            paint_out(crops, region, Roll(-roll.steps).applied(hidden, pivot))
        glance = Glance([], (yield references.query(crops, light=light)), cameras, region, light)
        for peak in (found := peaks(glance.answer.maps, region)):
            upright = self._framing.applied(peak.box)
            rival = max((other.score for other in found if other is not peak), default=0.0)
            seen = roll.applied(upright, pivot), peak.score, rival, self.signature(frame, glance, upright)
            glance.sightings.append(Sighting(*seen, light or grid < SEARCH_GRID, roll, upright))
        return glance

    def window(self, box: Box, spread: float = 0) -> int:
        """The cells across a window that is to find this box."""
        box = self._upright(box)
        reach = max(box.w, box.h) / box.side / 2 + _WINDOW_MARGIN + _WINDOW_SPREADS * spread
        return min(max(2 * math.ceil(reach * SEARCH_GRID / SEARCH_FACTOR), min(LIGHT_GRIDS)), SEARCH_GRID)

    def _upright(self, box: Box) -> Box:
        return self.roll.upright(box, self._shape)
