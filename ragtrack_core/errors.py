"""Errors whose message is written for the user."""


class RagtrackError(Exception):
    """Base of every error that names its own cause."""


class InputError(RagtrackError, ValueError):
    """An image, box, text, file or setting cannot be used."""


class WeightsError(RagtrackError):
    """A model's weights are missing, damaged or of another network."""


class TargetNotFound(RagtrackError):
    """Nothing in the image matches the text."""


class InferenceError(RagtrackError):
    """The device failed or the network's output was not finite."""
