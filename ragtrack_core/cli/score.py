"""ragtrack score"""

import argparse
import logging
from pathlib import Path

from ragtrack_core.cli.printing import print_scores
from ragtrack_core.evaluation.attributes import read_attributes
from ragtrack_core.evaluation.report import REPORTS, is_report_of, write_report
from ragtrack_core.evaluation.results import load_runs
from ragtrack_core.evaluation.summary import Evaluation
from ragtrack_core.files import check_outputs
from ragtrack_core.io.datasets import BENCHMARKS, Sequence, benchmark_folder, find_sequences, guess_benchmark

logger = logging.getLogger(__name__)


def add_common(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--benchmark", type=str.lower, choices=BENCHMARKS, help="whose rules; by default from the folder's name"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="+", type=Path, help="a folder of results for each tracker")
    parser.add_argument("--ground-truth", type=Path, required=True, metavar="DIR")
    parser.add_argument("--report", type=Path, metavar="DIR", help="also write report.html, .json and .csv here")
    parser.add_argument("--force", action="store_true", help="replace a report on other results")
    add_common(parser)


def score_folders(
    results: dict[str, Path],
    root: Path,
    benchmark: str | None,
    sequences: list[Sequence],
    report: Path | None,
    as_json: bool,
) -> None:
    logger.info("scoring by %s rules", benchmark or "the default")
    evaluation = Evaluation(
        root.resolve().name,
        benchmark,
        {sequence.name: sequence.truths for sequence in sequences},
        {name: load_runs(folder, sequences) for name, folder in results.items()},
        read_attributes(benchmark_folder(root, benchmark)) if report and root.is_dir() else {},
        {sequence.name: sequence.footage.samples for sequence in sequences if sequence.footage},
    )
    for warning in evaluation.short_results():
        evaluation.warnings.append(warning)
        logger.warning(warning)
    print_scores(evaluation, as_json)
    if report:
        logger.info("wrote %s", write_report(evaluation, report))


def run(args: argparse.Namespace) -> None:
    benchmark = args.benchmark or guess_benchmark(args.ground_truth)
    distinct = len({folder.resolve().name for folder in args.results}) == len(args.results)
    results = {folder.resolve().name if distinct else str(folder): folder for folder in args.results}
    sequences = find_sequences(args.ground_truth, benchmark)
    if args.report:
        again = is_report_of(args.report, args.ground_truth.resolve().name, results)
        check_outputs([args.report / name for name in REPORTS], (), args.force or again)
    score_folders(results, args.ground_truth, benchmark, sequences, args.report, args.json)
