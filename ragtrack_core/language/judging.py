"""The small verifiers that turn evidence about a text or a click into a probability. `fitting/` fits them."""

from collections.abc import Mapping
from pathlib import Path

from ragtrack_core.runtime.verifier import load_verifier

JUDGES = Path(__file__).with_name("judges")


def judge(name: str, evidence: Mapping[str, float]) -> float:
    return load_verifier(JUDGES / f"{name}.json").probability(evidence)
