"""The options of `ragtrack track` for a target's path, and its files."""

import argparse
import logging
from pathlib import Path

from ragtrack_core.cli.options import number
from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.path_files import as_csv, as_geojson
from ragtrack_core.evaluation.paths import Paths, Setup
from ragtrack_core.files import write_text
from ragtrack_core.geometry.ranging import Ranging
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.io.footage import Footage
from ragtrack_core.io.message_types import FIX

logger = logging.getLogger(__name__)
_SOURCES = ("depth_topic", "ground_height", "target_height")


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the target's path, from a bag with CameraInfo and TF")
    group.add_argument("--fixed-frame", default="odom", help="default: odom")
    group.add_argument("--depth-topic", help="registered to the RGB image")
    group.add_argument("--ground-height", type=number(float, -1e5, 1e5), metavar="Z", help="in the fixed frame")
    group.add_argument("--target-height", type=number(float, 0.001, 1000), metavar="METRES")
    group.add_argument("--enu-frame", help="a frame whose axes point east, north and up; also writes path.geojson")
    group.add_argument("--fix-topic", help="the robot's NavSatFix, if the bag has several")
    for name in Ranging._fields[2:]:
        group.add_argument(f"--{name.replace('_', '-')}", type=number(float, 0.001, 100), help="as the locator's")


def given_options(args: argparse.Namespace) -> dict[str, object]:
    names = dict.fromkeys(("fixed_frame", "depth_topic", "enu_frame", "fix_topic", *Ranging._fields))
    return {name: getattr(args, name) for name in names}


def paths_for(args: argparse.Namespace, footage: Footage | BagFootage) -> Paths | None:
    has_source = any(getattr(args, name) is not None for name in _SOURCES)
    if not isinstance(footage, BagFootage):
        if has_source or args.enu_frame:
            raise InputError("a target's path needs a bag with CameraInfo and TF")
        return None
    ranging = Ranging(**{name: value for name in Ranging._fields if (value := getattr(args, name)) is not None})
    paths = Paths(
        footage, Setup(args.fixed_frame, args.depth_topic, args.fix_topic, args.enu_frame, ranging), args.start
    )
    if footage.info_topics and not has_source:
        logger.info("path.csv gets only bearings; for positions give --depth-topic, --ground-height or --target-height")
    elif has_source and not args.enu_frame and footage.bag.topics(FIX):
        logger.info("the bag has a fix; for latitude, longitude and GeoJSON give --enu-frame")
    return paths if footage.info_topics else None


def write_paths(paths: Paths, folder: Path) -> None:
    for causes in paths.problems.values():
        logger.warning("for %d detections, %s", len(causes), causes[0])
    if paths.waypoints:
        write_text(folder / "path.csv", as_csv(paths.waypoints))
    if any(waypoint.place for waypoint in paths.waypoints):
        write_text(folder / "path.geojson", as_geojson(paths.waypoints))
