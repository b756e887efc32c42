"""ragtrack track"""

import argparse
import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from ragtrack_core.cli import locating, options, outputs, targets
from ragtrack_core.evaluation.replay import Job, replay
from ragtrack_core.evaluation.run import Run
from ragtrack_core.evaluation.track_files import VIDEO, TrackFiles
from ragtrack_core.files import fingerprint
from ragtrack_core.interrupts import uninterrupted
from ragtrack_core.io.bag_writer import check_bag_output
from ragtrack_core.io.footage import Sample
from ragtrack_core.result import Result
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.wish import Wish

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_footage(parser)
    targets.add_options(parser)
    parser.add_argument("--start", type=options.number(int, 0), default=0, metavar="FRAME", help="default: 0")
    parser.add_argument("-o", "--output", type=Path, help="a folder; by default a new one under results/")
    outputs.add_force(parser)
    parser.add_argument("--no-video", action="store_true")
    parser.add_argument("--output-bag", type=Path, help="also write the images and results as a bag")
    options.add_tracker(parser)
    locating.add_options(parser)


def _track(args: argparse.Namespace, job: Job, wishes: list[Wish], files: TrackFiles) -> list[Run]:
    if args.output_bag:
        check_bag_output(args.output_bag, job.footage.files, outputs.command_id(args))
    paths = locating.paths_for(args, job.footage)
    tracker, describer = options.load_tracker(args), options.load_describer(args)
    job = targets.resolved(args, tracker, job, wishes)
    recordings, finished = ExitStack(), False
    record = outputs.Recorder(recordings, job.footage, None if args.no_video else files.folder / VIDEO, args)

    def observe(sample: Sample, frame: Frame, results: list[Result]) -> None:
        if len(job.runs[0].boxes) == 1:
            files.begin(job.runs)
        files.add_frame()
        if paths:
            paths(sample, results)
        record(sample, frame, results)

    try:
        with recordings, tqdm(total=max(len(job.footage) - job.start, 0), unit="frame") as bar:
            (runs,) = replay(tracker, [replace(job, observer=observe)], bar.update, 1, describer, args.describe_every)
        finished = True
        return runs
    finally:
        with uninterrupted():
            try:
                if paths:
                    locating.write_paths(paths, files.folder)
            except OSError:
                finished = False
                raise
            finally:
                files.close(finished)
        if job.runs and job.runs[0].settings and not finished:
            logger.warning("stopped after %d frames, which are in %s", len(job.runs[0].boxes), files.folder)


def run(args: argparse.Namespace) -> None:
    wishes, footage = targets.wishes(args), options.open_footage(args)
    job = Job(str(args.inputs[0] if args.inputs else args.rgb or args.thermal), footage, [], args.start)
    settings = options.tracker_settings(args) | options.pairing_settings(args) | locating.given_options(args)
    settings |= {"sequence": job.name, "input": fingerprint(footage.files), "start": args.start} | targets.settings(
        args, wishes
    )
    inputs = [*footage.files, *options.setting_files(args)]
    files = TrackFiles(args.output or outputs.new_folder("track"), settings, inputs, args.force)
    runs = [] if args.force else files.earlier_runs(len(wishes))
    wanted = [*map(files.path, range(len(wishes))), args.output_bag, None if args.no_video else files.folder / VIDEO]
    if runs and runs[-1].is_finished and all(path.exists() for path in wanted if path):
        logger.info("%s holds this run already; --force repeats it", files.folder)
    else:
        runs = _track(args, job, wishes, files)
    if len(runs[0].boxes) < (frames := len(footage) - args.start):
        logger.warning("the input announced %d frames but gave %d", frames, len(runs[0].boxes))
    for index, one in enumerate(runs):
        began = f"began on frame {one.start + one.states.count('idle')}, " * wishes[index].is_search
        print(
            f"target {index + 1}: {began}seen in {one.seen.sum()} of {len(one.boxes)} frames; wrote {files.path(index)}"
        )
