"""The tiny network that says how far a carried box is off its target. `fitting/aligner.py` defines and fits it."""

from functools import cache
from pathlib import Path

from ragtrack_core.runtime.sessions import OnnxFunction

FORMAT = {"format": "ragtrack-aligner", "version": "1"}
SHIPPED = Path(__file__).with_name("aligner.onnx")


@cache
def load_aligner() -> OnnxFunction:
    """From cues and the box's extent to its offset in widths and heights, and the logarithms of its growth."""
    return OnnxFunction(str(SHIPPED), threads=1)
