"""ragtrack calibrate"""

import argparse
from itertools import islice
from pathlib import Path

import cv2

from ragtrack_core.cli import options
from ragtrack_core.errors import InputError
from ragtrack_core.files import check_replaceable
from ragtrack_core.io.tables import read_table
from ragtrack_core.sensors import calibration
from ragtrack_core.sensors.frame import grey, size_of
from ragtrack_core.sensors.rig import Rig

_FRAMES = 12
_COLUMNS = ("rgbx", "rgby", "thermalx", "thermaly")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_footage(parser)
    parser.add_argument(
        "--points", type=Path, help="a table of rgb_x, rgb_y, thermal_x, thermal_y to use instead of edges"
    )
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("calibration.yaml"), help="the overlay goes beside it"
    )
    parser.add_argument("--force", action="store_true", help="replace the output if it exists")


def _grey_pairs(args: argparse.Namespace) -> list[calibration.GreyPair]:
    """Frames spread over the recording, each camera at its own resolution."""
    footage, pairs = options.open_footage(args), []
    for sample in islice(footage.samples(), 0, None, max(1, len(footage) // _FRAMES)):
        if sample.rgb and sample.thermal:
            views = Rig(screened=False).frame(sample.rgb, sample.thermal).views
            rgb, thermal = (grey(view.develop(view.pixels)) for view in views.values())
            pairs.append((rgb, thermal))
    if not pairs:
        raise InputError("calibration needs frames from both cameras")
    return [pair for pair in pairs if list(map(size_of, pair)) == list(map(size_of, pairs[0]))]


def run(args: argparse.Namespace) -> None:
    check_replaceable(args.output, args.force)
    pairs = _grey_pairs(args) if args.inputs or args.rgb or not args.points else []
    if args.points:
        header, rows = read_table(args.points, _COLUMNS)
        if set(header) >= set(_COLUMNS):
            rows = rows[:, [header.index(name) for name in _COLUMNS]]
        elif header and not header[0].startswith(("rgb", "xrgb", "vis")):
            raise InputError(
                f"{args.points}: name the columns rgb_x, rgb_y, thermal_x, thermal_y, to say which is which"
            )
        result = calibration.from_points(rows, *(map(size_of, pairs[0]) if pairs else ()))
    else:
        result = calibration.from_images(pairs)
    result.registration.save(args.output, result.error)
    print(f"wrote {args.output}: error {result.error:.2f} RGB pixels, on {result.agreeing} of {result.points} points")
    if result.points == 4:
        print("four points always fit exactly; give more for a real error")
    if pairs:
        picture = args.output.with_name(f"{args.output.stem}_overlay.png")
        cv2.imwrite(str(picture), calibration.overlay(*pairs[len(pairs) // 2], result.registration))
        print(f"check {picture}: edges should have no green or magenta doubles")
