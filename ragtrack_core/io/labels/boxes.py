"""Reading a box file of any format, and writing plain ones."""

from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.io.labels.box_table import read_box_table
from ragtrack_core.io.labels.exports import read_coco, read_cvat
from ragtrack_core.io.labels.tracks import Choice, Frames, Labels, Length, boxes_by_frame
from ragtrack_core.io.tables import read_text

_EXPORTS = {".xml": read_cvat, ".json": read_coco}


def _export(path: Path) -> Labels:
    text = read_text(path)
    try:
        return _EXPORTS[path.suffix.lower()](text.lstrip())
    except KeyError as error:
        raise InputError(f"{path}: an entry lacks or refers to {error}") from error
    except (ValueError, TypeError, AttributeError, OverflowError, ParseError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error


def read_boxes(path: Path, frames: Frames = Length(), choice: Choice = Choice(), corners: bool = False) -> np.ndarray:
    """N x 4 as x, y, w, h: zeros where the target is absent, and NaN where a frame has no label.

    With `corners`, four columns without a header are x1, y1, x2, y2. A file that names its frames is filled up to
    the footage's length.
    """
    read = _export(path) if path.suffix.lower() in _EXPORTS else read_box_table(path, corners, frames)
    if isinstance(read, np.ndarray):
        if choice.track is not None:
            raise InputError(f"{path} has no frame and track columns for --track to choose by")
        return read
    try:
        boxes = boxes_by_frame(read, frames, choice)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return np.vstack([boxes, np.full((max(0, (frames.total or 0) - len(boxes)), 4), np.nan)])


def read_truth(path: Path, frames: Frames, choice: Choice, corners: bool = False) -> np.ndarray:
    boxes = read_boxes(path, frames, choice, corners)
    if np.isinf(boxes).any():
        raise InputError(f"{path}: frame {np.isinf(boxes).any(1).argmax()} has an infinite value")
    boxes[np.isnan(boxes).any(1)] = np.nan
    if len(present := boxes[(boxes[:, 2:] > 0).all(1)]) and (present[:, 2:] <= 1).all():
        raise InputError(f"{path}: no box is over a pixel in size; give pixels, and not fractions of the image")
    return boxes


def format_boxes(boxes: np.ndarray, separator: str = ",") -> str:
    return "".join(separator.join(f"{value:.2f}" for value in box) + "\n" for box in boxes.tolist())
