"""What `ragtrack track` is to follow: boxes, points and texts, and the frame on which each begins."""

import argparse
import math
from dataclasses import replace
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from ragtrack_core.cli import options
from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.replay import Job
from ragtrack_core.evaluation.waiting import first_appearance
from ragtrack_core.language.choice import LEAST_CONFIDENCE
from ragtrack_core.tracking.wish import Wish

if TYPE_CHECKING:
    from ragtrack_core.tracking.tracker import Tracker

_SEARCH_OPTIONS = ("least_confidence", "wait", "search_every")


def add_options(parser: argparse.ArgumentParser) -> None:
    places: dict[str, Any] = {"action": "append", "nargs": "+", "default": []}
    parser.add_argument("--box", **places, metavar="X,Y,W,H", help="repeat for more targets")
    parser.add_argument("--point", **places, metavar="X,Y", help="a click inside a target; these count after the boxes")
    parser.add_argument(
        "--text", action="append", default=[],
        help="describes the box or point in the same position; with none, the recording is searched until it appears",
    )  # fmt: skip
    parser.add_argument(
        "--least-confidence", type=options.number(float, 0.01, 1), default=LEAST_CONFIDENCE, metavar="P",
        help=f"that a text must reach; default: {LEAST_CONFIDENCE}",
    )  # fmt: skip
    parser.add_argument(
        "--wait", type=options.number(float, 0), metavar="SECONDS", help="search only this much of the recording"
    )
    parser.add_argument(
        "--search-every", type=options.number(float, 0), default=1.0, metavar="SECONDS", help="default: 1"
    )


def _point_from(words: list[str]) -> tuple[float, float]:
    try:
        x, y = options.numbers_in(words)
    except ValueError:
        raise InputError(f"--point takes x,y in pixels, not {' '.join(words)!r}") from None
    return x, y


def wishes(args: argparse.Namespace) -> list[Wish]:
    places = [Wish(box=options.box_from(words)) for words in args.box]
    places += [Wish(point=_point_from(words)) for words in args.point]
    if not (places or args.text):
        raise InputError("say what to follow with --box, --point or --text")
    return [(place or Wish())._replace(text=text or "").checked() for place, text in zip_longest(places, args.text)]


def settings(args: argparse.Namespace, wanted: list[Wish]) -> dict[str, Any]:
    searching = {name: getattr(args, name) for name in _SEARCH_OPTIONS} if any(one.is_search for one in wanted) else {}
    return {"targets": [(wish.box or wish.point, wish.text) for wish in wanted], **searching}


def resolved(args: argparse.Namespace, tracker: "Tracker", job: Job, wanted: list[Wish]) -> Job:
    """The job with a box for each wish. Nothing has been written yet, so a refusal costs nothing."""
    targets, delays = [], []
    for wish in wanted:
        frame, box = job.start, wish.box
        if wish.point:
            if (first := next(job.footage.samples(job.start), None)) is None:
                raise InputError(f"{job.name} has no frame {job.start}")
            box = tracker.resolve(tracker.rig.aside(first.rgb, first.thermal), wish).box
        elif box is None:
            longest = math.inf if args.wait is None else args.wait
            with tqdm(total=max(len(job.footage) - job.start, 0), unit="frame", desc="searching", leave=False) as bar:
                search = wish.text, args.least_confidence, args.search_every, longest, bar.update
                frame, (box, confidence, _) = first_appearance(tracker, job.footage, job.start, *search)
            print(f"found {wish.text!r} on frame {frame}, with confidence {confidence:.2f}")
        targets.append((box, wish.text))
        delays.append(frame - job.start)
    return replace(job, targets=targets, delays=delays)  # type: ignore[arg-type]
