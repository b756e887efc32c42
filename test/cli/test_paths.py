import csv
import json
from pathlib import Path

import numpy as np
import pytest
from recorded import at, camera_info, image, new, record
from world import pose, transform

from ragtrack_core.io.bag_writer import header
from ragtrack_core.io.message_types import FIX
from ragtrack_core.sensors.transforms import Pose

BOX = "--box", "60,320,60,60"


@pytest.fixture
def flight(tmp_path, scene_frames):
    """Straight down from 30 m, with the top of the image to the east."""
    fix = new(FIX, header(at(2), "base"), new("sensor_msgs/msg/NavSatStatus", 0, 1), 45.0, 7.0, 130.0, np.zeros(9), 0)
    rows = [("/rgb/image_raw", at(i), image(at(i), rgb)) for i, (rgb, *_) in enumerate(scene_frames[:8])]
    rows += [
        ("/tf", at(i + 2), transform("odom", "base", at(i), Pose(position=np.array([0, 0, 30.0])))) for i in (-1, 4, 6)
    ]
    rows += [("/tf_static", at(7), transform("base", "camera", 0, pose((0, 0, 0), 0, 90))), ("/gps/fix", at(3), fix)]
    return record(tmp_path / "flight", [*rows, ("/rgb/camera_info", at(1), camera_info((640, 512), 600))])


def test_track_writes_the_path_as_csv_and_geojson(ragtrack, flight, scene_frames, caplog):
    ragtrack("track", flight, *BOX, "--ground-height", 0, "--enu-frame", "odom", "-o", "out")
    rows = list(csv.DictReader(Path("out/path.csv").read_text().splitlines()))
    assert [row["source"] for row in rows] == ["ground"] * 7 + [""] and "TF has no odom to base" in caplog.text
    u, v = scene_frames[6][2].centre
    east, north = (255.5 - v) / 20, (319.5 - u) / 20
    assert (float(rows[6]["x"]), float(rows[6]["y"]), float(rows[6]["z"])) == pytest.approx((east, north, 0), abs=0.8)
    ((feature),) = json.loads(Path("out/path.geojson").read_text())["features"]
    longitude, latitude, altitude = feature["geometry"]["coordinates"][6]
    metres = (longitude - 7) * 78_847, (latitude - 45) * 111_132, altitude
    assert metres == pytest.approx((float(rows[6]["x"]), float(rows[6]["y"]), 100), abs=0.01)


def test_without_a_range_the_path_has_bearings_and_a_wrong_topic_is_named(ragtrack, flight):
    ragtrack("track", flight, *BOX, "-o", "out")
    first = next(csv.DictReader(Path("out/path.csv").read_text().splitlines()))
    assert float(first["bearing_x"]) / float(first["bearing_z"]) == pytest.approx((90 - 319.5) / 600, abs=1e-4)
    assert first["x"] == "" and not Path("out/path.geojson").exists()
    with pytest.raises(SystemExit, match="has no /depth"):
        ragtrack("track", flight, *BOX, "--depth-topic", "/depth")
