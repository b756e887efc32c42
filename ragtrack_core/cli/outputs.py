"""Where a command's results go, and the annotated video and bag that are written while a recording is tracked."""

import argparse
import hashlib
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path

from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.io.bag_writer import BagWriter, bag_writer
from ragtrack_core.io.footage import Footage, Sample
from ragtrack_core.io.video_writer import video_writer
from ragtrack_core.result import Result
from ragtrack_core.sensors.drawing import annotated
from ragtrack_core.sensors.frame import Frame


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace the results of another run")


def new_folder(name: str, first: str = "1") -> Path:
    """Under `results`. `first` is the ending of the first to be tried, and later ones end in a number."""
    endings = chain([first], (f"{'' if first else '_'}{number}" for number in count(2)))
    return next(path for ending in endings if not (path := Path("results", name + ending)).exists())


def command_id(args: argparse.Namespace) -> str:
    """The same whenever the same command is run from the same folder."""
    options = sorted((name, str(value)) for name, value in vars(args).items() if name not in ("run", "force"))
    return hashlib.sha256(repr((Path.cwd(), options)).encode()).hexdigest()[:16]


class Recorder:
    """Its files are opened at the first frame, and closed with `files`."""

    def __init__(
        self, files: ExitStack, footage: Footage | BagFootage, video: Path | None, args: argparse.Namespace
    ) -> None:
        self._files, self._footage, self._video, self._args = files, footage, video, args
        self._bag: BagWriter | None = None
        self._opened = False

    def __call__(self, sample: Sample, frame: Frame, results: list[Result]) -> None:
        if not (self._video or self._args.output_bag):
            return
        if not self._opened:
            self._open()
        picture = annotated(frame, results, self._footage.cameras)
        if self._video:
            self._write_video(picture, sample.time)
        if self._bag:
            self._bag.write_sample(sample)
            self._bag.write_results(sample, results, picture)

    def _open(self) -> None:
        self._opened = True
        if self._args.output_bag:
            self._bag = self._files.enter_context(bag_writer(self._args.output_bag, command_id(self._args)))
        if self._video:
            self._write_video = self._files.enter_context(video_writer(self._video, self._footage.rate))
