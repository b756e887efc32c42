"""What `ragtrack eval` plays its input to: a tracker in this process, or the real nodes."""

import argparse
from collections.abc import Collection
from contextlib import ExitStack
from functools import partial
from typing import Any

from ragtrack_core.cli import options
from ragtrack_core.evaluation.realtime import Setup, real_nodes
from ragtrack_core.evaluation.replay import Play, replay
from ragtrack_core.model.config import ABLATIONS


def ablation(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ABLATIONS if getattr(args, name) is not None}


def settings(args: argparse.Namespace) -> dict[str, Any]:
    live = {"realtime": args.rate if args.realtime else None, "attach": args.attach or None}
    return options.tracker_settings(args) | live | {"ablation": ablation(args), "text": args.text or None}


def _node_setup(args: argparse.Namespace, cameras: Collection[str]) -> Setup:
    tracker = {name: getattr(args, name) for name in ("model", "device", "precision", "policy", "grounder")}
    tracker |= {f"{camera}_topic": "none" for camera in ("rgb", "thermal") if camera not in cameras}
    tracker |= {"calibration": args.calibration or "", "expect_describer": bool(args.describer)}
    if args.thermal_offset is not None:
        tracker |= {"thermal_offset": args.thermal_offset, "estimate_offset": False}
    nodes = {"tracker_node": tracker}
    if args.describer:
        nodes["describer_node"] = {"model": args.describer, "server": args.server, "prompt": args.prompt}
    return Setup({} if args.attach else nodes, bool(args.describer), args.rate)


def player(args: argparse.Namespace, resources: ExitStack, cameras: Collection[str] = ("rgb", "thermal")) -> Play:
    if args.realtime:
        return resources.enter_context(real_nodes(_node_setup(args, cameras), args.ros_args))
    tracker, describer = options.load_tracker(args, ablation(args)), options.load_describer(args)
    batch = args.batch or (8 if tracker.engine.batches else 1)
    return partial(replay, tracker, batch=batch, describer=describer, describe_every=args.describe_every)
