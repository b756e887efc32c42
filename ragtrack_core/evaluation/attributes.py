"""Which sequences have which challenge, from the files that the benchmarks ship."""

import re
from collections import defaultdict
from pathlib import Path

from ragtrack_core.io.tables import read_text

# The file has no header; this is the order of the spreadsheet beside it.
_GTOT = ("OCC", "LSV", "FM", "LI", "HI", "TC", "LR", "DEF")


def _words(path: Path) -> list[str]:
    return re.findall(r"[^\s,;]+", read_text(path))


def read_attributes(root: Path) -> dict[str, set[str]]:
    flags: list[tuple[str, str, str]] = []
    if (order := root / "Attributes_order.txt").is_file():
        attributes = _words(order)
        for path in (root / "AttriSeqsTxt").glob("*.txt"):
            flags += [(attribute, path.stem, flag) for attribute, flag in zip(attributes, _words(path), strict=False)]
    if (listing := root / "attr_txt" / "SequencesName.txt").is_file():
        for path in sorted(set(listing.parent.glob("*.txt")) - {listing}):
            flags += [(path.stem, name, flag) for name, flag in zip(_words(listing), _words(path), strict=False)]
    if (table := root / "sequencesAttr" / "sequencesAttr.txt").is_file():
        for name, *row in filter(None, map(str.split, read_text(table).splitlines())):
            flags += [(attribute, name, flag) for attribute, flag in zip(_GTOT, row, strict=False)]
    sequences = defaultdict(set)
    for attribute, name, flag in flags:
        if flag == "1":
            sequences[attribute].add(name)
    return sequences
