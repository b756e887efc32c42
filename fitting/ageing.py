"""Fits how fast the odds of being on the target fall while an answer ages, and tries that on videos left out."""

import argparse
import math
from functools import partial
from pathlib import Path

import cases
import numpy as np
import runs
from verifier import FOLDS, fold_of

from ragtrack_core.evaluation.metrics import FOUND_FROM
from ragtrack_core.io.datasets import find_sequences
from ragtrack_core.runtime.verifier import load_verifier
from ragtrack_core.tracking.robust import aged_probability
from ragtrack_core.tracking.thresholds import Thresholds

SECONDS, SLOWNESS = 15, 2.5
HALF_LIVES = np.geomspace(0.05, 5, 49)


def aged_scores(frames, half_life):
    *_, score, age = frames.T
    return np.vectorize(aged_probability)(score, age / half_life)


def fit(outcomes):
    """The half-life under which the `tracking` frames are likeliest."""
    frames = np.vstack([outcome.frames for outcome in outcomes])
    frames = frames[frames[:, 2] > 0]

    def surprise(half_life):
        score = aged_scores(frames, half_life).clip(1e-3, 1 - 1e-3)
        return -np.log(np.where(frames[:, 1] >= FOUND_FROM, score, 1 - score)).mean()

    return min(HALF_LIVES, key=surprise)


def aged(outcome, half_life):
    frames = outcome.frames.copy()
    frames[:, 2] *= aged_scores(frames, half_life) >= Thresholds().keep
    return outcome._replace(frames=frames)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path, help="as given to verifier.py")
    args = parser.parse_args()
    chosen = [cases.stretch("occlusions", one, seconds=SECONDS) for one in find_sequences(args.data / "occlusions")]
    chosen += [case for case in cases.pack_videos(args.data) if case.kind != "halmstad" and case.video != cases.CROWD]
    verifiers = [load_verifier(args.cache / f"without{fold}.json") for fold in range(FOLDS)]
    jobs = [
        partial(runs.run, case, verifiers[fold_of(case.video)], Thresholds(half_life_seconds=math.inf))
        for case in cases.live(chosen + cases.crowd(args.data), SLOWNESS)
    ]
    outcomes = runs.cached(jobs, args.cache / "ageing")
    without = [fit([one for one in outcomes if fold_of(one.video) != fold]) for fold in range(FOLDS)]
    print(f"half_life_seconds: {fit(outcomes):.2f}; without each fold: {np.round(without, 2)}\nwithout ageing:")
    runs.report(outcomes)
    print("with it (SR is not recomputed):")
    runs.report([aged(one, without[fold_of(one.video)]) for one in outcomes])


if __name__ == "__main__":
    main()
