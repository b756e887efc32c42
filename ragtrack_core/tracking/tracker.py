"""The public tracker."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ragtrack_core.errors import InferenceError, InputError
from ragtrack_core.language.request import checked_text
from ragtrack_core.result import Box, Result
from ragtrack_core.runtime.engine import Engine
from ragtrack_core.runtime.loading import load_engine
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.sensors.registration import Registration
from ragtrack_core.sensors.rig import Image, Rig
from ragtrack_core.tracking.paper import PaperTarget
from ragtrack_core.tracking.robust import RobustTarget
from ragtrack_core.tracking.target import Target, advance

if TYPE_CHECKING:
    from ragtrack_core.language.grounder import Grounder

logger = logging.getLogger(__name__)
MAX_TARGETS = 16
POLICIES: dict[str, type[Target]] = {"robust": RobustTarget, "paper": PaperTarget}
_FAILURES_BEFORE_RELOAD = 3


def check_room(targets: int) -> None:
    if targets >= MAX_TARGETS:
        raise InputError(f"at most {MAX_TARGETS} targets can be followed at once; remove one first")


class Tracker:
    def __init__(
        self, engine: Engine, policy: str = "robust", registration: Registration | None = None, grounder: str = "auto"
    ) -> None:
        if policy not in POLICIES:
            raise InputError(f"the policy is robust or paper, not {policy!r}")
        self.engine, self.policy = engine, policy
        self.rig = Rig(registration, screened=policy != "paper")
        self.frame: Frame | None = None
        """The newest frame, as the network saw it."""
        self.targets: dict[str, Target] = {}
        self._grounder = grounder
        self._ids = count(1)
        self._failures = 0
        self._fallbacks: list[partial[Engine]] = []

    @classmethod
    def load(
        cls,
        model: str | Path = "small",
        device: str = "auto",
        precision: str = "auto",
        policy: str = "robust",
        *,
        calibration: str | Path | None = None,
        grounder: str = "auto",
        ablation: dict[str, Any] | None = None,
    ) -> "Tracker":
        """`model` is `small`, `base`, a weights file, the authors' checkpoint or an exported ONNX file."""
        registration = Registration.load(calibration) if calibration else None
        tracker = cls(load_engine(model, device, precision, ablation), policy, registration, grounder)
        # An overflow is cured by float32, and a broken GPU only by leaving it.
        tracker._fallbacks = [partial(load_engine, model, where, "float32", ablation) for where in (device, "cpu")]
        return tracker

    def sibling(self) -> "Tracker":
        """A tracker for another recording, on the same network."""
        return Tracker(self.engine, self.policy, self.rig.registration, self._grounder)

    @property
    def results(self) -> list[Result]:
        """Every target's newest result, oldest target first."""
        return [target.result for target in self.targets.values()]

    @property
    def grounder(self) -> "Grounder":
        from ragtrack_core.language.grounder import load_grounder

        return load_grounder(self._grounder, str(self.engine.device))

    def start(
        self, rgb: Image, thermal: Image = None, box: Iterable[float] | None = None, text: str | None = None
    ) -> Result:
        """Follow this target instead of the present ones, which go on if the request is refused."""
        rig = Rig(self.rig.registration, screened=self.policy != "paper")
        frame = rig.frame(rgb, thermal)
        target = self.create(frame, *self.resolve(frame, box, text))
        self.rig, self.frame, self.targets = rig, frame, {target.result.id: target}
        return target.result

    def add(
        self, rgb: Image, thermal: Image = None, box: Iterable[float] | None = None, text: str | None = None
    ) -> Result:
        """Follow this target as well as the present ones."""
        if not self.targets:
            return self.start(rgb, thermal, box, text)
        check_room(len(self.targets))
        frame = self.rig.fork().frame(rgb, thermal)
        target = self.create(frame, *self.resolve(frame, box, text))
        self.targets[target.result.id] = target
        self.engine.prepare_batch(len(self.targets))
        return target.result

    def remove(self, id: str) -> None:
        if self.targets.pop(id, None) is None:
            raise InputError(f"there is no target {id!r:.40}; the targets are {list(self.targets)}")

    def clear(self) -> None:
        self.targets = {}

    def describe(self, description: str, id: str | None = None) -> bool:
        """Give a target (by default the first) a new description. Returns False if it is no longer followed."""
        target = self.targets.get(next(iter(self.targets), "") if id is None else id)
        if target is not None:
            target.describe(target.with_words(checked_text(description)))
        return target is not None

    def update(self, rgb: Image, thermal: Image = None, time: float | None = None) -> Result:
        """Move every target to this frame and return the first one's result. `time` is in seconds."""
        return next(iter(self.update_all(rgb, thermal, time)), Result())

    def update_all(self, rgb: Image, thermal: Image = None, time: float | None = None) -> list[Result]:
        self.update_together([self], [(rgb, thermal, time)])
        return self.results

    def update_together(
        self, trackers: Sequence["Tracker"], inputs: Sequence[tuple[Image, Image, float | None]]
    ) -> None:
        """Move siblings to a frame each, in shared passes of the network."""
        moves = []
        for tracker, (rgb, thermal, time) in zip(trackers, inputs, strict=True):
            tracker.frame = tracker.rig.frame(rgb, thermal, time)
            moves += [(target, tracker.frame) for target in tracker.targets.values()]
        self.advance(moves)

    def advance(self, moves: Sequence[tuple[Target, Frame]]) -> None:
        """After an InferenceError the targets keep their boxes, and the next call starts from clean state."""
        try:
            advance(self.engine, moves)
        except InferenceError:
            self._failures += 1
            self._recover()
            for target, _ in moves:
                target.references.reset()
            raise
        self._failures = 0

    def resolve(self, frame: Frame, box: Iterable[float] | None, text: str | None) -> tuple[Box, str]:
        """A request's checked box and text. Without a box, the text is searched for; this needs no engine."""
        text = checked_text(text or "")
        if box is None and not text:
            raise InputError("the request is empty: give a box, a text or both")
        if not frame.views:
            raise InputError("every camera's image is blank")
        return self.grounder.locate(frame, text) if box is None else Box.checked(box, frame.size), text

    def create(self, frame: Frame, box: Box, text: str) -> Target:
        return POLICIES[self.policy](self.engine, frame, box, text, str(next(self._ids)))

    def _recover(self) -> None:
        while self._failures >= _FAILURES_BEFORE_RELOAD and self._fallbacks:
            try:
                self.engine, self._failures = self._fallbacks.pop(0)(), 0
                logger.warning("after repeated failures, now running %s", self.engine.name)
            except (InferenceError, RuntimeError) as error:
                logger.warning("reloading the network failed: %s", error)
