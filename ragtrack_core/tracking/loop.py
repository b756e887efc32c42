"""The one loop: motion on every frame, and the network whenever its caller has time for it."""

import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from ragtrack_core.errors import InferenceError, InputError
from ragtrack_core.result import Result
from ragtrack_core.runtime.engine import Engine
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.camera_motion import CameraMotion
from ragtrack_core.tracking.flow import Moment
from ragtrack_core.tracking.policy import Look, Verdict, answer
from ragtrack_core.tracking.target import Target

logger = logging.getLogger(__name__)
MAX_TARGETS = 16
_FAILURES_BEFORE_RELOAD = 3


def check_room(targets: int) -> None:
    if targets >= MAX_TARGETS:
        raise InputError(f"at most {MAX_TARGETS} targets can be followed at once; remove one first")


class Loop:
    """The fast half, which belongs to one thread."""

    def __init__(self) -> None:
        self.targets: dict[str, Target] = {}
        self.frame: Frame | None = None
        self._camera = CameraMotion()

    @property
    def results(self) -> list[Result]:
        return [target.result for target in self.targets.values()]

    @property
    def unaligned(self) -> list[Target]:
        return [target for target in self.targets.values() if not (target.behind or target.motion.is_aligned)]

    def advance(self, frame: Frame) -> Moment:
        """Move every target to this frame, except those that are still catching up."""
        self.frame, moment = frame, self._camera.moment(frame)
        for target in self.targets.values():
            if not target.behind:
                target.advance(moment)
        return moment

    def target(self, id: str | None) -> Target:
        """By default the first."""
        if (target := self.targets.get(next(iter(self.targets), "") if id is None else id)) is None:
            raise InputError(f"there is no target {id or ''!r:.40}; the targets are {list(self.targets)}")
        return target

    def remove(self, id: str) -> None:
        del self.targets[self.target(id).id]

    def describe(self, id: str, description: str) -> bool:
        if target := self.targets.get(id):
            target.text = target.with_words(description)
        return target is not None


class Answerer:
    """The slow half: an engine that answers looks, and is replaced by the next fallback if it keeps failing."""

    def __init__(self, engine: Engine, fallbacks: Iterable[Engine] = ()) -> None:
        self.engine = engine
        self._fallbacks = iter(fallbacks)
        self._failures = 0
        self.replacement: Future[Engine | None] | None = None
        """While one is being built, on a thread of its own."""

    def answer(self, looks: Sequence[Look], deliver: Callable[[list[Verdict]], object]) -> None:
        """The verdicts are delivered as soon as they are known, before the policies look around.

        After an InferenceError the targets go on by motion, and the next call starts from clean state.
        """
        if self.replacement and self.replacement.done():
            self._take(self.replacement)
        try:
            for look in looks:
                look.policy.references.use(self.engine, look.text)
            deliver(answer(self.engine, [look.policy.look(look.prediction) for look in looks]))
            answer(self.engine, [look.policy.look_around() for look in looks])
        except InferenceError:
            self._failures += 1
            if self._failures == _FAILURES_BEFORE_RELOAD and not self.replacement:
                builder = ThreadPoolExecutor(1, "engine")
                self.replacement = builder.submit(next, self._fallbacks, None)
                builder.shutdown(wait=False)
            for look in looks:
                look.policy.references.reset()
            raise
        if looks:
            self._failures = 0

    def _take(self, replacement: Future[Engine | None]) -> None:
        self.replacement = None
        if error := replacement.exception():
            logger.warning("reloading the network failed: %s", error)
        elif engine := replacement.result():
            self.engine, self._failures = engine, 0
            logger.warning("after repeated failures, now running %s", engine.name)
