"""`ragtrack eval` on a bag."""

import argparse
import logging
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from tqdm import tqdm

from ragtrack_core.cli import options, outputs, players
from ragtrack_core.cli.printing import print_scores
from ragtrack_core.evaluation.csrt import Csrt
from ragtrack_core.evaluation.recordings import Timeline, followed_target, published_run, read_truths
from ragtrack_core.evaluation.replay import Job, Play, replay
from ragtrack_core.evaluation.report import write_report
from ragtrack_core.evaluation.result_folder import ResultFolder
from ragtrack_core.evaluation.results import starts
from ragtrack_core.evaluation.run import Run
from ragtrack_core.evaluation.summary import Evaluation
from ragtrack_core.files import fingerprint
from ragtrack_core.io.bag_detections import read_detections
from ragtrack_core.io.bag_writer import check_bag_output
from ragtrack_core.result import Box

logger = logging.getLogger(__name__)


def _played(folder: ResultFolder, play: Play, job: Job, frames: int) -> Run:
    job = replace(job, runs=[])
    with folder.keeping([job]), tqdm(desc=folder.tracker, total=frames - job.start, unit="frame") as bar:
        ((run,),) = play([job], bar.update)
        folder.save(run, toolkit_files=True)
    return run


def evaluate_bag(args: argparse.Namespace, resources: ExitStack) -> None:
    name, footage = args.input.resolve().stem, options.open_bag(args.input, args)
    timeline = Timeline.of(footage)
    truths = read_truths(footage, timeline, args.ground_truth, options.label_choice(args))
    (start,), frames = starts(truths, multi_start=False), truths.shape[1]
    box = Box(*truths[0, start].tolist())
    job = Job(name, footage, [(box, args.text)], start)

    output, inputs = args.output or outputs.new_folder(name, ""), [*footage.files, *options.setting_files(args)]
    ours = ResultFolder(
        output, args.name, {"recorded": args.recorded} | ({} if args.recorded else players.settings(args))
    )
    baseline = ResultFolder(output / "csrt", "csrt", {})
    source = {"input": fingerprint(footage.files), "first_box": [start, *box], **options.pairing_settings(args)}
    source |= {"set of running nodes": time.time()} if args.attach else {}  # Their settings are unknown.
    ours.claim({name: source}, (), inputs, args.force)
    if args.baseline:
        baseline.claim({name: source}, (), inputs, args.force)

    run = ours.finished(name, start)
    if args.recorded:
        detections = followed_target(read_detections(footage.bag, args.recorded), timeline, truths)
        ours.save(run := published_run(name, detections, timeline, start, box, as_known=False), toolkit_files=True)
    elif run and (not args.output_bag or args.output_bag.exists()):
        logger.info("%s holds this run already; --force repeats it", output)
    else:
        if args.output_bag:
            check_bag_output(args.output_bag, inputs, outputs.command_id(args))
        with ExitStack() as recordings:
            observer = outputs.Recorder(recordings, footage, None, args) if args.output_bag else None
            play = players.player(args, resources, footage.cameras)
            run = _played(ours, play, replace(job, observer=observer), frames)
    runs = {args.name: [run]}
    if args.baseline:
        runs["csrt"] = [baseline.finished(name, start) or _played(baseline, partial(replay, Csrt()), job, frames)]
    evaluation = Evaluation(name, None, {name: truths}, runs, {}, {name: footage.samples}, footage.bag.warnings)
    print_scores(evaluation, args.json)
    logger.info("wrote %s", write_report(evaluation, output))
