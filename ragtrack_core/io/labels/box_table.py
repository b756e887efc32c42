"""Boxes in a table: a row for each frame, or rows that name their frame."""

import math
import re
from pathlib import Path

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.io.labels import columns
from ragtrack_core.io.labels.tracks import ABSENT, MAX_FRAMES, UNLABELLED, Frames, Label, Labels
from ragtrack_core.io.tables import Table, number, read_table, read_text

_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False, "": None}
_TIME = re.compile(r"time|stamp|sec|^(t|ts|ms|ns)$")
_MEASURES = re.compile(r"area|score|conf|width|height|size")


def read_box_table(path: Path, corners: bool, footage: Frames) -> Labels | np.ndarray:
    if (plain := _four_plain_columns(path)) is not None:
        return columns.as_boxes("corners" if corners else "size", plain)
    table = read_table(path, columns.is_known)
    if not table.header:
        return _bare(table, corners, footage)
    form, used = columns.box_columns(table)
    boxes = columns.as_boxes(form, table.numbers(used))
    if form == "corners" and (turned := np.flatnonzero((boxes[:, 2:] < 0).any(1))).size:
        raise table.error(table.rows[turned[0]], "the second corner is left of or above the first")
    boxes[_flags(table, columns.GONE, True) | _flags(table, columns.THERE, False)] = ABSENT
    if (frames := _frames(table)) is None:
        _check_order(table, used, footage)
        return _with_gaps(table, boxes, footage)
    tracks, kinds = (_ids(table, names) for names in (columns.TRACK, columns.KIND))
    if len(set(tracks)) == len(tracks) > 1 and columns.find(table, columns.TRACK[:-1]) is None:
        tracks = [""] * len(tracks)  # A plain `id` that never repeats numbers the rows.
    first = 0 if "xtl" in table.names else 1 if "bbleft" in table.names and 0 not in frames else None
    labels = list(map(Label, frames, boxes.tolist(), tracks, kinds))
    return Labels(labels, first if isinstance(frames[0], int) else None)


def _four_plain_columns(path: Path) -> np.ndarray | None:
    """Benchmarks have hundreds of such files, which numpy reads ten times as fast."""
    lines = read_text(path).rstrip().splitlines()
    try:
        values = np.loadtxt(
            lines or ["-"], delimiter="," if lines and "," in lines[0] else None, comments=None, ndmin=2
        )
    except ValueError:
        return None
    return values if values.shape == (len(lines), 4) else None


def _bare(table: Table, corners: bool, footage: Frames) -> Labels | np.ndarray:
    if table.width not in (4, 8, 9, 10):
        advice = "give x,y,w,h, four corners, MOT's columns, or a header such as frame,x,y,w,h"
        raise InputError(f"{table.path} has {table.width} columns: {advice}")
    values = table.numbers(range(min(table.width, 8)))
    like_mot = table.width > 4 and (values[:, :2] % 1 == 0).all() and (np.abs(values[:, 6]) <= 1).all()
    if table.width > 8 and like_mot:
        return _mot(table, values)
    if table.width > 8 or (like_mot and (values[:, 0] >= 1).all() and len(set(values[:, 0])) > 1):
        raise InputError(f"{table.path} has {table.width} columns of unclear meaning; add a header that names them")
    form = "polygon" if table.width == 8 else "corners" if corners else "size"
    return _with_gaps(table, columns.as_boxes(form, values), footage)


def _mot(table: Table, values: np.ndarray) -> Labels:
    """Frame from 1, id, x, y, w, h, and 0 for a box that is not to be considered."""
    frames = _whole_numbers(table, 0)
    labels = [
        Label(frame, box if considered else UNLABELLED, f"{track:.0f}")
        for frame, (_, track, *box, considered, _) in zip(frames, values.tolist(), strict=True)
    ]
    return Labels(labels, min(1, *frames), range(min(frames), max(frames)))


def _whole_numbers(table: Table, column: int) -> list[int]:
    values = table.numbers([column])[:, 0]
    if (bad := np.flatnonzero(~((values >= 0) & (values < MAX_FRAMES) & (values == np.floor(values))))).size:
        raise table.error(table.rows[bad[0]], f"frames must be whole numbers from 0 to {MAX_FRAMES}")
    return values.astype(int).tolist()


def _frames(table: Table) -> list[int] | list[str] | None:
    for names in (columns.FRAME, columns.IMAGE):
        if (column := columns.find(table, names)) is None:
            continue
        texts = table.texts(column)
        if any(number(text) is not None for text in texts if text) or not all(texts):
            return _whole_numbers(table, column)
        if len(set(texts)) > 1 or len(texts) == 1:  # One name throughout is the video's.
            return texts
    return None


def _ids(table: Table, names: tuple[str, ...]) -> list[str]:
    if (column := columns.find(table, names)) is None:
        return [""] * len(table.rows)
    return [row.cells[column].removesuffix(".0") if column < len(row.cells) else "" for row in table.rows]


def _flags(table: Table, names: tuple[str, ...], value: bool) -> np.ndarray:
    texts = [text.lower() for text in _ids(table, names)]
    if odd := next((row for row, text in zip(table.rows, texts, strict=True) if text not in _FLAGS), None):
        raise table.error(odd, f"{table.header[columns.find(table, names) or 0]!r} must be 0 or 1")
    return np.array([_FLAGS[text] is value for text in texts])


def _check_order(table: Table, used: list[int], footage: Frames) -> None:
    """With no frame column, rows are frames. Another column may say that they are not."""
    if 1 < len(set(tracks := _ids(table, columns.TRACK))) < len(tracks):
        raise InputError(f"{table.path} has several tracks but no `frame` column")
    for column, name in enumerate(table.names):
        if column in used or _MEASURES.search(name) or (columns.is_known(name) and name != "id"):
            continue
        cells = [row.cells[column] if column < len(row.cells) else "" for row in table.rows]
        values = np.array([math.nan if (value := number(cell)) is None else value for cell in cells])
        steps, whole = np.diff(values), (values == np.floor(values)).all()
        counts_rows = whole and values[0] in (0, 1) and (steps == 1).all()
        is_order = len(steps) and ((steps > 0).all() or (steps < 0).all()) and whole or _TIME.search(name)
        if is_order and not counts_rows and (len(values) != footage.total or (steps < 0).any()):
            raise InputError(
                f"{table.path}: by the column {table.header[column]!r}, its rows may not be one for each frame; "
                "name that column `frame` if it counts frames, and otherwise add one that does"
            )


def _with_gaps(table: Table, boxes: np.ndarray, footage: Frames) -> np.ndarray:
    """An empty row may be a frame with no label, or only a space. The number of frames tells which."""
    if all(at == len(boxes) for at, _ in table.gaps):
        return boxes
    cells, total = [(at, row) for at, row in table.gaps if row.cells], footage.total
    for gaps in ([], cells, table.gaps):
        inner = [at for at, _ in gaps if at < len(boxes)]
        if total is not None and len(boxes) + len(inner) <= total <= len(boxes) + len(gaps):
            return np.insert(boxes, [at for at, _ in gaps][: total - len(boxes)], np.nan, 0)
    if cells and cells[0][0] < len(boxes):
        raise table.error(cells[0][1], "this empty row may or may not be a frame; write NaN in it, or remove it")
    return boxes
