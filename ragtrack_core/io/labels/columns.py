"""What the names in a box table's header mean."""

from collections.abc import Collection, Sequence

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.io.tables import Table

_COUNTED = ("", "s", "id", "no", "nr", "num", "number", "idx", "index", "count", "n")
FRAME = (*(f"frame{suffix}" for suffix in _COUNTED), "frm", "fid", *(f"image{suffix}" for suffix in _COUNTED[3:8]))
IMAGE = ("filename", "imagename", "image", "imagepath", "imagefile", "file", "filepath", "path", "img", "imageid")
TRACK = ("trackid", "track", "trackerid", "objectid", "objid", "targetid", "instanceid", "identity", "id")
KIND = ("label", "labelname", "class", "classname", "category", "cls", "classid", "name")
GONE = ("outside", "lost", "absent", "outofview")
THERE = ("present", "exist", "exists", "visible")

_PREFIXES = ("boundingbox", "bbox", "box", "bb", "rect", "roi", "gt", "target", "")
_LOW = ("xmin ymin", "xtl ytl", "left top", "minx miny", "tlx tly", "xleft ytop", "topleftx toplefty")
_HIGH = ("xmax ymax", "xbr ybr", "right bottom", "maxx maxy", "brx bry", "xright ybottom", "bottomrightx bottomrighty")
_CENTRES = ("cx cy", "xc yc", "xcenter ycenter", "xcentre ycentre", "centerx centery", "centrex centrey")
_SIZES = ("w h", "width height", "sizex sizey", "w height", "width h")
# In order of precedence: beside two corners, `width` and `height` are the image's.
_FORMS = [
    *(("polygon", " ".join(f"x{i} y{i}" for i in range(first, first + 4))) for first in (0, 1)),
    *(("corners", f"{low} {high}") for low, high in zip(_LOW, _HIGH, strict=True)),
    *(("corners", names) for names in ("x0 y0 x1 y1", "x1 y1 x2 y2", "x y x2 y2", "x y xmax ymax", "x y right bottom")),
    *(("size", f"{low} {size}") for low in ("x y", *_LOW, "x0 y0", "x1 y1") for size in _SIZES),
    *(("centre", f"{centre} {size}") for centre in _CENTRES for size in _SIZES),
]
_OF_BOXES = {prefix + name for prefix in _PREFIXES for _, names in _FORMS for name in names.split()}


def is_known(name: str) -> bool:
    return name in _OF_BOXES or name in FRAME or name in TRACK


def find(table: Table, choices: Collection[str]) -> int | None:
    """The column with the first of these names that the table has."""
    names = table.names
    if (name := next((choice for choice in choices if choice in names), None)) is None:
        return None
    if names.count(name) > 1:
        raise InputError(f"{table.path} has {names.count(name)} columns named {table.header[names.index(name)]!r}")
    return names.index(name)


def box_columns(table: Table) -> tuple[str, list[int]]:
    names = set(table.names)
    for prefix in _PREFIXES:
        for form, parts in _FORMS:
            if names.issuperset(wanted := [prefix + part for part in parts.split()]):
                return form, [find(table, [name]) or 0 for name in wanted]
    raise InputError(
        f"{table.path}: the header {','.join(table.header)[:100]!r} does not say where the box is; name its columns "
        "x,y,w,h or x1,y1,x2,y2 or cx,cy,w,h, in pixels"
    )


def as_boxes(form: str, values: np.ndarray) -> np.ndarray:
    if form == "polygon":
        points = values.reshape(-1, 4, 2)
        form, values = "corners", np.hstack([points.min(1), points.max(1)])
    first, second = values[:, :2], values[:, 2:]
    pairs: dict[str, Sequence[np.ndarray]] = {
        "corners": (first, second - first),
        "centre": (first - second / 2, second),
    }
    return np.hstack(pairs.get(form, (first, second)))
