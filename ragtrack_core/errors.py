"""Errors whose message is written for the user."""

from collections.abc import Sequence
from typing import Any


def first_line(error: BaseException) -> str:
    return (str(error).strip() or repr(error)).splitlines()[0].strip()


class RagtrackError(Exception):
    """Base of every error that names its own cause."""


class InputError(RagtrackError, ValueError):
    """An image, box, text, file or setting cannot be used."""


class WeightsError(RagtrackError):
    """A model's weights are missing, damaged or of another network."""


class TargetNotFound(RagtrackError):
    """Nothing in the image matches the text, or more than one thing does."""

    def __init__(self, message: str, candidates: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.candidates = list(candidates)
        """What came closest, best first."""


class AmbiguousTarget(TargetNotFound):
    """Several things match the text about equally."""


class InferenceError(RagtrackError):
    """The device failed or the network's output was not finite."""
