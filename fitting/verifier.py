"""Fits the verifier in rounds: track every case, cache each candidate's evidence, refit, and track again.

A case is always tracked, and scored, by a verifier that was fitted without its video.
"""

import argparse
import zlib
from collections import Counter
from functools import partial
from pathlib import Path

import cases
import numpy as np
import runs
import simulations
import torch
from monotonic import fit

from ragtrack_core.evaluation.metrics import FOUND_FROM, WRONG_BELOW
from ragtrack_core.io.datasets import find_sequences
from ragtrack_core.runtime.verifier import Verifier, load_verifier
from ragtrack_core.tracking.robust import VERIFIER

FOLDS = 4
STRETCH_SECONDS = 12
KIND_WEIGHTS = {"scenes": 0.5, "halmstad": 0.5, "gaps": 0.5, "rolls": 0.5}
AGAINST = (
    "doubt",
    "distance",
    "track_distance",
    "size_change",
    "unusual_size",
    "left",
    "track_outside",
    "neighbour_claim",
    "neighbour_nearer",
    "scenery",
    "scenery_lead",
)
EITHER_WAY = ("light", "small", "missed", "tracked", "held")
"""All other evidence can only speak for a candidate. Holding it to that is what carries over to other videos."""
FIRST_GUESS = {"relative_score": 3, "overlap": 3, "early_first": 3, "early_lead": 5, "neighbour_claim": -2}


def fold_of(video):
    return zlib.crc32(video.encode()) % FOLDS


def first_guess():
    weights, bound = np.array(list(FIRST_GUESS.values()))[:, None], np.full(len(FIRST_GUESS), 9.0)
    return Verifier(list(FIRST_GUESS), -bound, bound, weights / 20, np.array([-0.18]), np.array([20.0]), np.array(0.0))


def round_cases(data, seed):
    """Other stretches, delays and simulations in each round."""
    random, chosen, slowness = np.random.default_rng(seed), [], 1 + seed % cases.AVX2_SLOWNESS
    leads = []
    for sequence in find_sequences(data / "occlusions"):
        rate = cases.true_rate(sequence)
        last = np.flatnonzero(sequence.truths[0, :, 2])[-1]
        for start in range(random.integers(3 * rate), last - 2 * rate, STRETCH_SECONDS * rate)[seed % 2 :: 2][:3]:
            chosen.append(cases.stretch("occlusions", sequence, start, STRETCH_SECONDS))
        starts = random.integers(0, max(1, last - 6 * rate), 4)
        chosen += cases.live([cases.stretch("live", sequence, starts[0], 4, 30, 30)], slowness)
        # Every sixth frame, at 10 Hz, is a target that moves and changes twice as fast.
        chosen.append(cases.stretch("fast", sequence, starts[3], 4, 10, 2 * rate))
        chosen.append(simulations.leaving(cases.stretch("", sequence, starts[1], 8), seed, random.random() < 0.5))
        chosen.append(simulations.gap(cases.stretch("", sequence, starts[2], 6), [seed, len(chosen)]))
        chosen.append(simulations.rolling(cases.stretch("", sequence, starts[2], 3), [seed, len(chosen)]))
        outings = (cases.stretch("", sequence, start, 9) for start in starts[:2])
        chosen += [simulations.narrowed(case, [seed, len(chosen)]) for case in outings]
        leads.append(cases.stretch("", sequence, starts[3], simulations.LEAD / 2))
    videos = cases.pack_videos(data)
    chosen += [case for case in videos if random.random() < (0.25 if case.kind == "halmstad" else 0.6)]
    crowd = cases.live(cases.crowd(data, 25 * seed), seed % 2 * cases.AVX2_SLOWNESS)
    scenes = simulations.scenes(data, 40, seed)
    scenes[16:] = [simulations.narrowed(case, [seed, number]) for number, case in enumerate(scenes[16:])]
    return chosen + crowd + scenes + simulations.cuts(leads, data, seed)


def table(outcomes):
    """Names, evidence, targets, weights and folds. Long videos count for more, but not in proportion."""
    rows = [(one, *sighting[:2]) for one in outcomes for sighting in one.sightings]
    names, sizes = list(rows[0][1]), Counter(one.video for one, *_ in rows)
    evidence = np.array([[row[name] for name in names] for _, row, _ in rows], np.float32)
    targets = np.array([(iou - WRONG_BELOW) / (FOUND_FROM - WRONG_BELOW) for *_, iou in rows], np.float32).clip(0, 1)
    weights = np.array(
        [KIND_WEIGHTS.get(one.kind, 1) / max(1, sizes[one.video] / 3000) ** 0.5 for one, *_ in rows], np.float32
    )
    return names, evidence, targets, weights, np.array([fold_of(one.video) for one, *_ in rows])


def fit_folds(outcomes):
    """A verifier without each fold, and then one with all."""
    names, evidence, targets, weights, folds = table(outcomes)

    def without(fold):
        torch.set_num_threads(1)
        return fit(names, evidence[folds != fold], targets[folds != fold], weights[folds != fold], AGAINST, EITHER_WAY)

    return runs.in_parallel([partial(without, fold) for fold in range(FOLDS + 1)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path, help="a folder for each round's evidence and the folds' verifiers")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--output", type=Path, default=VERIFIER)
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    paths, outcomes = [args.cache / f"without{fold}.json" for fold in range(FOLDS)], []
    verifiers = [load_verifier(path) if path.exists() else first_guess() for path in paths]
    for number in range(args.rounds):
        chosen, folder = round_cases(args.data, number), args.cache / f"round{number}"
        if outcomes and len(list(folder.glob("*"))) < len(chosen):
            verifiers = fit_folds(outcomes)
        jobs = [partial(runs.run, case, verifiers[fold_of(case.video)], give_up=True) for case in chosen]
        print(f"round {number}")
        runs.report(latest := runs.cached(jobs, folder))
        outcomes += latest
    *verifiers, whole = fit_folds(outcomes)
    for path, verifier in zip(paths, verifiers, strict=True):
        verifier.save(path)
    whole.save(args.output)


if __name__ == "__main__":
    main()
