"""The public tracker: the loop, with the network's answers taken at once so that a recording always gives the same."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ragtrack_core.errors import InputError
from ragtrack_core.language.request import checked_text
from ragtrack_core.model.config import ModelConfig
from ragtrack_core.result import Box, Result
from ragtrack_core.runtime.engine import Engine
from ragtrack_core.runtime.loading import load_engine
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.sensors.registration import Registration
from ragtrack_core.sensors.rig import Image, Rig
from ragtrack_core.tracking.loop import Answerer, Loop, check_room
from ragtrack_core.tracking.paper import Paper
from ragtrack_core.tracking.policy import Policy
from ragtrack_core.tracking.robust import Robust
from ragtrack_core.tracking.target import Target

if TYPE_CHECKING:
    from ragtrack_core.language.grounder import Grounder

POLICIES: dict[str, Callable[[ModelConfig, Frame, Box], Policy]] = {"robust": Robust, "paper": Paper}


class Tracker:
    def __init__(
        self, engine: Engine, policy: str = "robust", registration: Registration | None = None, grounder: str = "auto"
    ) -> None:
        if policy not in POLICIES:
            raise InputError(f"the policy is robust or paper, not {policy!r}")
        self.policy, self.create_policy = policy, POLICIES[policy]
        self.rig = Rig(registration, screened=policy != "paper")
        self.loop, self.answerer = Loop(), Answerer(engine)
        self._grounder = grounder
        self._ids = count(1)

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
        threads: int | None = None,
    ) -> "Tracker":
        """`model` is `small`, `base`, a weights file, the authors' checkpoint or an exported ONNX file."""
        registration = Registration.load(calibration) if calibration else None
        tracker = cls(load_engine(model, device, precision, ablation, threads), policy, registration, grounder)
        # An overflow is cured by float32, and a broken GPU only by leaving it.
        fallbacks = [partial(load_engine, model, where, "float32", ablation) for where in (device, "cpu")]
        tracker.answerer = Answerer(tracker.engine, fallbacks)
        return tracker

    def sibling(self) -> "Tracker":
        """A tracker for another recording, on the same network."""
        return Tracker(self.engine, self.policy, self.rig.registration, self._grounder)

    @property
    def engine(self) -> Engine:
        return self.answerer.engine

    @property
    def frame(self) -> Frame | None:
        """The newest frame, as the network saw it."""
        return self.loop.frame

    @property
    def results(self) -> list[Result]:
        """Every target's newest result, oldest target first."""
        return self.loop.results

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
        target, loop = self._started(frame, box, text), Loop()
        loop.advance(frame)
        loop.targets[target.id] = target
        self.rig, self.loop = rig, loop
        return target.result

    def add(
        self, rgb: Image, thermal: Image = None, box: Iterable[float] | None = None, text: str | None = None
    ) -> Result:
        """Follow this target as well as the present ones."""
        if not self.loop.targets:
            return self.start(rgb, thermal, box, text)
        check_room(len(self.loop.targets))
        target = self._started(self.rig.aside(rgb, thermal), box, text)
        self.loop.targets[target.id] = target
        self.engine.prepare_batch(len(self.loop.targets))
        return target.result

    def remove(self, id: str) -> None:
        self.loop.remove(id)

    def clear(self) -> None:
        self.loop.targets = {}

    def describe(self, description: str, id: str | None = None) -> bool:
        """Give a target (by default the first) a new description. Returns False if it is no longer followed."""
        return self.loop.describe(next(iter(self.loop.targets), "") if id is None else id, checked_text(description))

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
        for tracker, (rgb, thermal, time) in zip(trackers, inputs, strict=True):
            tracker.loop.advance(tracker.rig.frame(rgb, thermal, time))
        targets = [target for tracker in trackers for target in tracker.loop.targets.values() if target.has_news()]
        self._ask([target for target in targets if target.is_due() or not self.engine.has_light_pass])

    def resolve(self, frame: Frame, box: Iterable[float] | None, text: str | None) -> tuple[Box, str]:
        """A request's checked box and text. Without a box, the text is searched for; this needs no engine."""
        text = checked_text(text or "")
        if box is None and not text:
            raise InputError("the request is empty: give a box, a text or both")
        if not frame.views:
            raise InputError("every camera's image is blank")
        return self.grounder.locate(frame, text) if box is None else Box.checked(box, frame.size), text

    def create(self, frame: Frame, box: Box, text: str) -> Target:
        """This needs no engine either."""
        return Target(str(next(self._ids)), self.create_policy(self.engine.config, frame, box), frame, box, text)

    def _started(self, frame: Frame, box: Iterable[float] | None, text: str | None) -> Target:
        target = self.create(frame, *self.resolve(frame, box, text))
        self._ask([target])
        return target

    def _ask(self, targets: Sequence[Target]) -> None:
        looks = [target.look() for target in targets]
        for target, look, verdict in zip(targets, looks, self.answerer.answer(looks), strict=True):
            target.accept(look, verdict)
