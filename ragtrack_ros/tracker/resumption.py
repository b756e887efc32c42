"""Keeping the targets in a folder, from which a respawned tracker takes them up again."""

from pathlib import Path
from threading import Lock
from typing import Any

from ragtrack_core.errors import InputError
from ragtrack_core.io.footage import natural_order
from ragtrack_core.live.session import Session
from ragtrack_core.result import Result
from ragtrack_core.tracking.saved import SavedTarget

SAVE_SECONDS = 3.0
_PATTERN = "resume-*.target"


class Resumption:
    def __init__(self, folder: Path, session: Session) -> None:
        self._folder, self._session = folder, session
        self._written: dict[str, tuple[float, str]] = {}
        self._changing = Lock()
        self._wanted: set[str] = set()

    def restore(self, log: Any) -> None:
        for path in sorted(self._folder.glob(_PATTERN), key=natural_order):
            try:
                result = self._session.resume(SavedTarget.load(path), keep_id=True).result()
            except InputError as error:
                log.warning(f"cannot resume a target: {error}")
            else:
                self._written[result.id] = 0.0, ""
                log.info(f"resumed target {result.id}, and searching for it")

    def keep_only(self, results: list[Result]) -> None:
        """At once, so that no crash can bring back a target that was cleared."""
        with self._changing:
            self._wanted = {result.id for result in results}
            for id in self._written.keys() - self._wanted:
                del self._written[id]
                self._path(id).unlink(missing_ok=True)

    def save(self) -> None:
        """Those that have changed. This is slow, and belongs on a thread of its own."""
        for saved in self._session.all_saved().result():
            if self._written.get(saved.id) != (state := (saved.album[-1].frame.time, saved.text)):
                self._folder.mkdir(parents=True, exist_ok=True)
                (pending := self._folder / ".pending").write_bytes(saved.as_bytes())
                with self._changing:
                    if saved.id in self._wanted:
                        self._written[saved.id] = state
                        pending.replace(self._path(saved.id))
                    else:
                        pending.unlink()

    def _path(self, id: str) -> Path:
        return self._folder / _PATTERN.replace("*", id)
