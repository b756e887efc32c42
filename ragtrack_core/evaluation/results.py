"""Result folders: ours, which the benchmarks' toolkits also read, and other trackers'."""

from collections import Counter
from collections.abc import Sequence as List
from pathlib import Path

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.run import Run
from ragtrack_core.io.datasets import Sequence, presence
from ragtrack_core.io.footage import natural_order
from ragtrack_core.io.labels.boxes import read_boxes
from ragtrack_core.io.labels.tracks import Length

MULTI_START_INTERVAL = 50


def starts(truths: np.ndarray, multi_start: bool) -> list[int]:
    """The first frame with a target; for multi-start, every 50th that has one and leaves 50 frames."""
    present = presence(truths)
    regular = range(0, len(present) - MULTI_START_INTERVAL + 1, MULTI_START_INTERVAL) if multi_start else ()
    return [frame for frame in regular if present[frame]] or [int(present.argmax())]


def sequence_starts(sequence: Sequence, multi_start: bool) -> list[int]:
    cameras = len(sequence.footage.cameras) if sequence.footage else len(sequence.truth_files)
    return starts(sequence.truths, multi_start and cameras == 2)


def run_path(folder: Path, sequence: str, start: int) -> Path:
    return folder / "runs" / sequence / f"{start}.json"


def _prefix(folder: Path, names: set[str]) -> str:
    """What the files have before the sequence's name, such as `APFNet_`."""
    stems = [path.stem for path in folder.glob("[!.]*.txt")]
    cuts = ((stem[:i], stem[i:]) for stem in stems for i in range(len(stem)) if i == 0 or stem[i - 1] in "_-")
    ranked = Counter(prefix for prefix, rest in cuts if rest in names).most_common(2)
    if len(ranked) == 2 and ranked[0][1] == ranked[1][1] == len(names):
        raise InputError(f"{folder} holds two trackers' results, with prefixes {ranked[0][0]!r} and {ranked[1][0]!r}")
    return ranked[0][0] if ranked else ""


def load_runs(folder: Path, sequences: List[Sequence]) -> list[Run]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of results")
    prefix = _prefix(folder, {sequence.name for sequence in sequences})
    runs, missing = [], []
    for sequence in sequences:
        plain = folder / f"{prefix}{sequence.name}.txt"
        ours = sorted(run_path(folder, sequence.name, 0).parent.glob("[0-9]*.json"), key=natural_order)
        found = [run for run in map(Run.load, ours) if run.is_finished]
        if found and [run.start for run in found] != sequence_starts(
            sequence, found[0].settings.get("multi_start", False)
        ):
            missing.append(f"{sequence.name} (some of its starts)")
        elif found:
            runs += found
        elif plain.is_file():
            runs.append(Run(sequence.name, boxes=read_boxes(plain, Length(sequence.truths.shape[1]))))
        else:
            missing.append(sequence.name)
    if missing:
        raise InputError(f"{folder} lacks {len(missing)} of {len(sequences)} results: {', '.join(missing[:10])}")
    return runs
