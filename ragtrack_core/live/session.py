"""A tracker on live cameras: always the newest pair, on a thread of its own, with requests from any other."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ragtrack_core.errors import InferenceError, InputError, RagtrackError
from ragtrack_core.live.history import History
from ragtrack_core.result import Box, Result, State
from ragtrack_core.sensors.decode import decode_pair
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.sensors.pairing import Pair, Pairer
from ragtrack_core.sensors.rig import Rig
from ragtrack_core.tracking.target import Target
from ragtrack_core.tracking.tracker import Tracker, check_room

logger = logging.getLogger(__name__)
T = TypeVar("T")
# A new target skips ahead by this many times the cost of a cycle, or it would never reach the live frame.
_CATCH_UP_SPEED = 2.0


@dataclass(frozen=True)
class Update:
    pair: Pair
    frame: Frame
    results: list[Result]
    camera_status: dict[str, str]
    step_seconds: float


@dataclass
class _Joiner:
    """A target that started on an earlier frame."""

    target: Target
    rig: Rig
    time: float
    pin: ExitStack


class Session:
    """`on_update` gets every processed frame; `on_error` gets a source (`rgb`, `thermal`, `tracker`) and a cause."""

    def __init__(
        self,
        tracker: Tracker,
        pairer: Pairer,
        on_update: Callable[[Update], None],
        on_error: Callable[[str, str], None],
    ) -> None:
        self.tracker, self.pairer = tracker, pairer
        self.counts: Counter[str] = Counter()
        """Images received from each camera; pairs `processed`, `dropped` for a newer one, and with a `bad` image."""
        self._on_update, self._on_error = on_update, on_error
        self._history = History()
        self._pending: Pair | None = None
        self._joiners: list[_Joiner] = []
        self._calls: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._replacements = 0
        self._cycle_seconds = 0.0
        self._running = True
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="tracker", daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._changed:
            self._running = False
            self._changed.notify()
        self._thread.join()

    def add_image(self, camera: str, message: Any) -> None:
        with self._changed:
            self.counts[camera] += 1
            self.pairer.add(camera, message, time.monotonic())
            self._collect()
            self._changed.notify()

    def set_target(self, text: str, box: Box | None, stamp: int = 0, add: bool = False) -> Result:
        """Start a target on the frame with this stamp. Text is searched for here, while tracking goes on."""
        with ExitStack() as pin:
            with self._changed:
                pair = self._history.at(stamp)
                pin.enter_context(self._history.pinned(pair.time))
                replacements = self._replacements
            rig = self.tracker.rig.fork()
            frame = rig.frame(*decode_pair(pair, self._on_error), pair.time)
            found, text = self.tracker.resolve(frame, box, text)
            self.tracker.engine.encode_text(text)

            def start() -> Result:
                if box is None and replacements != self._replacements:
                    raise InputError("a later request replaced or cleared the target during the search")
                if add:
                    check_room(len(self._targets()))
                target = self.tracker.create(frame, found, text)
                if not add:
                    self._clear()
                self._joiners.append(_Joiner(target, rig, pair.time, pin.pop_all()))
                self.tracker.engine.prepare_batch(len(self._targets()))
                return target.result

            return self._call(start)

    def clear(self) -> None:
        self._call(self._clear)

    def remove(self, id: str) -> None:
        def remove() -> None:
            for joiner in [joiner for joiner in self._joiners if joiner.target.result.id == id]:
                self._adopt(joiner)
            self.tracker.remove(id)

        self._call(remove)

    def describe(self, id: str, description: str) -> bool:
        """Returns False for a target that is gone. The text is encoded here, so that no frame waits for it."""
        if (target := self._targets().get(id)) is None:
            return False
        text = target.with_words(description)
        self.tracker.engine.encode_text(text)
        self._call(lambda: target.describe(text))
        return True

    def results(self) -> list[Result]:
        """A target that is still catching up is uncertain: its box belongs to an earlier frame."""
        behind = {joiner.target for joiner in list(self._joiners)}
        return [
            replace(target.result, state=State.UNCERTAIN, renewed=False) if target in behind else target.result
            for target in self._targets().values()
        ]

    def words(self, id: str) -> str:
        return target.words if (target := self._targets().get(id)) else ""

    def _targets(self) -> dict[str, Target]:
        targets = [*(joiner.target for joiner in list(self._joiners)), *list(self.tracker.targets.values())]
        return {target.result.id: target for target in sorted(targets, key=lambda target: int(target.result.id))}

    def _clear(self) -> None:
        self._replacements += 1
        for joiner in list(self._joiners):
            self._adopt(joiner)
        self.tracker.clear()

    def _adopt(self, joiner: _Joiner) -> None:
        self.tracker.targets[joiner.target.result.id] = joiner.target
        self._joiners.remove(joiner)
        with self._changed:
            joiner.pin.close()

    def _call(self, function: Callable[[], T]) -> T:
        """Run on the tracking thread, between two frames."""
        future: Future[T] = Future()
        with self._changed:
            if not self._running:
                raise InputError("the tracker is not active")
            self._calls.append((function, future))
            self._changed.notify()
        return future.result()

    def _collect(self) -> None:
        for pair in self.pairer.take(time.monotonic()):
            self._history.append(pair)
            self.counts["dropped"] += self._pending is not None
            self._pending = pair

    def _wait(self) -> bool:
        with self._changed:
            while True:
                self._collect()
                if self._pending or self._calls or self._joiners or not self._running:
                    return self._running or bool(self._calls)
                due = self.pairer.next_due()
                self._changed.wait(None if due is None else due - time.monotonic())

    def _run(self) -> None:
        while self._wait():
            while self._calls:
                function, future = self._calls.popleft()
                try:
                    future.set_result(function())
                except Exception as error:
                    future.set_exception(error)
            started = time.monotonic()
            try:
                self._cycle()
            except RagtrackError as error:
                self.counts["failed" if isinstance(error, InferenceError) else "bad"] += 1
                self._on_error("tracker", str(error))
            except Exception as error:  # The robot is better served by the next frame than by a dead thread.
                logger.debug("tracking failed", exc_info=True)
                self.counts["failed"] += 1
                self._on_error("tracker", repr(error))
            if self._targets():
                self._cycle_seconds += 0.3 * (time.monotonic() - started - self._cycle_seconds)

    def _cycle(self) -> None:
        for joiner in list(self._joiners):
            self._catch_up(joiner)
        with self._changed:
            pair, self._pending = self._pending, None
        if pair is None:
            return
        rgb, thermal = decode_pair(pair, self._bad_image)
        if rgb is None and thermal is None:
            return
        started = time.monotonic()
        self.tracker.update_all(rgb, thermal, pair.time)
        assert self.tracker.frame is not None
        self.counts["processed"] += 1
        status = self.tracker.rig.status
        self._on_update(Update(pair, self.tracker.frame, self.results(), status, time.monotonic() - started))

    def _catch_up(self, joiner: _Joiner) -> None:
        with self._changed:
            pair = self._history.following(joiner.time, _CATCH_UP_SPEED * self._cycle_seconds)
        if pair is None:
            self._adopt(joiner)
            return
        joiner.time = pair.time
        self.tracker.advance([(joiner.target, joiner.rig.frame(*decode_pair(pair, self._on_error), pair.time))])

    def _bad_image(self, camera: str, cause: str) -> None:
        self.counts["bad"] += 1
        self._on_error(camera, cause)
