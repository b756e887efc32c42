"""The authors' loop, for reproducing benchmarks. It always moves the box and never searches."""

from ragtrack_core.result import Box, State
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking import crops
from ragtrack_core.tracking.references import Template
from ragtrack_core.tracking.target import UPDATE_INTERVAL, UPDATE_THRESHOLD, Following, Target

_UNCERTAIN_BELOW = 0.3


class PaperTarget(Target):
    """Each network gets the crops that it was trained on: whole pixels for `base`, and exact ones for `small`."""

    def _cut(self, frame: Frame, box: Box, factor: int, size: int) -> tuple[crops.Crops, Box]:
        if self.config.itpn:
            region = crops.paper_region(box, factor)
            return crops.cut_like_paper(frame, region, size), region
        region = crops.square(box.centre, factor * box.side)
        return crops.cut(frame, frame.views, region, size), region

    def _template(self, frame: Frame, box: Box) -> Template:
        pixels, region = self._cut(frame, box, crops.TEMPLATE_FACTOR, self.config.template_size)
        return Template(pixels, (box.w / region.w, box.h / region.h))

    def _follow(self, frame: Frame) -> Following:
        pixels, region = self._cut(frame, self.result.box, crops.SEARCH_FACTOR, self.config.search_size)
        maps, self.references.memory = yield self.references.query(pixels)
        response = maps[..., 0] * crops.HANN
        box = crops.box_at(maps, int(response.argmax()), region).clipped(frame.size, 10 if self.config.itpn else 4)
        score = float(response.max())
        renewed = self.frames % UPDATE_INTERVAL == 0 and score > UPDATE_THRESHOLD
        if renewed:
            self.references.latest = self._template(frame, box)
        self._report(box, score, State.TRACKING if score >= _UNCERTAIN_BELOW else State.UNCERTAIN, pixels, renewed)
