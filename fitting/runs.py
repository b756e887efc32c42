"""Running cases through the real loop on every core, and the figures that come of it."""

import multiprocessing
import os
import pickle
from collections import defaultdict
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
import torch
from delayed import DelayedTracker

from ragtrack_core import Tracker
from ragtrack_core.evaluation.metrics import FOUND_FROM, identity
from ragtrack_core.runtime.loading import load_engine
from ragtrack_core.tracking.robust import Robust

WRONG_FOR_GOOD = 2.0
"""After this many seconds on the wrong thing, memory is of that thing, and its sightings teach nothing."""


class Outcome(NamedTuple):
    kind: str
    name: str
    video: str
    frames: np.ndarray
    """For each scored frame: time, IoU, tracking, present, score, and the answer's age."""
    sightings: list
    """Each candidate's evidence, with its IoU and the probability that it got."""


class Recording(Robust):
    def __init__(self, *arguments, log, **options):
        super().__init__(*arguments, **options)
        self._log = log

    def _evidence(self, sighting, prediction):
        self._log.append((sighting, evidence := super()._evidence(sighting, prediction), prediction.frame.time))
        return evidence


@cache
def engine(model="small", precision="int8"):
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    return load_engine(model, "cpu", precision, threads=1)


def run(case, verifier=None, thresholds=None, policy="robust", give_up=False, text="", precision="int8"):
    """With `give_up`, a run ends once it has been on the wrong thing for good."""
    tracker = (DelayedTracker if case.slowness else Tracker)(engine(precision=precision), policy)
    tracker.slowness, log, frames, sightings, shots = case.slowness, [], [], [], {}
    if policy == "robust":
        tracker.create_policy = partial(Recording, verifier=verifier, thresholds=thresholds, log=log)
    wrong_for, before, box = 0.0, None, None
    for shot in case.shots():
        if before is None:
            result = tracker.start(shot.rgb, shot.thermal, shot.truths[0], text)
        else:
            result = tracker.update(shot.rgb, shot.thermal, shot.time)
        # A robot has only the last box that was published.
        box = result.box if result.seen or not case.slowness else box
        size, overlap = tracker.frame.size, max(map(box.iou, shot.truths))
        shots[tracker.frame.time] = shot._replace(rgb=None, thermal=None)
        if shot.scored:
            present = any(truth.w for truth in shot.truths)
            frames.append((shot.time, overlap, result.seen, present, result.score, result.answer_age))
            if result.seen:
                wrong_for = wrong_for + shot.time - before if overlap < 0.1 else 0.0
        for one, evidence, time in log if wrong_for < WRONG_FOR_GOOD else ():
            if shots[time].scored:
                sightings.append(
                    (evidence, max(map(one.box.clipped(size, 1).iou, shots[time].truths)), one.probability)
                )
        log.clear()
        before = shot.time
        if give_up and wrong_for >= WRONG_FOR_GOOD:
            break
    return Outcome(case.kind, case.name, case.video, np.array(frames, float).reshape(-1, 6), sightings)


_jobs = []


def _run_job(index):
    return _jobs[index]()


def in_parallel(jobs):
    """Calls each job in a forked worker, which spares pickling the cases."""
    _jobs[:] = jobs
    with multiprocessing.get_context("fork").Pool(int(os.environ.get("WORKERS", os.cpu_count()))) as pool:
        return pool.map(_run_job, range(len(jobs)), chunksize=1)


def _kept(job, path):
    if not path.exists():
        path.write_bytes(pickle.dumps(job()))
    return pickle.loads(path.read_bytes())


def cached(jobs, folder):
    """In parallel, with each result kept in the folder, so that a run which stops loses little."""
    folder.mkdir(parents=True, exist_ok=True)
    return in_parallel([partial(_kept, job, folder / f"{index}.pickle") for index, job in enumerate(jobs)])


def figures(outcome):
    """SR, wrong and found in percent, and whether anything was `tracking` 0.5 s after the target left for good."""
    time, overlap, tracking, present, *_ = outcome.frames.T
    tracking, present = tracking > 0, present > 0
    success = (overlap[present, None] > np.linspace(0, 1, 21)).mean()
    after = time > time[present][-1] + 0.5
    relapsed = tracking[after].any() if after.sum() >= 10 else np.nan
    return 100 * success, *(100 * np.array(identity(overlap, tracking, present))), relapsed


def report(outcomes, each=False):
    kinds = defaultdict(lambda: defaultdict(list))
    for outcome in outcomes:
        if len(outcome.frames):
            name = outcome.video if outcome.kind.endswith("camera") else outcome.name
            kinds[outcome.kind][name].append(figures(outcome))
    for kind, named in kinds.items():
        rows = {name: np.mean(runs, 0) for name, runs in named.items()}
        for name, row in rows.items() if each else ():
            print("  {:26} SR {:5.1f}, wrong {:5.1f}, found {:5.1f}".format(name, *row))
        table = np.array(list(rows.values()))
        left = table[~np.isnan(table[:, 3]), 3]
        print(
            "{:11} {:3} cases: SR {:.1f}, wrong {:.1f}, found {:.1f}".format(kind, len(table), *table[:, :3].mean(0))
            + (f"; silent after {(left == 0).sum()} of {len(left)} exits" if len(left) else ""),
            flush=True,
        )


def report_calibration(outcomes):
    """For each range of the published score: its mean, and the share of those frames that are on the target."""
    _, overlap, _, _, score, _ = np.vstack([outcome.frames for outcome in outcomes]).T
    for low, high in pairwise((0, 0.5, 0.8, 0.95, 1)):
        if (inside := (score > low) & (score <= high)).any():
            found = (overlap[inside] >= FOUND_FROM).mean()
            print(
                f"  score {score[inside].mean():.2f}: {found:.2f} on the target, of {inside.sum()} frames", flush=True
            )
