"""The tiny network that says how far a carried box is off its target. `fitting/aligner.py` defines and fits it."""

from functools import cache
from pathlib import Path

from ragtrack_core.errors import WeightsError
from ragtrack_core.runtime.sessions import OnnxFunction

FORMAT = {"format": "ragtrack-aligner", "version": "1"}
SHIPPED = Path(__file__).with_name("aligner.onnx")


@cache
def load_aligner(path: Path = SHIPPED) -> OnnxFunction:
    """From cues and the box's extent to its offset in widths and heights, and the logarithms of its growth."""
    aligner = OnnxFunction(str(path), threads=1)
    if not FORMAT.items() <= aligner.metadata.items():
        raise WeightsError(f"{path} is not a {FORMAT['format']} file of version {FORMAT['version']}")
    return aligner
