"""What to train, on what, and how: a YAML file with these fields."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import yaml

from ragtrack_core.errors import InputError
from ragtrack_core.yaml_file import read_yaml

VERSION = 1
BUILT_IN = Path(__file__).with_name("recipes")


@dataclass(frozen=True)
class Recipe:
    version: int = VERSION
    start: str = "small"
    """small, base, a weights file, the authors' checkpoint or pretraining file, or `dinov2` for an untrained small."""
    steps: int = 1000
    minutes: float = 0.0
    """Above zero, the run takes this long instead of `steps`, and the schedule follows the clock."""
    batch: int = 8
    """Samples in a step, over all processes. Each is two templates and `searches` search crops."""
    accumulate: int = 0
    """Each process takes its share of a batch in this many parts. Zero takes as few as its memory allows."""
    searches: int = 2
    learning_rate: float = 1e-4
    backbone_factor: float = 0.1
    """The learning rate's share for pretrained tensors."""
    lora_factor: float = 0.35
    weight_decay: float = 1e-4
    warmup_steps: int = 0
    schedule: str = "cosine"
    """cosine, or step: a tenth from halfway."""
    clip_norm: float = 1.0
    average_weights: bool = True
    freeze_batch_norm: bool = False
    neighbour_weight: float = 0.3
    """The share of the box loss taken at a cell beside the true one. Zero is the paper's loss."""
    text_dropout: float = 0.3
    wrong_text: float = 0.1
    """The share of samples given another's text, so that a wrong description does no harm."""
    frame_gap: int = 12
    """The typical distance in frames between the first template and the rest."""
    synthesis: float = 1.0
    """From 0 to 1: how often pasting, look-alikes, occluders and failing cameras are used."""
    light_passes: float = 0.0
    """The weight of a light pass, on a further crop, beside each full one's."""
    one_stream: float = 0.0
    """The share of samples that have one camera, in one stream."""
    exits: float = 0.0
    """The share of search crops that the image's edge runs through, cutting the target off or leaving it outside."""
    set_weights: dict[str, float] = field(default_factory=dict)
    """The share of samples from each set of a training pack; unnamed sets get 0.1."""
    checkpoint_every: int = 100
    validate_every: int = 500
    seed: int = 0

    def __post_init__(self) -> None:
        counts = ("steps", "batch", "searches", "checkpoint_every", "validate_every")
        shares = ("neighbour_weight", "text_dropout", "wrong_text", "synthesis", "light_passes", "one_stream", "exits")
        rules = {
            f"this release reads recipes of version {VERSION}": self.version == VERSION,
            "accumulate must not be negative": self.accumulate >= 0,
            "minutes must be from 0 to a year": 0 <= self.minutes <= 366 * 24 * 60,
            "schedule is cosine or step": self.schedule in ("cosine", "step"),
            "learning_rate must be above 0 and below 1": 0 < self.learning_rate < 1,
            **{f"{name} must be at least 1": getattr(self, name) >= 1 for name in counts},
            **{f"{name} must be from 0 to 1": 0 <= getattr(self, name) <= 1 for name in shares},
        }
        for rule, holds in rules.items():
            if not holds:
                raise InputError(rule)

    @classmethod
    def load(cls, name: str, overrides: dict[str, Any] | None = None) -> "Recipe":
        path = BUILT_IN / f"{name}.yaml" if (BUILT_IN / f"{name}.yaml").is_file() else Path(name)
        values, defaults = read_yaml(path) | (overrides or {}), cls()
        if unknown := set(values) - {item.name for item in fields(cls)}:
            raise InputError(f"the recipe {name} has unknown fields: {', '.join(map(str, unknown))}")
        return cls(**{key: _typed(key, value, getattr(defaults, key)) for key, value in values.items()})


def _typed(key: str, value: Any, default: Any) -> Any:
    """YAML reads 1e-4 as text and 1 as a whole number; the default's type decides."""
    try:
        if isinstance(default, dict):
            return {str(name): float(share) for name, share in value.items()}
        if isinstance(default, bool):
            return {True: True, False: False}[yaml.safe_load(value) if isinstance(value, str) else value]
        typed = type(default)(value)
        if value is None or (typed != value and isinstance(value, float)):
            raise ValueError
        return typed
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, yaml.YAMLError):
        raise InputError(f"the recipe's {key} must be of type {type(default).__name__}, not {value!r}") from None
