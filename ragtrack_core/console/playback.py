"""A recording played in a loop, at its own pace, to a tracker in this process."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from ragtrack_core.errors import InputError
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.io.bag_writer import header
from ragtrack_core.io.footage import Footage
from ragtrack_core.live import threads
from ragtrack_core.live.findings import Findings
from ragtrack_core.live.preview import Pace, Preview
from ragtrack_core.live.session import Session
from ragtrack_core.live.updates import Update
from ragtrack_core.live.watch import Watch
from ragtrack_core.result import Result
from ragtrack_core.tracking.tracker import Tracker

_FAULT_SECONDS = 5.0
_LONGEST_PAUSE = 1.0


class Playback:
    """The console's link, and the session's listener."""

    def __init__(self, tracker: Tracker) -> None:
        self._chores, self._pace = threads.Chores(), Pace()
        self._on_preview: Callable[[Preview], object] | None = None
        self._fault = "", 0.0
        self._session = session = Session(tracker, self, self._chores, offset=0.0)
        self.set_target, self.hold, self.remove, self.clear = (
            session.set_target,
            session.hold,
            session.remove,
            session.clear,
        )

    def play(self, footage: Footage | BagFootage, until: Callable[[], bool] = bool) -> None:
        stamp, due, period = time.time_ns(), time.monotonic(), 1 / footage.rate
        while not until():
            last = None
            for sample in footage.samples():
                gap, last = period if last is None else min(max(sample.time - last, 1e-3), _LONGEST_PAUSE), sample.time
                stamp, due = stamp + round(gap * 1e9), max(due + gap, time.monotonic())
                time.sleep(max(0, due - time.monotonic()))
                for camera in ("thermal", "rgb"):
                    if view := getattr(sample, camera):
                        image = SimpleNamespace(header=header(stamp, sample.frame_id), view=lambda view=view: view)
                        self._session.add_image(camera, image)
                if until():
                    return
            if last is None:
                raise InputError("the recording has no frames")
            self._lose_targets()

    def _lose_targets(self) -> None:
        """Where the recording starts over, whatever stands in a target's last place is not the target."""
        for saved in self._session.all_saved().result():
            with suppress(InputError):  # The operator has just removed it.
                self._session.remove(saved.id).result()
                self._session.resume(saved, keep_id=True).result()

    def close(self) -> None:
        self._session.close()
        self._chores.close()

    def show_to(self, on_preview: Callable[[Preview], object] | None) -> None:
        self._on_preview = on_preview

    def problems(self) -> list[str]:
        text, at = self._fault
        return [text] * (bool(text) and time.monotonic() - at < _FAULT_SECONDS)

    def find(self, text: str, on_findings: Callable[[Findings], object]) -> tuple[Future[Any], Callable[[], object]]:
        watch = Watch(text, start=False, on_findings=on_findings)
        return self._session.watch(watch), lambda: self._session.cancel(watch)

    def on_frame(self, update: Update) -> None:
        if self._on_preview and self._pace.is_due():
            self._chores.unless_busy(self._show, update)

    def on_silence(self, results: list[Result]) -> None:
        """The page sees for itself that pictures have stopped."""

    on_change = on_silence

    def on_fault(self, source: str, cause: str) -> None:
        self._fault = f"{source}: {cause}", time.monotonic()

    def _show(self, update: Update) -> None:
        if on_preview := self._on_preview:
            on_preview(Preview.of(update))
