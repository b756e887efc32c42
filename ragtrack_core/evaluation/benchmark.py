"""A tracker over a dataset: sharded, and resumable after a kill."""

import json
import zlib
from collections.abc import Sequence as List
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.replay import Job, Play
from ragtrack_core.evaluation.results import run_path, save_run, sequence_starts
from ragtrack_core.evaluation.run import Run
from ragtrack_core.io.datasets import Sequence
from ragtrack_core.io.footage import Footage
from ragtrack_core.language.request import MAX_TEXT_LENGTH
from ragtrack_core.result import Box


def _is_done(path: Path, settings: dict[str, Any]) -> bool:
    if not path.is_file():
        return False
    earlier = Run.load(path).settings
    if changed := [key for key, value in json.loads(json.dumps(settings)).items() if earlier.get(key) != value]:
        raise InputError(f"{path} was made with another {' and '.join(changed)}; choose another --output folder")
    return True


def _job(sequence: Sequence, start: int, text_missing: float, camera: str | None) -> Job:
    if sequence.footage is None:
        raise InputError(f"{sequence.folder} has ground truth but no images")
    # By name, so that every shard and every run drops the same texts.
    withheld = zlib.crc32(sequence.name.encode()) / 2**32 < text_missing
    text = "" if withheld else sequence.description(start)[:MAX_TEXT_LENGTH]
    box = Box(*sequence.truths[0, start].tolist())
    footage = sequence.footage
    if camera and len(footage.cameras) == 2:
        footage = Footage(footage.rgb, None) if camera == "rgb" else Footage(None, footage.thermal)
    return Job(sequence.name, footage, [(box, text)], start, sequence.label)


def run_benchmark(
    play: Play,
    name: str,
    sequences: List[Sequence],
    output: Path,
    settings: dict[str, Any],
    shard: tuple[int, int] = (1, 1),
) -> bool:
    """Run this shard's unfinished part. Returns whether all shards' results are now in `output`."""
    everything = {(s.name, start): s for s in sequences for start in sequence_starts(s, settings["multi_start"])}
    mine = list(everything)[shard[0] - 1 :: shard[1]]
    waiting = [key for key in mine if not _is_done(run_path(output, *key), settings)]
    jobs = (_job(everything[key], key[1], settings["text_missing"], settings["camera"]) for key in waiting)
    frames = sum(everything[key].truths.shape[1] - key[1] for key in waiting)
    with tqdm(desc=name, total=frames, unit="frame", disable=not waiting) as bar:
        for (run,) in play(jobs, bar.update):
            run.settings = settings
            sequence = everything[run.sequence, run.start]
            truths = sequence.truths
            if run.start + len(run.boxes) < truths.shape[1]:
                raise InputError(f"{run.sequence}: {run.start + len(run.boxes)} frames for {truths.shape[1]} boxes")
            save_run(
                output, run, name, toolkit_files=run.start == sequence_starts(sequence, settings["multi_start"])[0]
            )
    return all(run_path(output, *key).is_file() for key in everything)
