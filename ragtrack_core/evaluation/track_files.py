"""The files of `ragtrack track`, which keep every finished frame however the run ends."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.run import Run
from ragtrack_core.files import check_outputs
from ragtrack_core.io.labels.boxes import format_boxes

VIDEO = "tracked.mp4"
_NAMES = re.compile(r"boxes(_\d+)?\.(txt|json)|tracked\.mp4|path\.(csv|geojson)")
_SPARE_BYTES_A_FRAME, _SPARE_FRAMES = 128, 256


class _TargetFiles:
    """The run's file is padded as the run grows, so that it still has room when the disk is full."""

    def __init__(self, path: Path, run: Run) -> None:
        self._run = run
        self._boxes, self._details = (path.with_suffix(end).open("wb", buffering=0) for end in (".txt", ".json"))
        self._details.write(run.as_json().encode())

    def add_frame(self) -> None:
        self._boxes.write(format_boxes(np.array(self._run.boxes[-1:])).encode())
        if len(self._run.boxes) % _SPARE_FRAMES == 1:
            self._details.write(b" " * _SPARE_BYTES_A_FRAME * _SPARE_FRAMES)

    def close(self) -> None:
        texts = self._run.as_json(), format_boxes(np.array(self._run.boxes))
        with self._details, self._boxes:
            for file, text in zip((self._details, self._boxes), texts, strict=True):
                file.seek(0)
                if file.write(text.encode()) < len(text):
                    raise OSError(f"no room for all of {file.name}")
                file.truncate()


class TrackFiles:
    def __init__(self, folder: Path, settings: dict[str, Any], inputs: list[Path], force: bool) -> None:
        self.folder, self._settings, self._inputs, self._force = folder, settings, inputs, force
        self._targets: list[_TargetFiles] = []
        self._runs: list[Run] = []
        self._check()

    def path(self, index: int) -> Path:
        return self.folder / ("boxes.txt" if index == 0 else f"boxes_{index + 1}.txt")

    def earlier_runs(self, count: int) -> list[Run]:
        """What the same command has left here."""
        try:
            runs = [Run.load(self.path(index).with_suffix(".json")) for index in range(count)]
        except (InputError, OSError):
            return []
        return [] if any(run.differences(self._settings) for run in runs) else runs

    def begin(self, runs: list[Run]) -> None:
        """Called with the first frame's results, so that a refused request leaves the folder as it was."""
        self._check()
        for path in self._present():
            path.unlink()
        self.folder.mkdir(parents=True, exist_ok=True)
        for index, run in enumerate(runs):
            run.settings = self._settings | {"unfinished": True}
            self._runs.append(run)
            self._targets.append(_TargetFiles(self.path(index), run))

    def add_frame(self) -> None:
        for target in self._targets:
            target.add_frame()

    def close(self, finished: bool) -> None:
        for run, target in zip(self._runs, self._targets, strict=False):
            run.settings = self._settings if finished else run.settings
            target.close()

    def _present(self) -> list[Path]:
        names = os.listdir(self.folder) if self.folder.is_dir() else []
        return [self.folder / name for name in sorted(names) if _NAMES.fullmatch(name)]

    def _check(self) -> None:
        check_outputs([self.path(0), *self._present()], self._inputs, self._force or bool(self.earlier_runs(1)))
