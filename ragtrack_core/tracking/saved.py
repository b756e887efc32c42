"""A target in a file: safetensors, with its views as tensors and the rest as JSON. Nothing in it can run."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ragtrack_core.errors import InputError
from ragtrack_core.files import replacing
from ragtrack_core.language.request import MAX_TEXT_LENGTH, checked_text
from ragtrack_core.result import Box
from ragtrack_core.sensors.decode import check_size
from ragtrack_core.sensors.frame import Frame, Size, View
from ragtrack_core.tracking.album import MOST_VIEWS, SIDE, Album, Snapshot

FORMAT, VERSION = "ragtrack-target", "1"
MAX_BYTES = 8 << 20


def _read(path: Path) -> tuple[dict[str, str], dict[str, np.ndarray]]:
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is not a saved target: those have at most {MAX_BYTES >> 20} MB")
    try:
        with safe_open(path, "np") as file:
            if (metadata := file.metadata() or {}).get("format") != FORMAT:
                raise InputError(f"{path} is not a saved target")
            return metadata, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, TypeError) as error:
        raise InputError(f"{path} is cut off or is not a saved target ({error})") from error


def _snapshot(index: int, box: list[float], tensors: dict[str, np.ndarray]) -> Snapshot:
    views = {camera: View(tensors[name]) for camera in ("rgb", "thermal") if (name := f"{index}.{camera}") in tensors}
    if {(view.pixels.shape, view.pixels.dtype.name) for view in views.values()} != {((SIDE, SIDE, 3), "uint8")}:
        raise ValueError(f"view {index} is missing or is no picture")
    return Snapshot(Frame(views, (SIDE, SIDE)), Box.checked(box, (SIDE, SIDE)))


@dataclass(frozen=True)
class SavedTarget:
    id: str
    words: str
    text: str
    confidence: float
    box: Box
    """Where it was last tracked."""
    frame_size: Size
    album: Album

    def as_bytes(self) -> bytes:
        fields = {name: value for name, value in vars(self).items() if name != "album"}
        fields |= {"text": self.text[:MAX_TEXT_LENGTH], "boxes": [one.box for one in self.album]}
        views = ((index, *item) for index, one in enumerate(self.album) for item in one.frame.views.items())
        tensors = {f"{index}.{camera}": np.ascontiguousarray(view.pixels) for index, camera, view in views}
        return save(tensors, {"format": FORMAT, "version": VERSION, "target": json.dumps(fields, default=float)})

    def save(self, path: Path) -> None:
        if path.exists():
            try:
                _read(path)
            except InputError:
                raise InputError(f"{path} exists and is not a saved target, so it is not replaced") from None
        try:
            with replacing(path) as draft:
                draft.write_bytes(self.as_bytes())
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error

    @classmethod
    def load(cls, path: Path) -> "SavedTarget":
        metadata, tensors = _read(path)
        if metadata.get("version") != VERSION:
            raise InputError(f"{path} has version {metadata.get('version')!r:.20}; this release reads {VERSION}")
        try:
            fields = json.loads(metadata["target"])
            width, height = map(int, fields["frame_size"])
            check_size(width, height)
            box, confidence = Box(*map(float, fields["box"])), float(fields["confidence"])
            is_sound = all(map(math.isfinite, box)) and min(box[2:]) > 0 and 0 <= confidence <= 1
            if not (is_sound and 0 < len(fields["boxes"]) <= MOST_VIEWS):
                raise ValueError("its box, confidence or number of views is out of range")
            album = tuple(_snapshot(index, one, tensors) for index, one in enumerate(fields["boxes"]))
            texts = checked_text(fields["words"]), checked_text(fields["text"])
            return cls(
                str(int(fields["id"])), *texts, confidence, box.clipped((width, height), 2), (width, height), album
            )
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(f"{path} is a damaged saved target ({error!r:.200})") from error
