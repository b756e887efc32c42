"""The authors' loop, for reproducing benchmarks. It always moves the box and never searches."""

from ragtrack_core.model.config import ModelConfig
from ragtrack_core.result import Box, State
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking import crops
from ragtrack_core.tracking.motion import Prediction
from ragtrack_core.tracking.policy import Looking, Policy, Verdict
from ragtrack_core.tracking.references import References, Template

_UPDATE_INTERVAL, _UPDATE_THRESHOLD = 5, 0.65
_UNCERTAIN_BELOW = 0.3


class Paper(Policy):
    """Each network gets the crops that it was trained on: whole pixels for `base`, and exact ones for `small`."""

    every_frame = True

    def __init__(self, config: ModelConfig, frame: Frame, box: Box) -> None:
        self._config, self._box, self._looks = config, box, 0
        self.references = References(self._template(frame, box))

    def look(self, prediction: Prediction) -> Looking:
        frame, config = prediction.frame, self._config
        if not prediction.frames:
            return Verdict(State.TRACKING, 1.0, tuple(frame.views), self._box, renewed=True)
        # The authors look around the previous frame's box. Where there is none, motion's stands in.
        around = self._box if prediction.frames == 1 and not prediction.resized else prediction.box
        pixels, region = self._cut(frame, around, crops.SEARCH_FACTOR, config.search_size)
        answer = yield self.references.query(pixels, exact=True)
        self.references.keep(answer, pixels)
        response = answer.maps[..., 0] * crops.HANN
        box = crops.box_at(answer.maps, int(response.argmax()), region).clipped(frame.size, 10 if config.itpn else 4)
        self._box, self._looks, score = box, self._looks + 1, float(response.max())
        renewed = self._looks % _UPDATE_INTERVAL == 0 and score > _UPDATE_THRESHOLD
        if renewed:
            self.references.latest = self._template(frame, box)
        state = State.TRACKING if score >= _UNCERTAIN_BELOW else State.UNCERTAIN
        return Verdict(state, score, tuple(pixels), box, renewed=renewed)

    def _cut(self, frame: Frame, box: Box, factor: int, size: int) -> tuple[crops.Crops, Box]:
        if self._config.itpn:
            region = crops.paper_region(box, factor)
            return crops.cut_like_paper(frame, region, size), region
        region = crops.square(box.centre, factor * box.side)
        return crops.cut(frame, frame.views, region, size), region

    def _template(self, frame: Frame, box: Box) -> Template:
        pixels, region = self._cut(frame, box, crops.TEMPLATE_FACTOR, self._config.template_size)
        return Template(pixels, (box.w / region.w, box.h / region.h))
