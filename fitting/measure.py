"""The policy's figures in closed loop. Each video is tracked by a verifier that was fitted without it."""

import argparse
from functools import partial
from pathlib import Path

import cases
import runs
import simulations
from verifier import fold_of

from ragtrack_core.io.datasets import find_sequences
from ragtrack_core.runtime.verifier import load_verifier
from ragtrack_core.tracking.thresholds import Thresholds

UNSEEN_SEED = 1000


def exits(data):
    """People who walk out of the packs' videos, and targets that the camera pans away from."""
    walkers = [case for case in cases.pack_videos(data) if case.kind == "mot15"]
    stretches = [cases.stretch("", sequence, seconds=10) for sequence in find_sequences(data / "occlusions")]
    return walkers + [simulations.leaving(case, UNSEEN_SEED + seed) for seed, case in enumerate(stretches)]


def outings(data):
    """Targets that leave a window on the footage and come back."""
    stretches = [cases.stretch("", sequence, seconds=12) for sequence in find_sequences(data / "occlusions")]
    return [simulations.narrowed(case, UNSEEN_SEED + seed) for seed, case in enumerate(stretches)]


def rolls(data):
    stretches = [cases.stretch("", sequence, seconds=5, hertz=30) for sequence in find_sequences(data / "occlusions")]
    return [simulations.rolling(case, UNSEEN_SEED + seed) for seed, case in enumerate(stretches)]


SETS = {
    "occlusions": cases.occlusions,
    "crowd": cases.crowd,
    "crowd-avx2": lambda data: cases.live(cases.crowd(data), cases.AVX2_SLOWNESS),
    "exits": exits,
    "outings": outings,
    "rolls": rolls,
    "sequences": cases.sequences,
    "sequences-live": lambda data: cases.live(cases.sequences(data)),
    "sequences-10hz": partial(cases.sequences, hertz=10),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path, help="as given to verifier.py")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--policy", default="robust", choices=("robust", "paper"))
    parser.add_argument("--precision", default="int8")
    parser.add_argument("--text", default="missing", choices=("missing", "right", "wrong"), help="not for sequences")
    parser.add_argument("--each", action="store_true", help="also print every case")
    for name, default in Thresholds._field_defaults.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=float, default=default)
    args = parser.parse_args()
    thresholds = Thresholds(*(getattr(args, name) for name in Thresholds._fields))
    for name in args.sets:
        jobs = []
        for case in SETS[name](args.data):
            # No part of the sequences is fitted on, so they get the verifier that is shipped.
            path = args.cache / f"without{fold_of(case.video)}.json"
            verifier = None if name.startswith("sequences") else load_verifier(path)
            options = {"text": cases.text_for(case, args.text), "precision": args.precision}
            jobs.append(partial(runs.run, case, verifier, thresholds, args.policy, **options))
        print(name)
        runs.report(outcomes := runs.in_parallel(jobs), args.each)
        runs.report_calibration(outcomes)


if __name__ == "__main__":
    main()
