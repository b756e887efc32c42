"""Several trackers' runs on one dataset, reduced to the figures of a report."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ragtrack_core.evaluation import metrics
from ragtrack_core.evaluation.run import Run
from ragtrack_core.io.footage import Sample

FORMAT, VERSION = "ragtrack-report", 1


@dataclass
class Evaluation:
    title: str
    benchmark: str | None
    truths: dict[str, np.ndarray]
    runs: dict[str, list[Run]]
    """By tracker; the first is the one that the report is about."""
    attributes: dict[str, set[str]] = field(default_factory=dict)
    footage: dict[str, Callable[[int], Iterator[Sample]]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def protocol(self) -> metrics.Protocol:
        return metrics.PROTOCOLS[self.benchmark]

    @cached_property
    def measured(self) -> dict[str, list[metrics.Measured]]:
        return {
            tracker: [metrics.measure(run, self.truths[run.sequence], self.protocol) for run in runs]
            for tracker, runs in self.runs.items()
        }

    def short_results(self) -> list[str]:
        return [
            f"{tracker}: {one.run.sequence} has {len(one.overlap)} of {frames} frames; scored on those"
            for tracker, measured in self.measured.items()
            for one in measured
            if len(one.overlap) < (frames := self.truths[one.run.sequence].shape[1] - one.run.start)
        ]

    def headline(self, tracker: str) -> dict[str, Any]:
        measured = self.measured[tracker]
        return {
            **metrics.scores(measured, self.protocol),
            **metrics.wrong_and_found(measured),
            "sequences": len(self.truths),
            "frames": sum(int(one.counted.sum()) for one in measured),
            "long_term": metrics.long_term(measured),
            "latency": metrics.latency(self.runs[tracker]),
        }

    def details(self) -> dict[str, Any]:
        trackers = {}
        for tracker, measured in self.measured.items():
            groups = {
                attribute: [one for one in measured if one.run.sequence in names]
                for attribute, names in sorted(self.attributes.items())
            }
            trackers[tracker] = {
                **self.headline(tracker),
                "curves": {k: v.round(4).tolist() for k, v in metrics.curves(measured, self.protocol).items()},
                "by_attribute": {k: metrics.scores(group, self.protocol) for k, group in groups.items() if group},
                "by_sequence": {k: metrics.scores(v, self.protocol) for k, v in metrics.by_sequence(measured).items()},
            }
        header = {"format": FORMAT, "version": VERSION, "title": self.title, "benchmark": self.benchmark}
        return {**header, "warnings": self.warnings, "trackers": trackers}
