"""The loop on live cameras. One thread owns it and answers every frame; the network and searches run beside it."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Any, Protocol, TypeVar

from ragtrack_core.allocator import reuse_freed_memory
from ragtrack_core.errors import InputError, RagtrackError
from ragtrack_core.live import threads
from ragtrack_core.live.catch_up import CatchUp
from ragtrack_core.live.history import KEPT_SECONDS, History, Kept
from ragtrack_core.live.requests import Request, Requests
from ragtrack_core.live.searches import Searches
from ragtrack_core.live.updates import Update, in_silence
from ragtrack_core.live.watch import Watch
from ragtrack_core.result import Result, State
from ragtrack_core.sensors.pairing import Pair, Pairer
from ragtrack_core.sensors.rig import Rig
from ragtrack_core.sensors.slow_work import Runner
from ragtrack_core.tracking.loop import Loop
from ragtrack_core.tracking.policy import Look, Verdict
from ragtrack_core.tracking.saved import SavedTarget
from ragtrack_core.tracking.target import BLIND_SECONDS, Target
from ragtrack_core.tracking.tracker import Tracker
from ragtrack_core.tracking.wish import Start, Wish

logger = logging.getLogger(__name__)
T = TypeVar("T")
_LONGEST_LAG = 0.25
"""A frame that has waited for longer gives way to a newer one."""
_SEARCH_SHARE = 0.3
"""A lost target's claim on the network beside a followed one's."""


class Listener(Protocol):
    """Called on the session's thread, so that each must return at once."""

    def on_frame(self, update: Update) -> None: ...

    def on_silence(self, results: list[Result]) -> None:
        """About twice a second while no frames come."""

    def on_change(self, results: list[Result]) -> None:
        """A request has changed the targets or their texts."""

    def on_fault(self, source: str, cause: str) -> None:
        """The source is `rgb`, `thermal` or `tracker`."""


class Session:
    """`tracker` supplies the network, the policy and the grounder. `chores` runs slow checks of the cameras elsewhere.

    Requests may come from any thread.
    """

    def __init__(self, tracker: Tracker, listener: Listener, chores: Runner, **pairing: Any) -> None:
        self.tracker, self._listener = tracker, listener
        self._lane = threads.worker("network", threads.NETWORK_NICENESS)
        self.pairer = Pairer(**pairing, run=chores)
        self.rig = Rig(tracker.rig.registration, tracker.rig.screened, chores, awaits_rgb=True)
        self.counts: Counter[str] = Counter()
        """Images from each camera; frames `processed`, `dropped`, `bad` and `failed`; and the network's `answers`."""
        self.results: list[Result] = []
        self._loop, self._history = Loop(), History()
        self._requests = Requests(self._loop)
        self._catching_up: dict[str, CatchUp] = {}
        self._pairs: list[Pair] = []
        self._arrived_at, self._silence_due = math.inf, time.monotonic() + BLIND_SECONDS
        self._network_is_busy, self._running = False, True
        self._events: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._searches = Searches(tracker, self._requests, self._history, self._events.put, self._start)
        self._closing = Lock()
        self._thread = Thread(target=self._run, name="frames", daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._closing:
            self._events.put(partial(self._requests.clear, cause="the tracker was deactivated"))
            self._running = False
            self._events.put(lambda: None)
        self._thread.join()
        self._lane.shutdown()
        self._searches.close()
        self._history.clear()  # A session is a reference cycle, which may wait long for the collector.
        reuse_freed_memory()

    def add_image(self, camera: str, message: Any) -> None:
        self._events.put(partial(self._receive, camera, message, time.monotonic()))

    def set_target(self, wish: Wish, stamp: int = 0, add: bool = False) -> Future[Result]:
        """Start a target on the frame with this stamp. Tracking goes on while a text or a point is looked into."""
        reply: Future[Result] = Future()
        return self._request(partial(self._set_target, wish, stamp, add, reply), reply)

    def watch(self, watch: Watch) -> Future[Result | None]:
        """Search new frames until the target appears."""
        return self._request(partial(self._searches.watch, watch), watch.reply)

    def cancel(self, watch: Watch) -> Future[None]:
        return self._request(partial(self._searches.cancel, watch))

    def hold(self, stamp: int) -> Future[None]:
        """Keep this frame, so that a target can start on it up to 15 s from now."""
        return self._request(lambda: self._history.hold(self._history.at(stamp).time), changes=False)

    def saved(self, id: str | None) -> Future[SavedTarget]:
        return self._request(lambda: self._loop.target(id).saved(), changes=False)

    def all_saved(self) -> Future[list[SavedTarget]]:
        return self._request(lambda: [target.saved() for target in self._loop.targets.values()], changes=False)

    def resume(self, saved: SavedTarget, add: bool = True, keep_id: bool = False) -> Future[Result]:
        def resume() -> Result:
            target = self.tracker.resumed(saved, self._loop.frame, keep_id)
            self._requests.admit(self._requests.new(target.frame, add, Future(), searches=False), target)
            return target.result

        return self._request(resume)

    def clear(self) -> Future[None]:
        return self._request(self._requests.clear)

    def remove(self, id: str) -> Future[None]:
        return self._request(partial(self._loop.remove, id))

    def describe(self, id: str, description: str) -> Future[bool]:
        """False for a target that is gone."""
        return self._request(partial(self._loop.describe, id, description))

    def _request(self, action: Callable[[], Any], reply: Future[T] | None = None, changes: bool = True) -> Future[T]:
        """An action that is given its own `reply` answers it itself, unless it fails."""
        future: Future[T] = reply or Future()

        def carry_out() -> None:
            try:
                value = action()
            except Exception as error:  # The caller is owed an answer, and the present targets must go on.
                future.set_exception(error)
                return
            if reply is None:
                if changes:
                    self._announce_change()
                future.set_result(value)

        with self._closing:
            if self._running:
                self._events.put(carry_out)
            else:
                future.set_exception(InputError("the tracker is not active"))
        return future

    def _set_target(self, wish: Wish, stamp: int, add: bool, reply: Future[Result]) -> None:
        frame, wish = self._history.at(stamp).moment.frame, wish.checked()
        if (age := self._newest_age()) > KEPT_SECONDS and frame.views:
            raise InputError(f"the newest image is {age:.1f} s old: the cameras are silent or frozen")
        request = self._requests.new(frame, add, reply, searches=wish.box is None)
        if wish.box is None:
            self._searches.resolve(request, wish)
        else:
            self._start(request, self.tracker.resolve(frame, wish))

    def _newest_age(self) -> float:
        newest = self._loop.frame
        return time.monotonic() - self._arrived_at + newest.time - newest.changed_at if newest else math.inf

    def _start(self, request: Request, start: Start) -> None:
        target = self.tracker.create(request.frame, start)
        self._requests.admit(request, target)
        started = target.result
        self._catching_up[target.id] = CatchUp(target, self._history.at(0).time)
        self._announce_change()
        request.reply.set_result(started)

    def _announce_change(self) -> None:
        self._refresh_results()
        self._listener.on_change(self.results)

    def _run(self) -> None:
        while self._running or not self._events.empty():
            try:
                with suppress(Empty):
                    self._events.get(timeout=self._idle_seconds())()
                    for _ in range(self._events.qsize()):
                        self._events.get_nowait()()
                if self._running:
                    self._work()
            except Exception as error:  # The robot is better served by the next frame than by a dead thread.
                self._fail(error)

    def _idle_seconds(self) -> float:
        if self._pairs or self._loop.unaligned or any(not one.at_stop for one in self._catching_up.values()):
            return 0
        due = self.pairer.next_due()
        due = min(self._silence_due, self._searches.next_due(), math.inf if due is None else due)
        return min(max(0, due - time.monotonic()), 1)

    def _receive(self, camera: str, message: Any, arrival: float) -> None:
        self.counts[camera] += 1
        self._pairs += self.pairer.take(arrival - _LONGEST_LAG)
        self.pairer.add(camera, message, arrival)

    def _work(self) -> None:
        self._pairs += self.pairer.take(now := time.monotonic())
        while len(self._pairs) > 1 and now - self._pairs[0].arrival > _LONGEST_LAG:
            self.counts["dropped"] += 1
            del self._pairs[0]
        if self._pairs:
            self._track(self._pairs.pop(0))
        if time.monotonic() >= self._silence_due:
            self._silence_due = time.monotonic() + BLIND_SECONDS
            self._refresh_results()
            self._listener.on_silence(self.results)
        self._searches.proceed(has_frames=self._newest_age() < KEPT_SECONDS)
        self._catch_up()
        if not (self._network_is_busy or self._pairs):
            self._ask_network()
        # One at a time, so that a frame which arrives meanwhile hardly waits.
        if not self._pairs and (unaligned := self._loop.unaligned):
            unaligned[0].motion.align()

    def _track(self, pair: Pair) -> None:
        rgb, thermal = pair.decode(self._bad_image)
        if rgb is None and thermal is None:
            return
        started = time.monotonic()
        moment = self._loop.advance(self.rig.frame(rgb, thermal, pair.time))
        self._arrived_at, self._silence_due = pair.arrival, started + BLIND_SECONDS
        self.results = self._loop.results
        self.counts["processed"] += 1
        words = {id: target.words for id, target in self._loop.targets.items()}
        seconds = time.monotonic() - started
        try:
            self._listener.on_frame(Update(pair, moment.frame, self.results, self.rig.status, seconds, words))
        finally:  # Afterwards, since packing an old frame would delay this one's box.
            self._remember(Kept(moment, pair.stamp))

    def _remember(self, newest: Kept) -> None:
        waiting: list[Request | Target] = [
            *self._requests.searching,
            *(one.target for one in self._catching_up.values()),
        ]
        self._history.append(newest, min((one.frame.time for one in waiting), default=math.inf))

    def _refresh_results(self) -> None:
        silence, results = time.monotonic() - self._arrived_at, self._loop.results
        self.results = [in_silence(result, silence) for result in results] if silence >= BLIND_SECONDS else results

    def _catch_up(self) -> None:
        self._catching_up = {
            id: one for id, one in self._catching_up.items() if id in self._loop.targets and one.target.behind
        }
        if moving := next((one for one in self._catching_up.values() if not one.at_stop), None):
            moving.proceed(self._history)

    def _ask_network(self) -> None:
        """A GPU takes every target at once, and a CPU the one that has waited longest."""
        stopped = [one.target for one in self._catching_up.values() if one.at_stop]
        targets = [one for one in self._loop.targets.values() if not one.behind and one.has_news()] + stopped
        if not targets:
            return
        if not self.tracker.engine.batches:
            newest = self._history.at(0).time
            targets = [max(targets, key=lambda target: _claim(target, newest))]
        looks = [target.look(partial(self._events.put, target.doubt)) for target in targets]
        self._network_is_busy = True

        def deliver(verdicts: list[Verdict]) -> None:
            self._events.put(partial(self._accept, targets, looks, verdicts))

        answering = self._lane.submit(self.tracker.answerer.answer, looks, deliver)
        answering.add_done_callback(lambda done: self._events.put(partial(self._end_looks, targets, looks, done)))

    def _accept(self, targets: list[Target], looks: list[Look], verdicts: list[Verdict]) -> None:
        for target, look, verdict in zip(targets, looks, verdicts, strict=True):
            target.accept(look, verdict, late=True)
            self.counts["answers"] += 1

    def _end_looks(self, targets: list[Target], looks: list[Look], outcome: Future[None]) -> None:
        self._network_is_busy = False
        for target, look in zip(targets, looks, strict=True):
            if (catching_up := self._catching_up.get(target.id)) and target.frame is look.prediction.frame:
                catching_up.answered(self._history.at(0).time)
        outcome.result()

    def _bad_image(self, camera: str, cause: str) -> None:
        self.counts["bad"] += 1
        self._listener.on_fault(camera, cause)

    def _fail(self, error: Exception) -> None:
        logger.debug("tracking failed", exc_info=True)
        self.counts["bad" if isinstance(error, InputError) else "failed"] += 1
        self._listener.on_fault("tracker", str(error) if isinstance(error, RagtrackError) else repr(error))


def _claim(target: Target, newest: float) -> float:
    waited = target.waited + newest - target.frame.time
    return waited * (_SEARCH_SHARE if target.result.state is State.LOST else 1)
