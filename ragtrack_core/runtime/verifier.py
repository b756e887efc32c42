"""From named evidence to a calibrated probability: a small network that a script in `fitting/` fits."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ragtrack_core.errors import WeightsError
from ragtrack_core.files import write_text

FORMAT, VERSION = "ragtrack-verifier", 1
_ARRAYS = ("low", "high", "hidden", "hidden_bias", "output", "output_bias")


@dataclass(frozen=True, eq=False)
class Verifier:
    names: list[str]
    low: np.ndarray
    high: np.ndarray
    """Evidence is held within the range that the fitting saw."""
    hidden: np.ndarray
    hidden_bias: np.ndarray
    output: np.ndarray
    output_bias: np.ndarray

    def probability(self, evidence: Mapping[str, float]) -> float:
        values = np.array([evidence[name] for name in self.names]).clip(self.low, self.high)
        logit = np.tanh(values @ self.hidden + self.hidden_bias) @ self.output + self.output_bias
        return float(1 / (1 + np.exp(-logit)))

    def save(self, path: Path) -> None:
        arrays = {name: getattr(self, name).astype(float).round(5).tolist() for name in _ARRAYS}
        write_text(path, json.dumps({"format": FORMAT, "version": VERSION, "names": self.names, **arrays}) + "\n")


@cache
def load_verifier(path: Path) -> Verifier:
    fields = json.loads(path.read_bytes())
    if (fields.get("format"), fields.get("version")) != (FORMAT, VERSION):
        raise WeightsError(f"{path} is not a {FORMAT} file of version {VERSION}")
    return Verifier(fields["names"], *(np.array(fields[name]) for name in _ARRAYS))
