"""The public tracker: the loop, with the network's answers taken at once so that a recording always gives the same."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ragtrack_core.errors import InputError
from ragtrack_core.language.choice import LEAST_CONFIDENCE, checked_confidence, choose
from ragtrack_core.language.request import checked_text, parse
from ragtrack_core.model.config import ModelConfig
from ragtrack_core.result import Box, Candidate, Result, checked_point
from ragtrack_core.runtime.aligner import load_aligner
from ragtrack_core.runtime.engine import Engine
from ragtrack_core.runtime.loading import engines
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.sensors.registration import Registration
from ragtrack_core.sensors.rig import Image, Rig
from ragtrack_core.tracking.loop import Answerer, Loop, check_room
from ragtrack_core.tracking.paper import Paper
from ragtrack_core.tracking.policy import Policy
from ragtrack_core.tracking.robust import Robust
from ragtrack_core.tracking.saved import SavedTarget
from ragtrack_core.tracking.target import Target
from ragtrack_core.tracking.wish import Start, Wish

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
        self._last_id = 0
        load_aligner()  # Now, so that no frame waits for it.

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
        ladder = engines(model, device, precision, ablation, threads)
        tracker = cls(next(ladder), policy, registration, grounder)
        tracker.answerer = Answerer(tracker.engine, ladder)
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
        from ragtrack_core.language.grounder import Grounder

        return Grounder(self._grounder, self.engine.language_device)

    def start(
        self,
        rgb: Image,
        thermal: Image = None,
        box: Iterable[float] | None = None,
        text: str | None = None,
        *,
        point: Iterable[float] | None = None,
        least_confidence: float = LEAST_CONFIDENCE,
    ) -> Result:
        """Follow this target instead of the present ones, which go on if the request is refused."""
        rig = Rig(self.rig.registration, screened=self.policy != "paper")
        frame = rig.frame(rgb, thermal)
        target, loop = self._started(frame, Wish(text or "", box, point, least_confidence)), Loop()
        loop.advance(frame)
        loop.targets[target.id] = target
        self.rig, self.loop = rig, loop
        return target.result

    def add(
        self,
        rgb: Image,
        thermal: Image = None,
        box: Iterable[float] | None = None,
        text: str | None = None,
        *,
        point: Iterable[float] | None = None,
        least_confidence: float = LEAST_CONFIDENCE,
    ) -> Result:
        """Follow this target as well as the present ones."""
        if not self.loop.targets:
            return self.start(rgb, thermal, box, text, point=point, least_confidence=least_confidence)
        check_room(len(self.loop.targets))
        return self._added(self._started(self.rig.aside(rgb, thermal), Wish(text or "", box, point, least_confidence)))

    def find(self, rgb: Image, thermal: Image = None, *, text: str) -> list[Candidate]:
        """Everything that the text may mean, best first. No target is changed."""
        return self.candidates(self.rig.aside(rgb, thermal), text)

    def save_target(self, path: str | Path, id: str | None = None) -> None:
        """Write a target (by default the first) to a file. Only another such file is replaced."""
        self.loop.target(id).saved().save(Path(path).expanduser())

    def load_target(self, path: str | Path) -> Result:
        """Add a saved target to the present ones. It starts `lost`, and is searched for."""
        check_room(len(self.loop.targets))
        return self._added(self.resumed(SavedTarget.load(Path(path).expanduser()), self.frame))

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
            for target in tracker.loop.unaligned:
                target.motion.align()
        targets = [target for tracker in trackers for target in tracker.loop.targets.values() if target.has_news()]
        self._ask([target for target in targets if target.is_due() or not self.engine.has_light_pass])

    def candidates(self, frame: Frame, text: str) -> list[Candidate]:
        """This and the next three need no engine, and may run on any thread."""
        parse(text)  # Before the seconds that loading the models takes.
        return self.grounder.candidates(frame, text) if frame.views else []

    def resolve(self, frame: Frame, wish: Wish) -> Start:
        text, box, point, least = wish.checked()
        if not frame.views:
            raise InputError("every camera's image is blank")
        if box is not None:
            return Start(Box.checked(box, frame.size), text)
        if point is not None:
            from ragtrack_core.language.clicks import box_at

            return Start(box_at(frame, checked_point(point, frame.size), self.engine.language_device), text)
        least = checked_confidence(least)
        found = choose(self.candidates(frame, text), parse(text), frame.size, least)
        return Start(found.box, text, found.confidence)

    def create(self, frame: Frame, start: Start) -> Target:
        return Target(self._new_id(), self.create_policy(self.engine.config, frame, start.box), frame, start)

    def resumed(self, saved: SavedTarget, frame: Frame | None, keep_id: bool = False) -> Target:
        if self.policy == "paper":
            raise InputError("the paper's policy never searches, so it cannot resume a target")
        frame = frame or Frame({}, saved.frame_size)
        box = saved.box.scaled(frame.size[0] / saved.frame_size[0], frame.size[1] / saved.frame_size[1])
        self._last_id = max(self._last_id, int(saved.id) * keep_id)
        policy = Robust(self.engine.config, frame, box, album=saved.album)
        start = Start(box, saved.words, saved.confidence)
        target = Target(saved.id if keep_id else self._new_id(), policy, frame, start, lost=True)
        target.text = saved.text
        return target

    def _new_id(self) -> str:
        self._last_id += 1
        return str(self._last_id)

    def _added(self, target: Target) -> Result:
        self.loop.targets[target.id] = target
        return target.result

    def _started(self, frame: Frame, wish: Wish) -> Target:
        target = self.create(frame, self.resolve(frame, wish))
        self._ask([target])
        return target

    def _ask(self, targets: Sequence[Target]) -> None:
        looks = [target.look() for target in targets]
        self.answerer.answer(looks, lambda verdicts: list(map(Target.accept, targets, looks, verdicts)))
        for target in targets:
            target.motion.align()  # This copies what flow needs, before the caller reuses its buffers.
