"""Tables of numbers as people and programs save them, and box files among them."""

import math
import re
from pathlib import Path

import numpy as np

from ragtrack_core.errors import InputError

MAX_BYTES = 64 << 20
MAX_FRAMES = 5_000_000
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-"}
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
    """Beside semicolons or tabs, a comma inside a number is its decimal mark."""
    if '"' in line or "'" in line:
        line = re.sub(r'"(-?\d+),(\d+)"', r"\1.\2", line).replace('"', "").replace("'", "")
    for separator in ";|\t":
        if separator in line and ",\t" not in line:
            cells = line.replace(",", ".").split(separator)
            return line.replace(",", ".").split() if separator == "\t" and "" in cells and any(cells) else cells
    return line.split(",") if "," in line else line.split()


def _number(cell: str) -> float:
    return math.nan if cell.strip().lower() in _MISSING else float(cell.replace("\N{MINUS SIGN}", "-"))


def read_table(path: Path) -> tuple[list[str], np.ndarray]:
    """The header's lower-case names, if there is one, and the rows. Titles, comments and empty rows are skipped."""
    header: list[str] = []
    rows: list[list[float]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = line.strip()
        cells = _cells(line)
        while cells and not cells[-1].strip():
            cells.pop()
        if not cells or (line[0] in "#%" and rows and not line.lower().startswith("#n/a")):
            continue
        try:
            row = list(map(float, cells))
        except ValueError:
            try:
                row = list(map(_number, cells))
            except ValueError:
                names = [re.sub(r"\(.*\)|[\W_]", "", cell.lower()) for cell in cells]
                # A first row with a typing mistake must not pass for a header, which would shift every frame.
                mostly_numbers = 2 * sum(name.isdigit() for name in names) > len(names) and line[0] not in "#%"
                if mostly_numbers or (rows and names != header):
                    raise InputError(f"{path}, line {number}: {line[:60]!r} is not a row of numbers") from None
                header = names
                continue
        if rows and len(row) != len(rows[0]):
            if not all(map(math.isnan, row)):
                raise InputError(f"{path}, line {number}: {len(row)} values, where earlier rows have {len(rows[0])}")
            row = [math.nan] * len(rows[0])
        rows.append(row)
    if not rows:
        raise InputError(f"{path} holds no rows of numbers")
    return header if len(header) == len(rows[0]) else [], np.array(rows)


def read_boxes(path: Path, corners: bool = False) -> np.ndarray:
    """N x 4 as x, y, w, h, a row for each frame; NaN where a frame has none. `corners` means x1, y1, x2, y2."""
    header, rows = read_table(path)
    columns = {_NAMES.get(name, name): values for name, values in zip(header, rows.T, strict=False)}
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
