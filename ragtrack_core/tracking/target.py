"""One followed target, and running many of them through shared passes of the network."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace

from ragtrack_core.result import Box, Result, State
from ragtrack_core.runtime.engine import Answer, Engine, Query
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.references import References, Template

UPDATE_INTERVAL, UPDATE_THRESHOLD = 5, 0.65
Following = Generator[Query, Answer, None]


class Target(ABC):
    """A policy is a subclass. It yields what it wants to ask the network, so that targets can share a batch."""

    def __init__(self, engine: Engine, frame: Frame, box: Box, text: str = "", id: str = "1") -> None:
        self.config = engine.config
        self.words = text
        """The user's own text."""
        self.frame_size = frame.size
        self.frames = 0
        first = self._template(frame, box)
        self.references = References(engine, first, text)
        self.result = Result(box, 1.0, State.TRACKING, id, text, tuple(first.crops), renewed=True)

    def describe(self, text: str) -> None:
        self.references.set_text(text)
        self.result = replace(self.result, text=text)

    def with_words(self, description: str) -> str:
        """The text to follow once the describer has said this; the user's words stay, and come first."""
        if self.words.lower() in description.lower():
            return description
        return f"{self.words.rstrip('. ')}; {description}"

    def follow(self, engine: Engine, frame: Frame) -> Following:
        if engine is not self.references.engine:
            self.references.engine = engine
            self.references.reset()
        if frame.size != self.frame_size:
            self._rescale(frame.size[0] / self.frame_size[0], frame.size[1] / self.frame_size[1])
            self.frame_size = frame.size
        self.frames += 1
        return self._follow(frame)

    def _rescale(self, x: float, y: float) -> None:
        self.result = replace(self.result, box=self.result.box.scaled(x, y))

    def _report(self, box: Box, score: float, state: State, cameras: Iterable[str], renewed: bool = False) -> None:
        self.result = Result(box, score, state, self.result.id, self.result.text, tuple(cameras), renewed)

    @abstractmethod
    def _template(self, frame: Frame, box: Box) -> Template: ...

    @abstractmethod
    def _follow(self, frame: Frame) -> Following: ...


def advance(engine: Engine, moves: Sequence[tuple[Target, Frame]]) -> None:
    """Move each target to its frame, answering all their questions in batches."""
    waiting = [(steps, next(steps, None)) for steps in (target.follow(engine, frame) for target, frame in moves)]
    while asking := [(steps, query) for steps, query in waiting if query is not None]:
        answers = engine.step([query for _, query in asking])
        waiting = [(steps, _resume(steps, answer)) for (steps, _), answer in zip(asking, answers, strict=True)]


def _resume(steps: Following, answer: Answer) -> Query | None:
    try:
        return steps.send(answer)
    except StopIteration:
        return None
