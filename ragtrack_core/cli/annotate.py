"""ragtrack annotate"""

import argparse
import logging
from pathlib import Path

from tqdm import tqdm

from ragtrack_core.cli import options
from ragtrack_core.evaluation.annotation import Journal, annotate, write_review
from ragtrack_core.files import check_outputs
from ragtrack_core.io.datasets import find_sequences

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--every-frame", action="store_true", help="as for training; by default only the first")
    parser.add_argument("-o", "--output", type=Path, help="write here instead of into the dataset")
    parser.add_argument("--batch", type=options.number(int, 1, 256), default=4)
    parser.add_argument("--overwrite", action="store_true", help="replace descriptions that this command did not write")
    parser.add_argument("--device", default="auto")
    options.add_describer(parser, default="auto")


def run(args: argparse.Namespace) -> None:
    journals = []
    for sequence in find_sequences(args.dataset):
        journal = Journal(sequence, args.output / sequence.name if args.output else sequence.folder, args.every_frame)
        if journal.is_someone_elses and not args.overwrite:
            logger.warning("keeping %s; --overwrite replaces it", journal.output)
        else:
            journals.append(journal)
    if not journals:
        return
    page = (args.output or args.dataset) / "descriptions_review.html"
    check_outputs([page, *(journal.output for journal in journals)], (), replace=True)
    describer = options.load_describer(args)
    assert describer is not None
    with tqdm(total=sum(len(journal.waiting) for journal in journals), unit="frame") as bar:
        annotate(describer, journals, args.batch, bar.update)
    for journal in journals:
        journal.finish()
    write_review(journals, page, describer.name)
    texts = [journal.texts.get(frame) for journal in journals for frame in journal.frames]
    print(f"{sum(map(bool, texts))} of {len(texts)} frames have a model-labelled description; review them in {page}")
