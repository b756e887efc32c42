"""Every frame of recordings through a tracker, several at a time. The same input gives the same output."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any

from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.run import Run
from ragtrack_core.interrupts import uninterrupted
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.io.footage import Footage, Sample
from ragtrack_core.result import Box, Result, State
from ragtrack_core.sensors.frame import Frame

if TYPE_CHECKING:
    from ragtrack_core.language.describer import Describer

Observer = Callable[[Sample, Frame, list[Result]], None]


@dataclass(frozen=True)
class Job:
    name: str
    footage: Footage | BagFootage
    targets: Sequence[tuple[Box | None, str]]
    start: int = 0
    label: str = ""
    """The target's class, which the describer may use in its prompt."""
    observer: Observer | None = None
    delays: Sequence[int] = ()
    """For each target, the frames after `start` at which its box holds. Until then it is `idle`."""
    runs: list[Run] = field(default_factory=list)
    """Filled frame by frame, one for each target, so that a failure costs no finished frame."""


Play = Callable[[Iterable[Job], Callable[[int], object]], Iterator[list[Run]]]
"""Runs jobs, tells its second argument of the frames done, and yields each job's runs."""


class _Playing:
    def __init__(self, job: Job, tracker: Any, readers: ThreadPoolExecutor) -> None:
        self.job, self.tracker, self._readers = job, tracker, readers
        self.described_at: dict[str, int] = {}
        self._samples = job.footage.samples(job.start)
        self._next = readers.submit(next, self._samples, None)
        first = self.take()
        if first is None:
            raise InputError(f"{job.name} has no frame {job.start}")
        self._begun: list[int] = []
        """The job's targets, in the tracker's order."""
        if job.delays and min(job.delays):
            tracker.update_together([tracker], [(first.rgb, first.thermal, first.time)])
        self.begin_targets(first, 0)
        job.runs[:] = [Run(job.name, job.start) for _ in job.targets]
        self.record(first, tracker.results)

    def begin_targets(self, sample: Sample, frames: int) -> None:
        for index, ((box, text), delay) in enumerate(zip(self.job.targets, self.job.delays or repeat(0), strict=False)):
            if delay == frames:
                try:
                    self.tracker.add(sample.rgb, sample.thermal, box, text)
                except InputError as error:
                    raise InputError(f"{self.job.name}: {error}") from error
                self._begun.append(index)

    def take(self) -> Sample | None:
        """The next sample; the one after it is decoded while this one is tracked."""
        sample = self._next.result()
        self._next = self._readers.submit(next, self._samples, None)
        return sample

    def record(self, sample: Sample, results: list[Result]) -> None:
        begun = dict(zip(self._begun, results, strict=True))
        results = [begun.get(index, Result()) for index in range(len(self.job.runs))]
        with uninterrupted():
            for run, result in zip(self.job.runs, results, strict=True):
                run.append(result, sample.stamp)
            if self.job.observer:
                self.job.observer(sample, self.tracker.frame, results)

    def describe(self, describer: "Describer", every: int) -> None:
        frames = len(self.job.runs[0].boxes)
        for result, index in zip(self.tracker.results, self._begun, strict=True):
            _, words = self.job.targets[index]
            if result.renewed and frames - self.described_at.get(result.id, -every) >= every:
                self.described_at[result.id] = frames
                description = describer.describe(self.tracker.frame, result.box, self.job.label or words)
                if description.accepted:
                    self.tracker.describe(description.text, result.id)


def replay(
    tracker: Any,
    jobs: Iterable[Job],
    progress: Callable[[int], object] = lambda frames: None,
    batch: int = 1,
    describer: "Describer | None" = None,
    describe_every: int = 30,
) -> Iterator[list[Run]]:
    """Yields each job's runs, one for each target, as it ends. `tracker` is a Tracker or a baseline."""
    jobs = iter(jobs)
    playing: list[_Playing] = []
    with ThreadPoolExecutor(batch) as readers:
        while True:
            for job in islice(jobs, batch - len(playing)):
                playing.append(_Playing(job, tracker.sibling(), readers))
                progress(1)
            if not playing:
                return
            moving = []
            for one in list(playing):
                if describer:
                    one.describe(describer, describe_every)
                if (sample := one.take()) is None:
                    playing.remove(one)
                    yield one.job.runs
                elif sample.rgb is None and sample.thermal is None:
                    one.record(
                        sample, [replace(result, score=0, state=State.UNCERTAIN) for result in one.tracker.results]
                    )
                else:
                    moving.append((one, sample))
            started = time.perf_counter()
            tracker.update_together([one.tracker for one, _ in moving], [(s.rgb, s.thermal, s.time) for _, s in moving])
            milliseconds = 1000 * (time.perf_counter() - started) / max(1, len(moving))
            for one, sample in moving:
                one.begin_targets(sample, len(one.job.runs[0].boxes))
                one.record(sample, one.tracker.results)
                for run in one.job.runs:
                    run.milliseconds.append(round(milliseconds, 3))
            progress(len(moving))
