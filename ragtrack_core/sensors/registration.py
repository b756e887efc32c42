"""The homography from thermal to RGB pixels, and its file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ragtrack_core.errors import InputError
from ragtrack_core.files import write_text
from ragtrack_core.sensors.frame import Size, scaling
from ragtrack_core.yaml_file import read_yaml

FORMAT, VERSION = "ragtrack-calibration", 1


@dataclass(frozen=True, eq=False)
class Registration:
    homography: np.ndarray
    """Thermal to RGB, between images of the sizes below; without them, between the images as they come."""
    rgb_size: Size | None = None
    thermal_size: Size | None = None

    def __post_init__(self) -> None:
        matrix = self.homography
        if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < 3:
            raise InputError("the homography must be an invertible 3x3 matrix")

    @classmethod
    def aligned(cls) -> "Registration":
        """Both cameras show the same view, at whatever resolution."""
        return cls(np.eye(3), (1, 1), (1, 1))

    @classmethod
    def load(cls, path: str | Path) -> "Registration":
        """A calibration file, or the word `aligned`."""
        if path == "aligned":
            return cls.aligned()
        fields = read_yaml(Path(path).expanduser())
        try:
            if "homography" not in fields:
                raise InputError("it has no `homography` key")
            if unknown := set(fields) - {"format", "version", "homography", "rgb_size", "thermal_size", "error_px"}:
                raise InputError(f"it has unknown keys: {', '.join(map(str, unknown))}")
            if (fields.get("format", FORMAT), str(fields.get("version", VERSION))) != (FORMAT, str(VERSION)):
                raise InputError(f"this release reads format {FORMAT}, version {VERSION}")
            sizes = (_size(fields.get(key)) for key in ("rgb_size", "thermal_size"))
            return cls(np.array(fields["homography"], float).reshape(3, 3), *sizes)
        except (ValueError, TypeError) as error:
            raise InputError(f"cannot use the calibration {path}: {error}") from error

    def save(self, path: Path, error: float) -> None:
        fields = {
            "format": FORMAT,
            "version": VERSION,
            "homography": (self.homography / self.homography[2, 2]).tolist(),
            "rgb_size": self.rgb_size,
            "thermal_size": self.thermal_size,
            "error_px": round(float(error), 2),
        }
        write_text(path, yaml.safe_dump(fields, sort_keys=False, default_flow_style=None))

    def to_thermal(self, rgb_size: Size, thermal_size: Size) -> np.ndarray | None:
        """The homography from RGB to thermal pixels at these resolutions; None when it changes nothing."""
        to_rgb = scaling(self.rgb_size or rgb_size, rgb_size) @ self.homography
        matrix = scaling(self.thermal_size or thermal_size, thermal_size) @ np.linalg.inv(to_rgb)
        return None if rgb_size == thermal_size and np.abs(matrix - np.eye(3)).max() < 1e-9 else matrix


def _size(value: Any) -> Size | None:
    if value is None:
        return None
    if not isinstance(value, list) or len(value) != 2 or min(map(int, value)) < 1:
        raise InputError(f"a size is [width, height], not {value!r}")
    return int(value[0]), int(value[1])
