"""Finding sequences and their ground truth in folders as the benchmarks distribute them."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.io.footage import Footage
from ragtrack_core.io.labels.boxes import read_truth
from ragtrack_core.io.labels.tracks import Choice, Length
from ragtrack_core.io.tables import read_text

BENCHMARKS = ("lasher", "rgbt234", "rgbt210", "gtot", "vtuav")
DESCRIPTION_FILE = "visible_description.txt"
_CAMERAS = ("visible", "v", "rgb", "visible.mp4"), ("infrared", "i", "ir", "infrared.mp4")
_TRUTHS = ("groundTruth_v.txt", "groundTruth_i.txt"), ("visible.txt", "infrared.txt"), ("rgb.txt", "ir.txt")
_TEST_LISTS = ("lashertest.txt", "testingsetList.txt")
_VTUAV_LABEL_INTERVAL = 10


@dataclass(frozen=True)
class Sequence:
    name: str
    folder: Path
    truth_files: tuple[Path, ...]
    footage: Footage | None = None
    text: str = ""
    """Stands in for a description file."""
    choice: Choice = Choice()

    @cached_property
    def truths(self) -> np.ndarray:
        """Cameras x frames x 4, RGB's first. NaN is an unlabelled frame, and zeros an absent target."""
        known = self.footage or Length()
        tables = [read_truth(path, known, self.choice, corners=path.name in _TRUTHS[0]) for path in self.truth_files]
        frames = min(map(len, tables))
        if max(map(len, tables)) != frames:
            raise InputError(f"{self.name}: {' and '.join(map(str, self.truth_files))} differ in length")
        if self.truth_files[0].name not in _TRUTHS[2] or (self.footage and len(self.footage) == frames):
            return np.stack(tables)
        spread = np.full((len(tables), (frames - 1) * _VTUAV_LABEL_INTERVAL + 1, 4), np.nan)
        spread[:, ::_VTUAV_LABEL_INTERVAL] = tables
        return spread

    @cached_property
    def descriptions(self) -> list[str]:
        """One for the first frame, or one for every frame."""
        return self._lines(DESCRIPTION_FILE)

    @cached_property
    def label(self) -> str:
        return " ".join(self._lines("class.txt")).strip()

    def description(self, frame: int) -> str:
        return self.descriptions[frame if frame < len(self.descriptions) else 0] if self.descriptions else self.text

    def _lines(self, name: str) -> list[str]:
        path = self.folder / name
        lines = [line.strip() for line in read_text(path).splitlines()] if path.is_file() else []
        return lines if len(lines) >= self.truths.shape[1] else list(filter(None, lines))


def presence(truths: np.ndarray) -> np.ndarray:
    """For each frame, whether the first camera's ground truth has a target."""
    return truths[0, :, 2:].min(1) > 0


def guess_benchmark(root: Path) -> str | None:
    """By the name of the folder or of one of the two above it. A sequence's own name does not count."""
    parts = root.resolve().parts[-3 : -1 if root.is_dir() and read_sequence(root) else None]
    names = [part.lower().replace("-", "").replace("_", "") for part in reversed(parts)]
    return next((benchmark for name in names for benchmark in BENCHMARKS if name.startswith(benchmark)), None)


def benchmark_folder(root: Path, benchmark: str | None) -> Path:
    """The folder itself, or the one in it that is named after the benchmark."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    return next((child for child in root.iterdir() if child.name.lower() == benchmark and child.is_dir()), root)


def read_sequence(folder: Path, benchmark: str | None = None) -> Sequence | None:
    entries = set(os.listdir(folder))
    choices = [*_TRUTHS, ("init.txt",)]
    if benchmark in ("lasher", "rgbt210"):
        choices = [("init.txt",), ("visible.txt",)]
    files = next((found for names in choices if (found := tuple(folder / n for n in names if n in entries))), ())
    rgb, thermal = (next((folder / name for name in names if name in entries), None) for names in _CAMERAS)
    footage = Footage(rgb, thermal, in_step=True) if rgb or thermal else None
    return Sequence(folder.resolve().name, folder, files, footage) if files or footage else None


def find_sequences(root: Path, benchmark: str | None = None, split: str = "test") -> list[Sequence]:
    """Every sequence under the root. Where LasHeR's halves are both there, only those of `split`."""
    root = benchmark_folder(root, benchmark)
    sequences = []
    for folder, children, _ in os.walk(root, followlinks=True):
        children[:] = sorted(child for child in children if child[0] != "." and child != "__MACOSX")
        halves = {half: [child for child in children if child.lower().startswith(half)] for half in ("train", "test")}
        if sequence := read_sequence(Path(folder), benchmark):
            sequences.append(sequence)
            children.clear()
        elif all(halves.values()) and benchmark in ("lasher", "vtuav") and len(children) < 40:
            children[:] = halves[split]
    if not sequences:
        flat = next((folder for folder in (root / "lasher_gt", root / "annos") if folder.is_dir()), root)
        sequences = [Sequence(path.stem, flat, (path,)) for path in sorted(flat.glob("[!.]*.txt"))]
    if benchmark == "lasher":
        sequences = _listed(root, sequences, split)
    if not sequences:
        raise InputError(f"found no sequences under {root}")
    if unlabelled := [sequence.folder for sequence in sequences if not sequence.truth_files]:
        raise InputError(f"{unlabelled[0]} has images but no ground truth (init.txt or visible.txt)")
    if len({sequence.name for sequence in sequences}) < len(sequences):
        raise InputError(f"{root} holds several sequences of one name; name one dataset's folder")
    return sequences


def _listed(root: Path, sequences: list[Sequence], split: str) -> list[Sequence]:
    lists = [folder / name for folder in (root, root.resolve().parent) for name in _TEST_LISTS]
    if (path := next(filter(Path.is_file, lists), None)) is None or [s.folder for s in sequences if s.footage] == [
        root
    ]:
        return sequences
    names = set(read_text(path).split())
    if split == "test" and (missing := names - {sequence.name for sequence in sequences}):
        raise InputError(f"{path} lists {min(missing)}, which is not under {root} ({len(missing)} missing in all)")
    return [sequence for sequence in sequences if (sequence.name in names) == (split == "test")]
