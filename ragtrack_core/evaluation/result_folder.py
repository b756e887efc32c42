"""One tracker's folder of results. It holds runs of one dataset with one set of settings, and can be resumed."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.replay import Job
from ragtrack_core.evaluation.report import REPORTS
from ragtrack_core.evaluation.results import run_path
from ragtrack_core.evaluation.run import Run
from ragtrack_core.files import check_outputs, write_text
from ragtrack_core.interrupts import uninterrupted
from ragtrack_core.io.labels.boxes import format_boxes

_UNFINISHED = "unfinished.json"


class ResultFolder:
    def __init__(self, path: Path, tracker: str, settings: dict[str, Any]) -> None:
        self.path, self.tracker, self._settings = path, tracker, settings | {"name": tracker}
        self._sources: dict[str, dict[str, Any]] = {}
        self._outdated: list[Path] = []

    def claim(
        self, sources: dict[str, dict[str, Any]], others: Collection[str], inputs: list[Path], force: bool
    ) -> None:
        """Refuse to mix or replace results. With `force`, earlier ones go once there is a new one to save.

        `sources` tells each sequence that is to be run from any other of its name. The dataset also has `others`.
        """
        self._sources, earlier, outdated = sources, self._earlier(), []
        for path, run in earlier.items():
            name, tracker = path.parent.name, Path(str(run.settings.get("name", self.tracker))).name
            changed = run.differences(self._settings_of(name)) if name in sources or name in others else ["input"]
            if changed and not force:
                advice = "choose another --output folder, or pass --force to replace its results"
                raise InputError(f"{path} was made with another {' and '.join(changed)}; {advice}")
            outdated += [path, *self._toolkit_files(name, tracker)] if changed or name in sources else []
        fresh = sources.keys() - {path.parent.name for path in earlier}
        new = [file for name in fresh for file in self._toolkit_files(name, self.tracker)]
        (outdated if earlier else new).extend(self.path / name for name in REPORTS)
        check_outputs(outdated, inputs, replace=True)
        check_outputs(new, inputs, force)
        self._outdated = outdated + new if force else []
        if force and (self.path / "csrt" / "runs").is_dir():
            (baseline := ResultFolder(self.path / "csrt", "csrt", {})).claim(sources, others, inputs, force)
            self._outdated += baseline._outdated

    def finished(self, sequence: str, start: int) -> Run | None:
        path = run_path(self.path, sequence, start)
        return Run.load(path) if path.is_file() and not self._outdated else None

    def save(self, run: Run, toolkit_files: bool) -> None:
        """The run's own file is the first, so that it vouches for the others, and finished only after them."""
        path = run_path(self.path, run.sequence, run.start)
        with uninterrupted():
            unfinished = self._save_unfinished(run)
            if toolkit_files:
                boxes = np.vstack([np.zeros((run.start, 4)), run.boxes])
                x, y, w, h = boxes.T
                corners = np.column_stack([x, y, x + w, y, x + w, y + h, x, y + h])
                for file, rows in zip(self._toolkit_files(run.sequence, self.tracker), (boxes, corners), strict=True):
                    write_text(file, format_boxes(rows, " "))
            run.settings = self._settings_of(run.sequence)
            run.save(path)
            unfinished.unlink()

    @contextmanager
    def keeping(self, jobs: Iterable[Job]) -> Iterator[None]:
        """If the block fails, what these jobs had done is stored as unfinished."""
        try:
            yield
        except BaseException:
            with uninterrupted(), suppress(OSError):
                for run in (run for job in jobs for run in job.runs if run.boxes):
                    if not self.finished(run.sequence, run.start):
                        self._save_unfinished(run)
            raise

    def _save_unfinished(self, run: Run) -> Path:
        while self._outdated:
            self._outdated.pop().unlink(missing_ok=True)
        run.settings = self._settings_of(run.sequence) | {"unfinished": True}
        run.save(path := run_path(self.path, run.sequence, run.start).with_suffix(f".{_UNFINISHED}"))
        return path

    def _settings_of(self, sequence: str) -> dict[str, Any]:
        return self._settings | self._sources.get(sequence, {})

    def _earlier(self) -> dict[Path, Run]:
        return {path: Run.load(path) for path in sorted(self.path.glob("runs/*/[0-9]*.json"))}

    def _toolkit_files(self, sequence: str, tracker: str) -> list[Path]:
        return [self.path / f"{sequence}.txt", self.path / "corners" / f"{tracker}_{sequence}.txt"]
