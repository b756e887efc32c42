"""What a live session tells the rest of the program."""

from dataclasses import dataclass, field, replace

from ragtrack_core.result import Result, State
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.sensors.pairing import Pair
from ragtrack_core.tracking.target import LOST_SECONDS, UNBACKED_SCORE


@dataclass(frozen=True)
class Update:
    """Every target on one frame."""

    pair: Pair
    frame: Frame
    results: list[Result]
    camera_status: dict[str, str]
    step_seconds: float
    words: dict[str, str] = field(default_factory=dict)
    """The user's own text for each target."""


def in_silence(result: Result, seconds: float) -> Result:
    """With no image, nothing is seen, whatever the last frame showed."""
    lost = result.state is State.LOST or seconds > LOST_SECONDS
    state, score = (State.LOST, 0.0) if lost else (State.UNCERTAIN, min(result.score, UNBACKED_SCORE))
    age = result.answer_age + seconds
    return replace(result, state=state, score=score, cameras=(), renewed=False, velocity=(0.0, 0.0), answer_age=age)
