"""The slow half of a target: what to ask the network, and what to make of its answers."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from typing import NamedTuple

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


Looking = Generator[Query, Answer, Verdict]


class Policy(ABC):
    """Used by one thread at a time. It yields what it wants to ask the network, so that targets can share a batch."""

    references: References
    album: Album = ()
    every_frame = False
    """Whether it looks at repeated frames too, and offline at every frame however costly that is."""

    @abstractmethod
    def look(self, prediction: Prediction) -> Looking: ...


class Look(NamedTuple):
    """One piece of work for the network."""

    policy: Policy
    prediction: Prediction
    text: str


def answer(engine: Engine, looks: Sequence[Look]) -> list[Verdict]:
    """Run the looks to their verdicts, with all their questions in batches."""
    for look in looks:
        look.policy.references.use(engine, look.text)
    verdicts: dict[int, Verdict] = {}
    lookings = [look.policy.look(look.prediction) for look in looks]
    replies: dict[int, Answer | None] = dict.fromkeys(range(len(looks)))
    while replies:
        queries = {}
        for index, reply in replies.items():
            try:
                queries[index] = next(lookings[index]) if reply is None else lookings[index].send(reply)
            except StopIteration as end:
                verdicts[index] = end.value
        replies = dict(zip(queries, engine.step(list(queries.values())), strict=True)) if queries else {}
    return [verdicts[index] for index in range(len(looks))]
