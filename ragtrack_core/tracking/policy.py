"""The slow half of a target: what to ask the network, and what to make of its answers."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from typing import NamedTuple, TypeVar

from ragtrack_core.result import Box, State
from ragtrack_core.runtime.engine import Answer, Engine, Query
from ragtrack_core.tracking.album import Album
from ragtrack_core.tracking.motion import Prediction
from ragtrack_core.tracking.references import References


class Verdict(NamedTuple):
    state: State
    score: float
    cameras: tuple[str, ...]
    box: Box | None = None
    """Where the target is, or may be."""
    strength: float | None = None
    """The network's score for that box, by which the filter weighs it. Without one, the box is taken as it is."""
    renewed: bool = False
    edge: str = ""
    conclusive: bool = True
    """If not, the earlier verdict stands, and goes on ageing."""


T = TypeVar("T")
Looking = Generator[Query, Answer, Verdict]


class Policy(ABC):
    """Used by one thread at a time. It yields what it wants to ask the network, so that targets can share a batch."""

    references: References
    album: Album = ()
    every_frame = False
    """Whether it looks at repeated frames too, and offline at every frame however costly that is."""

    @abstractmethod
    def look(self, prediction: Prediction) -> Looking: ...

    def look_around(self) -> Generator[Query, Answer, None]:
        """After each look: whatever its verdict need not wait for."""
        yield from ()

    def aged(self, verdict: Verdict, seconds: float) -> Verdict:
        """What a verdict says about a frame that is this much later. Any thread may ask."""
        return verdict


class Look(NamedTuple):
    """One piece of work for the network."""

    policy: Policy
    prediction: Prediction
    text: str


def answer(engine: Engine, askers: Sequence[Generator[Query, Answer, T]]) -> list[T]:
    """Run each to its end, with all their questions in batches."""
    ends: dict[int, T] = {}
    replies: dict[int, Answer | None] = dict.fromkeys(range(len(askers)))
    while replies:
        queries = {}
        for index, reply in replies.items():
            try:
                queries[index] = next(askers[index]) if reply is None else askers[index].send(reply)
            except StopIteration as end:
                ends[index] = end.value
        replies = dict(zip(queries, engine.step(list(queries.values())), strict=True)) if queries else {}
    return [ends[index] for index in range(len(askers))]
