"""Small YAML files that users write."""

from pathlib import Path
from typing import Any

import yaml

from ragtrack_core.errors import InputError

MAX_BYTES, MAX_DEPTH = 16_384, 16


def _check_plain(content: bytes) -> None:
    """Before loading, whose work aliases and deep nesting would multiply."""
    depth = 0
    for event in yaml.parse(content):
        if isinstance(event, yaml.AliasEvent):
            raise ValueError("YAML aliases are not accepted")
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES} bytes")
        _check_plain(content := path.read_bytes())
        if not isinstance(fields := yaml.safe_load(content), dict):
            raise ValueError("it does not hold `name: value` lines")
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    return fields
