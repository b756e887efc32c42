"""A tracker over a dataset: sharded, and resumable after a kill."""

import zlib
from collections.abc import Callable
from collections.abc import Sequence as List
from typing import Any

from tqdm import tqdm

from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.replay import Job, Play
from ragtrack_core.evaluation.result_folder import ResultFolder
from ragtrack_core.evaluation.results import run_path, sequence_starts
from ragtrack_core.files import fingerprint
from ragtrack_core.io.datasets import Sequence
from ragtrack_core.io.footage import Footage
from ragtrack_core.language.request import MAX_TEXT_LENGTH
from ragtrack_core.result import Box


def source_of(sequence: Sequence) -> dict[str, Any]:
    """What tells this sequence from another of its name."""
    if sequence.footage is None:
        raise InputError(f"{sequence.folder} has ground truth but no images")
    if (frames := len(sequence.footage)) < sequence.truths.shape[1]:
        raise InputError(f"{sequence.name}: {frames} frames for {sequence.truths.shape[1]} boxes")
    (start,) = sequence_starts(sequence, multi_start=False)
    return {
        "input": fingerprint(sequence.footage.files, portable=True),
        "first_box": [start, *sequence.truths[0, start].tolist()],
    }


def _job(sequence: Sequence, start: int, text_missing: float, camera: str | None) -> Job:
    assert sequence.footage is not None
    # By name, so that every shard and every run drops the same texts.
    withheld = zlib.crc32(sequence.name.encode()) / 2**32 < text_missing
    text = "" if withheld else sequence.description(start)[:MAX_TEXT_LENGTH]
    box = Box(*sequence.truths[0, start].tolist())
    footage = sequence.footage
    if camera and len(footage.cameras) == 2:
        footage = Footage(footage.rgb, None) if camera == "rgb" else Footage(None, footage.thermal)
    return Job(sequence.name, footage, [(box, text)], start, sequence.label)


def run_benchmark(
    player: Callable[[], Play],
    folder: ResultFolder,
    sequences: List[Sequence],
    protocol: dict[str, Any],
    shard: tuple[int, int] = (1, 1),
) -> bool:
    """Run this shard's unfinished part. Returns whether all shards' results are now in the folder."""
    everything = {(s.name, start): s for s in sequences for start in sequence_starts(s, protocol["multi_start"])}
    waiting = [key for key in list(everything)[shard[0] - 1 :: shard[1]] if not folder.finished(*key)]
    jobs = [_job(everything[key], key[1], protocol["text_missing"], protocol["camera"]) for key in waiting]
    frames = sum(everything[key].truths.shape[1] - key[1] for key in waiting)
    with folder.keeping(jobs), tqdm(desc=folder.tracker, total=frames, unit="frame", disable=not waiting) as bar:
        for (run,) in player()(jobs, bar.update) if jobs else ():
            sequence = everything[run.sequence, run.start]
            truths = sequence.truths
            if run.start + len(run.boxes) < truths.shape[1]:
                raise InputError(f"{run.sequence}: {run.start + len(run.boxes)} frames for {truths.shape[1]} boxes")
            folder.save(run, toolkit_files=run.start == sequence_starts(sequence, protocol["multi_start"])[0])
    return all(run_path(folder.path, *key).is_file() for key in everything)
