"""Tables of numbers as people and programs save them, and box files among them."""

import csv
import math
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from ragtrack_core.errors import InputError

MAX_BYTES = 64 << 20
MAX_FRAMES = 5_000_000
_MISSING = re.compile(r"(?i:#?n/?a|null|none)|#[A-Z/0]+[!?]|$")
_NAMES = {"width": "w", "height": "h", "left": "x", "top": "y", "xmin": "x", "ymin": "y", "x1": "x", "y1": "y"}
_NAMES |= {"xmax": "x2", "ymax": "y2", "right": "x2", "bottom": "y2"}


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _cells(line: str) -> list[str]:
    separator = next((mark for mark in ";|\t," if mark in line and not (mark == "\t" and ",\t" in line)), None)
    if separator and '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    # Tabs also come in runs, to line columns up.
    cells = list(filter(None, cells)) if separator == "\t" else cells
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _number(cell: str) -> float:
    if _MISSING.fullmatch(cell := cell.strip("\"' ")):
        return math.nan
    return float(cell.replace("\N{MINUS SIGN}", "-").replace(",", "."))


def _name(cell: str) -> str:
    name = re.sub(r"\(.*\)|[\W_]", "", cell.lower())
    return _NAMES.get(name, name)


def _check_marks(path: Path, rows: list[list[str]]) -> None:
    """A comma inside a number is its decimal mark, unless it may be a thousands separator."""
    if commas := [cell for row in rows for cell in row if "," in cell]:
        others = [cell for row in rows for cell in row if "," not in cell]
        grouped = all(re.search(r"\d,\d{3}\s*$", cell) for cell in commas) and any(map(str.isdigit, others))
        if grouped or any("." in cell for cell in others):
            raise InputError(f"{path}: {commas[0]!r} is ambiguous; use one decimal mark and no thousands separators")


def read_table(path: Path, wanted: Collection[str]) -> tuple[list[str], np.ndarray]:
    """The header's names, if there is one, and the rows. Titles, comments and empty rows are skipped, and so is
    text in a column whose name is not wanted."""
    header: list[str] = []
    rows: list[list[float]] = []
    written: list[list[str]] = []
    for number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        cells = _cells(line)
        is_comment = line.startswith(("#", "%")) and not _MISSING.match(line)
        if not cells or (is_comment and rows):
            continue
        try:
            row = list(map(float, cells))
        except ValueError:
            if len(header) == len(cells) and set(header) & set(wanted):
                cells = [cell if name in wanted else "" for name, cell in zip(header, cells, strict=True)]
            try:
                row = list(map(_number, cells))
            except ValueError:
                names = list(map(_name, _cells(line)))
                # A first row with a typing mistake must not pass for a header, which would shift every frame.
                if (2 * sum(map(str.isdigit, names)) > len(names) and not is_comment) or (rows and names != header):
                    raise InputError(f"{path}, line {number}: {line[:60]!r} is not a row of numbers") from None
                header = names if set(names) & set(wanted) or not header else header
                continue
        if rows and len(row) != len(rows[0]):
            if not all(map(math.isnan, row)):
                raise InputError(f"{path}, line {number}: {len(row)} values, where earlier rows have {len(rows[0])}")
            row = [math.nan] * len(rows[0])
        rows.append(row)
        written.append(cells)
    if not rows:
        raise InputError(f"{path} holds no rows of numbers")
    _check_marks(path, written)
    return header if len(header) == len(rows[0]) else [], np.array(rows)


def read_boxes(path: Path, corners: bool = False) -> np.ndarray:
    """N x 4 as x, y, w, h, a row for each frame; NaN where a frame has none. `corners` means x1, y1, x2, y2."""
    header, rows = read_table(path, ("frame", "x", "y", "w", "h", "x2", "y2", "x3", "y3", "x4", "y4", "cx", "cy"))
    columns = dict(zip(header, rows.T, strict=False))
    if rows.shape[1] == 8 and "w" not in columns:
        low, high = rows.reshape(-1, 4, 2).min(1), rows.reshape(-1, 4, 2).max(1)
        return np.hstack([low, high - low])
    for names in (("x", "y", "w", "h"), ("x", "y", "x2", "y2"), ("cx", "cy", "w", "h")):
        if columns.keys() >= set(names):
            rows, corners = np.column_stack([columns[name] for name in names]), "x2" in names
            if "cx" in names:
                rows[:, :2] -= rows[:, 2:] / 2
            break
    if rows.shape[1] != 4:
        raise InputError(
            f"{path} has {rows.shape[1]} columns: give x,y,w,h, four corners, or a header such as frame,x,y,w,h"
        )
    boxes = np.hstack([rows[:, :2], rows[:, 2:] - rows[:, :2]]) if corners else rows
    return _spread(path, columns["frame"], boxes) if "frame" in columns else boxes


def _spread(path: Path, frames: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    if not ((frames >= 0) & (frames < MAX_FRAMES) & (frames % 1 == 0)).all() or len(set(frames)) < len(frames):
        raise InputError(f"{path}: frames must be distinct whole numbers from 0 to {MAX_FRAMES}")
    if frames.min() == 1 and frames.max() == len(frames):
        raise InputError(f"{path} seems to count frames from 1; the first frame is 0")
    spread = np.full((int(frames.max()) + 1, 4), np.nan)
    spread[frames.astype(int)] = boxes
    return spread


def format_boxes(boxes: np.ndarray, separator: str = ",") -> str:
    return "".join(separator.join(f"{value:.2f}" for value in box) + "\n" for box in boxes.tolist())
