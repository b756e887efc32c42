"""A bag with its ground truth, for the offline and the real-time evaluation alike."""

import argparse
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ragtrack_core.cli import options
from ragtrack_core.cli.printing import print_scores
from ragtrack_core.evaluation.recordings import Timeline, read_truths
from ragtrack_core.evaluation.report import write_report
from ragtrack_core.evaluation.results import save_run, starts
from ragtrack_core.evaluation.run import Run
from ragtrack_core.evaluation.summary import Evaluation
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.result import Box

logger = logging.getLogger(__name__)


def output_folder(args: argparse.Namespace) -> Path:
    return args.output or Path("results") / args.input.resolve().stem


@dataclass(frozen=True)
class BagCase:
    name: str
    footage: BagFootage
    timeline: Timeline
    truths: np.ndarray
    start: int
    """The first frame with a labelled target."""

    @classmethod
    def open(cls, args: argparse.Namespace) -> "BagCase":
        footage = options.open_bag(args.input, args)
        timeline = Timeline.of(footage)
        truths = read_truths(footage, timeline, args.ground_truth)
        return cls(args.input.resolve().stem, footage, timeline, truths, starts(truths, multi_start=False)[0])

    @property
    def box(self) -> Box:
        return Box(*self.truths[0, self.start].tolist())

    def finish(self, args: argparse.Namespace, runs: dict[str, Run]) -> None:
        output = output_folder(args)
        for index, (tracker, run) in enumerate(runs.items()):
            save_run(output / tracker if index else output, run, tracker, toolkit_files=True)
        evaluation = Evaluation(
            self.name,
            None,
            {self.name: self.truths},
            {tracker: [run] for tracker, run in runs.items()},
            footage={self.name: self.footage.samples},
            warnings=self.footage.bag.warnings,
        )
        print_scores(evaluation, args.json)
        logger.info("wrote %s", write_report(evaluation, output))
