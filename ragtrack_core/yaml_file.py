"""Small YAML files that users write."""

from pathlib import Path
from typing import Any

import yaml

from ragtrack_core.errors import InputError

MAX_BYTES = 16_384


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES} bytes")
        content = path.read_bytes()
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(content)):
            raise ValueError("YAML aliases are not accepted")
        if not isinstance(fields := yaml.safe_load(content), dict):
            raise ValueError("it does not hold `name: value` lines")
    except (OSError, ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    return fields
