"""Targets that start on an old frame, as after a text search: how soon they are `tracking`, and on what."""

import argparse
import math
import sys
from functools import partial
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "fitting"))

import cases
import runs
from delayed import DelayedTracker

from ragtrack_core.evaluation.metrics import identity
from ragtrack_core.io.datasets import find_sequences
from ragtrack_core.live.catch_up import CatchUp
from ragtrack_core.live.history import History, Kept
from ragtrack_core.tracking.wish import Start

SCORED_SECONDS = 1.5


def late_start(case, lag):
    """The seconds until it has caught up, and from then on each frame's IoU, `tracking` and presence."""
    tracker, history, shots = DelayedTracker(runs.engine()), History(), case.shots()
    tracker.slowness = case.slowness

    def show_until(time):
        for shot in shots:
            history.append(Kept(tracker.loop.advance(tracker.rig.frame(shot.rgb, shot.thermal, shot.time)), 0), 0)
            if tracker.frame.time >= time:
                return shot

    first = show_until(0)
    target = tracker.create(tracker.frame, Start(first.truths[0], "", 1.0))
    show_until(now := (asked := tracker.frame.time + lag))
    catch_up = CatchUp(target, history.at(0).time)
    while target.behind:
        catch_up.proceed(history)
        if catch_up.at_stop:
            now = tracker.begin(target, now)
            tracker.deliver_by(math.inf, target)
            if now > history.at(0).time and not show_until(now):
                return None
            catch_up.answered(history.at(0).time)
    tracker.loop.targets[target.id], frames = target, []
    for shot in shots:
        result = tracker.update(shot.rgb, shot.thermal, shot.time)
        frames.append((result.box.iou(shot.truths[0]), result.seen, shot.truths[0].w > 0))
        if tracker.frame.time > now + SCORED_SECONDS:
            return now - asked, frames


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of sequences")
    parser.add_argument("--lag", type=float, default=6, help="seconds")
    parser.add_argument("--slowness", type=float, default=cases.AVX2_SLOWNESS, help="against a Zen 5 core")
    args = parser.parse_args()
    chosen = [
        cases.stretch("", sequence, int(share * sequence.truths.shape[1]))
        for sequence in find_sequences(args.data)
        for share in (0, 0.25, 0.5)
    ]
    jobs = [partial(late_start, case, args.lag) for case in cases.live(chosen, args.slowness)]
    waits, frames = zip(*filter(None, runs.in_parallel(jobs)), strict=True)
    overlap, tracking, present = np.vstack([one[-10:] for one in frames]).T
    wrong, found = identity(overlap, tracking > 0, present > 0)
    print(
        f"{len(waits)} starts: caught up after a median of {np.median(waits):.1f} s and at most {max(waits):.1f} s; "
        f"then found {found:.0%}, wrong {wrong:.1%}"
    )


if __name__ == "__main__":
    main()
