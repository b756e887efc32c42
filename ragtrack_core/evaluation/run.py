"""One target's results over one recording, and the files that hold them."""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.files import write_text
from ragtrack_core.result import Result

FORMAT, VERSION = "ragtrack-run", 1


@dataclass
class Run:
    """Lists have an entry for each frame from `start` on. Another tracker's result file gives only boxes."""

    sequence: str
    start: int = 0
    boxes: Any = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    states: list[str] = field(default_factory=list)
    stamps: list[int] = field(default_factory=list)
    texts: list[tuple[int, str]] = field(default_factory=list)
    """Each description, with the frame from which it held."""
    milliseconds: list[float] = field(default_factory=list)
    """The step's time, or from stamp to detection in real time, for each frame that was processed."""
    dropped: int = 0
    settings: dict[str, Any] = field(default_factory=dict)

    def append(self, result: Result, stamp: int) -> None:
        if result.text != (self.texts[-1][1] if self.texts else ""):
            self.texts.append((self.start + len(self.boxes), result.text))
        self.boxes.append(result.box)
        self.scores.append(round(result.score, 4))
        self.states.append(str(result.state))
        self.stamps.append(stamp)

    @property
    def seen(self) -> np.ndarray:
        return np.array(self.states) == "tracking" if self.states else np.ones(len(self.boxes), bool)

    @property
    def is_finished(self) -> bool:
        return not self.settings.get("unfinished")

    def as_json(self) -> str:
        return json.dumps(
            {"format": FORMAT, "version": VERSION, **vars(self), "boxes": np.round(self.boxes, 2).tolist()}
        )

    def save(self, path: Path) -> None:
        write_text(path, self.as_json())

    def differences(self, settings: dict[str, Any]) -> list[str]:
        """The names of those of these settings that this run did not have. An unfinished run's input may be mended."""
        wanted = json.loads(json.dumps(settings))
        return [key for key in wanted if self.settings.get(key) != wanted[key] and (self.is_finished or key != "input")]

    @classmethod
    def load(cls, path: Path) -> "Run":
        try:
            content = json.loads(path.read_bytes())
            if (content["format"], content["version"]) != (FORMAT, VERSION):
                raise ValueError(f"this release reads {FORMAT} version {VERSION}")
            return cls(**{item.name: content[item.name] for item in fields(cls)})
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{path} is not a run's results ({error!r})") from error
