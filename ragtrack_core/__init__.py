"""Follow a target through RGB and thermal cameras with RAGTrack."""

from typing import TYPE_CHECKING, Any

from ragtrack_core.errors import (
    AmbiguousTarget,
    InferenceError,
    InputError,
    RagtrackError,
    TargetNotFound,
    WeightsError,
)
from ragtrack_core.result import Box, Candidate, Result, State

if TYPE_CHECKING:
    from ragtrack_core.tracking.tracker import Tracker

__version__ = "0.1.0"
__all__ = [
    "AmbiguousTarget",
    "Box",
    "Candidate",
    "InferenceError",
    "InputError",
    "RagtrackError",
    "Result",
    "State",
    "TargetNotFound",
    "Tracker",
    "WeightsError",
]


def __getattr__(name: str) -> Any:
    # Imported on demand, so that scoring and --help do not wait for torch.
    if name == "Tracker":
        from ragtrack_core.tracking.tracker import Tracker

        return Tracker
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
