"""Annotated videos and result bags, written while a recording is tracked."""

from contextlib import ExitStack
from pathlib import Path

from ragtrack_core.evaluation.replay import Observer
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.io.bag_writer import bag_writer
from ragtrack_core.io.footage import Footage, Sample
from ragtrack_core.io.video_writer import video_writer
from ragtrack_core.result import Result
from ragtrack_core.sensors.drawing import annotated
from ragtrack_core.sensors.frame import Frame


def recorder(files: ExitStack, footage: Footage | BagFootage, video: Path | None, bag: Path | None) -> Observer | None:
    writer = files.enter_context(bag_writer(bag)) if bag else None
    write_video = files.enter_context(video_writer(video, footage.rate)) if video else None

    def record(sample: Sample, frame: Frame, results: list[Result]) -> None:
        picture = annotated(frame, results, footage.cameras)
        if write_video:
            write_video(picture)
        if writer:
            writer.write_sample(sample)
            writer.write_results(sample, results, picture)

    return record if video or bag else None
