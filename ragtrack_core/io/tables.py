"""Tables as people and programs save them: their header, if they have one, and their rows."""

import csv
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ragtrack_core.errors import InputError

MAX_BYTES = 64 << 20
_SEPARATORS = ",;\t| "
_LINES_TO_JUDGE = 30
_MOST_COLUMNS = 1000
_EMPTY = frozenset(("", "-"))
_MISSING = re.compile(r"(?i:#?n/?a|null|none|<na>)|#[A-Z/0]+[!?]|-?$")
_UNIT = re.compile(r"(?i)[(\[]?(px|pixels?)[)\]]?")
_SCALED = re.compile(r"percent|norm|rel|frac|\b[cm]?m\b|deg")
_SUMMARY = re.compile(r"(?i)(grand |sub)?totals?|sum|mean|average")


class Row(NamedTuple):
    line: int
    cells: list[str]
    """A blank line has no cells."""

    @property
    def is_empty(self) -> bool:
        return _EMPTY.issuperset(self.cells)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def number(cell: str) -> float | None:
    """NaN for a missing value, and None for text."""
    try:
        return float(cell.strip("'").replace("\N{MINUS SIGN}", "-").replace(",", "."))
    except ValueError:
        return math.nan if _MISSING.fullmatch(cell) else None


def column_name(cell: str) -> str:
    """Lower case, without punctuation. A remark in brackets goes too, unless it names another unit than pixels."""
    name = cell.lower().lstrip("#% ").replace("%", "percent")
    return re.sub(r"[\W_]", "", name if _SCALED.search(name) else re.sub(r"\(.*\)|\[.*\]|[ _]px$", "", name))


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    """As written; empty if there is none."""
    rows: list[Row]
    gaps: list[tuple[int, Row]]
    """Blank lines and rows of empty cells, each with the number of rows before it."""

    @property
    def names(self) -> list[str]:
        return list(map(column_name, self.header))

    @property
    def width(self) -> int:
        return len(self.header or self.rows[0].cells)

    def error(self, row: Row, cause: str) -> InputError:
        return InputError(f"{self.path}, line {row.line}: {cause}")

    def texts(self, column: int) -> list[str]:
        if short := next((row for row in self.rows if len(row.cells) <= column), None):
            raise self.error(short, f"{len(short.cells)} values, where the header has {self.width}")
        return [row.cells[column] for row in self.rows]

    def numbers(self, columns: list[int] | range) -> np.ndarray:
        """Rows x columns, with NaN for missing values."""
        texts = [self.texts(column) for column in columns]
        try:
            return np.array(texts, float).T
        except ValueError:
            values = [list(map(number, column)) for column in texts]
        for column, cells in zip(values, texts, strict=True):
            if None in column:
                raise self.error(self.rows[at := column.index(None)], f"{cells[at][:40]!r} is not a number")
        self._check_marks([cell for column in texts for cell in column])
        return np.array(values).T

    def _check_marks(self, cells: list[str]) -> None:
        """A comma inside a number is its decimal mark, unless it may be a thousands separator."""
        if commas := [cell for cell in cells if "," in cell]:
            others = [cell for cell in cells if "," not in cell]
            grouped = all(re.search(r"\d,\d{3}$", cell) for cell in commas) and any(map(str.isdigit, others))
            if grouped or any("." in cell for cell in others):
                advice = "use one decimal mark and no thousands separators"
                raise InputError(f"{self.path}: {commas[0]!r} is ambiguous; {advice}")


def _split(lines: list[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    for cells in reader:
        cells = list(map(str.strip, cells))
        yield Row(start, cells if cells != [""] else [])
        start = reader.line_num + 1


def _numeric(cells: list[str]) -> int:
    return sum(number(cell) is not None for cell in cells if cell)


def _separator(lines: list[str], knows: Callable[[str], bool]) -> str:
    """The one that yields the most numbers and known names."""
    sample = list(islice(filter(str.strip, lines), _LINES_TO_JUDGE))

    @cache
    def merit(separator: str) -> int:
        if not any(separator in line for line in sample):
            return 0
        cells = [cell for row in _split(sample, separator) for cell in row.cells[:_MOST_COLUMNS]]
        return _numeric(cells) + sum(knows(column_name(cell)) for cell in cells)

    # Words in a note are no columns, so spaces count only where little else separates.
    best = max(_SEPARATORS[:-1], key=merit)
    return " " if merit(" ") > 1.5 * merit(best) else best


def _is_comment(row: Row) -> bool:
    return bool(row.cells) and row.cells[0].startswith(("#", "%")) and not _MISSING.fullmatch(row.cells[0])


def _is_data(row: Row) -> bool:
    """A first row with a typing mistake counts: as a title, it would shift every frame."""
    numbers = _numeric(row.cells)
    return not _is_comment(row) and (numbers >= 4 or 2 * numbers > sum(map(bool, row.cells)))


def _header(opening: list[Row], first: Row, separator: str, knows: Callable[[str], bool]) -> Row | None:
    """Among the lines before the first row: the one with the most known names, or else any that fits the rows."""

    def known(row: Row) -> int:
        return sum(knows(column_name(cell)) for cell in row.cells)

    named = [row for row in opening if known(row) >= 2]
    for row in (row for row in opening if len(row.cells) == 1):  # It may have a separator of its own.
        words = Row(row.line, re.split(r"[\s,;|]+", row.cells[0].lstrip("#% ")))
        named += [words] * (3 * known(words) > 2 * len(words.cells) >= 6)
    if named:
        line, cells = max(reversed(named), key=known)
        return Row(line, cells[separator == " " and cells[0] in ("#", "%") and len(cells) > len(first.cells) :])
    last = next((row for row in reversed(opening) if not row.is_empty), None)
    if last is None or _is_comment(last) or sum(map(bool, last.cells)) != sum(map(bool, first.cells)):
        return None
    is_title = separator == " " and (last is not opening[-1] or _numeric(last.cells))
    return None if is_title else last


def _without_padding(rows: list[Row], separator: str) -> list[Row]:
    """Tabs come in runs, to line columns up, and spreadsheets add columns that are empty from top to bottom."""
    if separator == "\t" and len({sum(map(bool, row.cells)) for row in rows}) == 1:
        return [Row(line, list(filter(None, cells))) for line, cells in rows]
    if all(all(row.cells) for row in rows):
        return rows
    used = {index for row in rows for index, cell in enumerate(row.cells) if cell}
    return [Row(line, [cell for index, cell in enumerate(cells) if index in used]) for line, cells in rows]


def _read_rows(path: Path, knows: Callable[[str], bool]) -> tuple[str, list[Row]]:
    lines = read_text(path).splitlines(keepends=True)
    try:
        rows = list(_split(lines, separator := _separator(lines, knows)))
        for index, row in enumerate(rows):
            later = lines[row.line : rows[index + 1].line - 1 if index + 1 < len(rows) else None]
            if later and any(_numeric(one.cells) >= 4 for one in _split(later, separator)):
                raise InputError(f"{path}, line {row.line}: a quotation mark is not closed")
            if len(row.cells) == 1 and row.cells[0][0].isdigit():  # Some benchmarks mix separators.
                rows[index] = Row(row.line, next(_split(row.cells, _separator(row.cells, knows))).cells)
    except csv.Error as error:
        raise InputError(f"cannot read {path} as a table: {error}") from error
    return separator, rows


def read_table(path: Path, knows: Callable[[str], bool]) -> Table:
    """`knows` says whether a column's name means something to the caller. Titles and comments are left out."""
    separator, rows = _read_rows(path, knows)
    if (start := next((index for index, row in enumerate(rows) if _is_data(row)), None)) is None:
        raise InputError(f"{path} holds no rows of numbers")
    header = _header(rows[:start], rows[start], separator, knows)
    begins_with_text = header and not knows(column_name(header.cells[0]))

    def is_aside(row: Row) -> bool:
        if not row.cells or row.cells[0][:1].isdigit():
            return False
        if _is_comment(row):
            return not (header and begins_with_text and len(row.cells) >= len(header.cells))
        is_units = any(map(_UNIT.fullmatch, row.cells)) and not _numeric([c for c in row.cells if c != "-"])
        return is_units or (header is not None and row.cells == header.cells)

    kept = [header] if header else []
    gaps: list[tuple[int, Row]] = []
    for row in rows:
        if not header and row.line < rows[start].line and not row.is_empty:
            gaps.clear()  # Those above a title are no frames.
        elif (not header or row.line > header.line) and not is_aside(row):
            if row.is_empty:
                gaps.append((len(kept) - bool(header), row))
            else:
                kept.append(row)
    kept = _without_padding(kept, separator)
    table = Table(path, kept[0].cells if header else [], kept[bool(header) :], gaps)
    _check_rows(table, knows)
    return table


def _check_rows(table: Table, knows: Callable[[str], bool]) -> None:
    if not table.rows:
        raise InputError(f"{table.path} holds no rows of numbers")
    if table.rows[-1].cells and _SUMMARY.fullmatch(table.rows[-1].cells[0]):
        raise table.error(table.rows[-1], "remove this row of totals")
    width = table.width
    ends_in_note = table.header and not knows(table.names[-1])
    for row in (row for row in table.rows if len(row.cells) != width):
        if not table.header and all(math.isnan(number(cell) or 0) for cell in row.cells):
            row.cells[:] = [""] * width
        elif not table.header:
            raise table.error(row, f"{len(row.cells)} values, where earlier rows have {width}")
        elif len(row.cells) > width and not (ends_in_note and number(row.cells[width - 1]) is None):
            raise table.error(row, f"{len(row.cells)} values under {width} names; quote text that holds a separator")
