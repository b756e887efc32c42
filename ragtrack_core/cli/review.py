"""ragtrack review"""

import argparse
from pathlib import Path

from tqdm import tqdm

from ragtrack_core.cli import options, outputs
from ragtrack_core.errors import InputError
from ragtrack_core.evaluation.mission import Mission
from ragtrack_core.evaluation.mission_pictures import pictures_of
from ragtrack_core.evaluation.review import PAGE, VIDEO, write_review
from ragtrack_core.files import check_outputs
from ragtrack_core.io.bag import Bag


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, help="a bag with a tracker's results, or the folder given to record:=")
    parser.add_argument("-o", "--output", type=Path, help="a folder; by default a new one under results/")
    parser.add_argument("--namespace", help="the tracker's, if the bag has several")
    for camera in ("rgb", "thermal"):
        parser.add_argument(f"--{camera}-topic", help="take the video from the cameras' own images")
    outputs.add_force(parser)


def _bag_in(path: Path) -> Path:
    if options.is_bag(path) or not (missions := sorted(path.glob("mission_*"))):
        return path
    if len(missions) > 1:
        raise InputError(f"{path} holds {len(missions)} missions; name one, such as the newest, {missions[-1]}")
    return missions[0]


def run(args: argparse.Namespace) -> None:
    bag, folder = Bag(_bag_in(args.bag)), args.output or outputs.new_folder("review")
    check_outputs([folder / PAGE, folder / VIDEO], (), args.force)
    mission = Mission(bag, args.namespace)
    pictures = tqdm(pictures_of(mission, args.rgb_topic, args.thermal_topic), unit="frame")
    print(f"wrote {write_review(mission, pictures, folder)}")
