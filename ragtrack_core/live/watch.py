"""Waiting for a target to appear: one search after another, each of the newest frame."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from ragtrack_core.errors import InputError, TargetNotFound
from ragtrack_core.language.choice import LEAST_CONFIDENCE, Vigil
from ragtrack_core.language.request import checked_text, parse
from ragtrack_core.live.findings import Findings
from ragtrack_core.result import Result

MAX_SECONDS = 24 * 3600


@dataclass(eq=False)
class Watch:
    text: str
    seconds: float = 0.0
    """The time limit; zero is none."""
    least_confidence: float = LEAST_CONFIDENCE
    start: bool = True
    """Follow what is found. Otherwise the choice is left to the caller."""
    add: bool = False
    on_findings: Callable[[Findings], object] = lambda findings: None
    """Called on the session's thread."""
    findings: Findings = field(default=Findings(), init=False)
    """The latest."""
    reply: Future[Result | None] = field(default_factory=Future, init=False)
    """The started target, or None if the choice is left."""

    def __post_init__(self) -> None:
        if not 0 <= self.seconds <= MAX_SECONDS:
            raise InputError(f"the time limit is from 0, for none, to {MAX_SECONDS} s, not {self.seconds:g}")
        self.text = checked_text(self.text)
        self.vigil = Vigil(parse(self.text), self.least_confidence)
        self.due = 0.0
        """The time of the earliest frame that the next search may take."""
        self.deadline = time.monotonic() + (self.seconds or float("inf"))

    def timed_out(self) -> TargetNotFound:
        return TargetNotFound(f"after {self.seconds:g} s: {self.vigil.refusal}", self.findings.candidates)
