"""The slow work behind requests, on a thread of its own. Everything else here belongs to the session's thread."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from ragtrack_core.errors import AmbiguousTarget, InputError
from ragtrack_core.live import threads
from ragtrack_core.live.findings import Findings
from ragtrack_core.live.history import History
from ragtrack_core.live.requests import Request, Requests
from ragtrack_core.live.watch import Watch
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.tracker import Tracker
from ragtrack_core.tracking.wish import Start, Wish

_LEAST_PERIOD = 0.5
"""Between the frames of one watch. Closer ones would not confirm each other, and each with candidates is held."""


class Searches:
    """`post` has the session's thread call a function, and `begin` starts a request's target."""

    def __init__(
        self,
        tracker: Tracker,
        requests: Requests,
        history: History,
        post: Callable[[Callable[[], None]], None],
        begin: Callable[[Request, Start], None],
    ) -> None:
        self._tracker, self._requests, self._history, self._post, self._begin = tracker, requests, history, post, begin
        self._worker = threads.worker("search", threads.SEARCH_NICENESS)
        self._watches: dict[Watch, Request] = {}
        self._under_way: set[Request] = set()

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    def resolve(self, request: Request, wish: Wish) -> None:
        def resolved(outcome: Future[Start]) -> None:
            self._requests.end_search(request)
            self._begin(request, outcome.result())

        self._submit(request, partial(self._tracker.resolve, request.frame, wish), resolved)

    def watch(self, watch: Watch) -> None:
        self._watches[watch] = self._requests.new(
            Frame({}, (0, 0), math.inf, changed_at=-1), watch.add, watch.reply, searches=True
        )

    def cancel(self, watch: Watch) -> None:
        if watch in self._watches:
            self._fail(self._watches[watch], InputError("the search was cancelled"))

    def next_due(self) -> float:
        return min((watch.deadline for watch in self._watches), default=math.inf)

    def proceed(self, has_frames: bool) -> None:
        """Give each idle watch the newest frame, if it has not had it."""
        for watch, request in list(self._watches.items()):
            if time.monotonic() >= watch.deadline:
                self._fail(request, watch.timed_out())
            if request.reply.done():
                del self._watches[watch]
            elif has_frames and request not in self._under_way:
                (frame, *_), stamp = self._history.at(0)
                if frame.views and frame.changed_at != request.frame.changed_at and frame.time >= watch.due:
                    request.frame, watch.due = frame, frame.time + _LEAST_PERIOD
                    self._submit(request, partial(self._look, watch.text, frame, stamp), partial(self._looked, watch))

    def _look(self, text: str, frame: Frame, stamp: int) -> Findings:
        return Findings.of(frame, stamp, self._tracker.candidates(frame, text))

    def _looked(self, watch: Watch, outcome: Future[Findings]) -> None:
        request, watch.findings = self._watches[watch], outcome.result()
        if watch.findings.candidates:
            self._history.hold(request.frame.time)
        watch.on_findings(watch.findings)
        try:
            found = watch.vigil.see(watch.findings.candidates, request.frame.size)
        except AmbiguousTarget:
            if watch.start:
                raise
            found = watch.findings.candidates[0]
        if found:
            self._requests.end_search(request)
            if watch.start:
                self._begin(request, Start(found.box, watch.text, found.confidence))
            else:
                request.reply.set_result(None)

    def _submit(self, request: Request, work: Callable[[], Any], then: Callable[[Future[Any]], None]) -> None:
        def finish(outcome: Future[Any]) -> None:
            self._under_way.discard(request)
            try:
                if not request.reply.done():
                    then(outcome)
            except Exception as error:  # The caller is owed an answer.
                self._fail(request, error)

        self._under_way.add(request)
        working = self._worker.submit(lambda: None if request.reply.done() else work())
        working.add_done_callback(lambda outcome: self._post(partial(finish, outcome)))

    def _fail(self, request: Request, error: Exception) -> None:
        self._requests.end_search(request)
        if not request.reply.done():
            request.reply.set_exception(error)
