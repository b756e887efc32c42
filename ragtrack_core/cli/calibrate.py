"""ragtrack calibrate"""

import argparse
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from ragtrack_core.cli import options
from ragtrack_core.errors import InputError
from ragtrack_core.files import check_outputs, replacing
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.io.footage import Footage
from ragtrack_core.io.tables import read_table
from ragtrack_core.sensors import calibration
from ragtrack_core.sensors.frame import grey, size_of
from ragtrack_core.sensors.registration import Registration
from ragtrack_core.sensors.rig import Rig

_FRAMES = 12
_COLUMNS = {
    name: 2 * camera + index
    for camera, words in enumerate(
        (("rgb", "vis", "visible", "color", "colour"), ("thermal", "ir", "infrared", "tir", "th"))
    )
    for word in words
    for index, axis in enumerate("xy")
    for name in (word + axis, axis + word)
}


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_footage(parser)
    parser.add_argument(
        "--points", type=Path, help="a table of rgb_x, rgb_y, thermal_x, thermal_y to use instead of edges"
    )
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("calibration.yaml"), help="the overlay goes beside it"
    )
    parser.add_argument("--force", action="store_true", help="replace the output if it exists")


def _grey_pairs(footage: Footage | BagFootage) -> list[calibration.GreyPair]:
    """Frames spread over the recording, each camera at its own resolution."""
    pairs = []
    for sample in islice(footage.samples(), 0, None, max(1, len(footage) // _FRAMES)):
        if sample.rgb and sample.thermal:
            views = Rig(Registration.aligned(), screened=False).frame(sample.rgb, sample.thermal).views
            rgb, thermal = (grey(view.develop(view.pixels)) for view in views.values())
            pairs.append((rgb, thermal))
    if not pairs:
        raise InputError("calibration needs frames from both cameras")
    return [pair for pair in pairs if list(map(size_of, pair)) == list(map(size_of, pairs[0]))]


def _points(path: Path) -> np.ndarray:
    table = read_table(path, _COLUMNS.__contains__)
    names = [_COLUMNS.get(name) for name in table.names]
    if table.header and sorted(name for name in names if name is not None) != [0, 1, 2, 3]:
        raise InputError(f"{path}: name the columns rgb_x, rgb_y, thermal_x, thermal_y, to say which is which")
    rows = table.numbers([names.index(column) for column in range(4)] if table.header else range(table.width))
    if (bad := np.flatnonzero(~np.isfinite(rows).all(1))).size:
        raise table.error(table.rows[bad[0]], "a cell is empty or not a number; fill it in, or remove the row")
    return rows


def run(args: argparse.Namespace) -> None:
    footage = options.open_footage(args) if args.inputs or args.rgb or not args.points else None
    picture = args.output.with_name(f"{args.output.stem}_overlay.png")
    inputs = [*(footage.files if footage else ()), *filter(None, [args.points])]
    check_outputs([args.output, picture], inputs, args.force)
    pairs = _grey_pairs(footage) if footage else []
    if args.points:
        rows = _points(args.points)
        result = calibration.from_points(rows, *(map(size_of, pairs[0]) if pairs else ()))
    else:
        result = calibration.from_images(pairs)
    result.registration.save(args.output, result.error)
    print(f"wrote {args.output}: error {result.error:.2f} RGB pixels, on {result.agreeing} of {result.points} points")
    if result.points == 4:
        print("four points always fit exactly; give more for a real error")
    picture.unlink(missing_ok=True)
    if pairs:
        with replacing(picture) as draft:
            cv2.imencode(".png", calibration.overlay(*pairs[len(pairs) // 2], result.registration))[1].tofile(draft)
        print(f"check {picture}: edges should have no green or magenta doubles")
