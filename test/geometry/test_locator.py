from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorded import at, camera_info, image
from world import LENS, pose, projected, standing, transform

from ragtrack_core import Box, InputError
from ragtrack_core.geometry.earth import Place
from ragtrack_core.geometry.locator import Locator
from ragtrack_core.geometry.ranging import Ranging
from ragtrack_core.geometry.sight import Sight
from ragtrack_core.io.bag_writer import header
from ragtrack_core.sensors.lens import Lens
from ragtrack_core.sensors.transforms import Pose

CHI2_95 = {2: 5.99, 3: 7.81}
LENSES = [
    {"d": (-0.35, 0.12, 0.002, -0.001, -0.01)},
    {"d": (2.1, 0.6, 0.001, 0, 0.01, 2.5, 1.3, 0.1), "model": "rational_polynomial"},
    {"d": (0.08, -0.03, 0.01, 0), "model": "equidistant"},
]


@given(st.sampled_from(LENSES), st.floats(-0.6, 0.6), st.floats(-0.5, 0.5))
def test_a_bearing_undoes_opencvs_projection(lens, x, y):
    info, ray = camera_info((640, 512), 450, **lens), np.array([x, y, 1]) / np.linalg.norm([x, y, 1])
    box = Box.around(*projected(ray, Pose(), info)[0], 20, 30)
    np.testing.assert_allclose(Sight(box, Lens.from_camera_info(info)).ray, ray, atol=1e-5)


def located(locator, index, camera, box, depth=None):
    locator.transforms.add(transform("odom", "camera", at(index), camera), static=False)
    if depth is not None:
        locator.add_depth(image(at(index), depth))
    return locator.locate("1", Sight(box, LENS), at(index), "camera")


def jittered(box, random):
    low, high = (
        np.add(corner, random.normal(0, 1 + 0.02 * box.side, 2)) for corner in (box[:2], np.add(box[:2], box[2:]))
    )
    return Box(*low, *np.maximum(high - low, 2))


def holds(one, truth, axes=3):
    error = (one.position - truth)[:axes]
    return error @ np.linalg.solve(one.covariance[:axes, :axes], error) < CHI2_95[axes]


def flight(seed, attitude_error=0.0, ground_error=0.0):
    """A drone 20 m up flies at 5 m/s and looks down at 45 degrees, at someone who walks at 1.4 m/s."""
    random, locator = np.random.default_rng(seed), Locator("odom", Ranging(ground_height=0), False)
    start, heading = random.uniform([22, -4], [28, 4]), random.uniform(0, 2 * np.pi)
    velocity, errors = 1.4 * np.array([np.cos(heading), np.sin(heading), 0]), random.normal(0, attitude_error, 3)
    height = 20 + random.normal(0, ground_error)
    for index in range(45):
        seconds = index * 0.033
        foot, angles = (
            [*start, 0] + velocity * seconds,
            np.array([5 * np.sin(3 * seconds), 45, 8 * np.cos(2 * seconds)]),
        )
        box = jittered(standing(foot, pose((5 * seconds, 0, 20), *angles)), random)
        one = located(locator, index, pose((5 * seconds, 0, height), *(angles + errors)), box)
    return one, foot, velocity, np.linalg.norm(foot - [5 * seconds, 0, 20])


def test_a_drone_places_a_walker_within_two_percent_with_the_walkers_own_velocity():
    for seed in range(10):
        one, foot, velocity, distance = flight(seed)
        assert one.source == "ground" and np.linalg.norm(one.position - foot) < 0.02 * distance
        assert np.linalg.norm(one.velocity - velocity) < 0.5


def test_the_covariance_holds_the_truth_about_as_often_as_it_says():
    flights = [flight(seed, Ranging().attitude_error, Ranging().ground_error) for seed in range(60)]
    assert np.mean([holds(one, foot, 2) for one, foot, *_ in flights]) >= 0.88
    errors = [(one.position - foot)[:2] / np.sqrt(one.covariance.diagonal()[:2]) for one, foot, *_ in flights]
    assert 0.7 < np.std(errors) < 1.2


def depth_image(box, distance, random, holes=0.1):
    """The target fills the middle of its box, before a wall."""
    depth = np.full((256, 320), distance + 3.0)
    x, y, w, h = box.scaled(0.5, 0.5)
    depth[max(0, int(y)) : int(y + h), max(0, int(x + 0.2 * w)) : int(x + 0.8 * w)] = distance
    noisy = 1000 * depth * random.normal(1, 0.01 + 0.003 * distance, depth.shape)
    return (noisy * (random.random(depth.shape) > holes)).astype(np.uint16)


@pytest.mark.parametrize("distance", [1, 2, 4, 8])
def test_noisy_depth_is_good_to_five_percent(distance):
    random, camera, locator = np.random.default_rng(0), pose((0, 0, 0.8), 0, 0), Locator("odom", Ranging(), True)
    box, truth = (
        Box.around(*projected([distance, 0.2, 0.9], camera)[0], 200 / distance, 380 / distance),
        [distance, 0.2, 0.9],
    )
    for index in range(10):
        one = located(locator, index, camera, jittered(box, random), depth_image(box, distance, random))
        assert np.linalg.norm(one.position - truth) < 0.05 * distance and holds(one, truth)


@pytest.mark.parametrize("angles", [(0, 0, 0), (10, 15, 0), (0, 5, 90), (-8, 0, 180), (0, 10, 25)])
def test_the_ground_and_the_height_hold_however_the_camera_is_turned(angles):
    camera, foot = pose((0, 0, 2.5), *angles), np.array([9, 0.5, 0])
    for ranging, truth in ((Ranging(ground_height=0), foot), (Ranging(target_height=1.7), foot + [0, 0, 0.85])):
        one = located(Locator("odom", ranging, False), 0, camera, standing(foot, camera))
        assert np.linalg.norm(one.position - truth) < 0.6 and holds(one, truth)


def test_from_straight_above_the_target_is_in_the_middle_of_its_box():
    camera = pose((0, 0, 30), 0, 90)
    box = Box.around(*projected([1, 0.5, 0], camera)[0], 40, 90)
    one = located(Locator("odom", Ranging(ground_height=0), False), 0, camera, box)
    np.testing.assert_allclose(one.position, [1, 0.5, 0], atol=0.3)


def test_each_source_gives_way_to_the_next_without_a_leap_in_velocity():
    random, camera, locator = np.random.default_rng(0), pose((0, 0, 1), 0, 0), Locator("odom", Ranging(0, 1.7), True)
    box = standing([5, 0, 0], camera)
    results = [located(locator, i, camera, box, depth_image(box, 4.8, random, holes=i // 10 % 2)) for i in range(30)]
    assert [one.source for one in results[::10]] == ["depth", "ground", "depth"]
    assert max(np.linalg.norm(one.velocity) for one in results[8:]) < 0.3


@pytest.mark.parametrize(
    ("ranging", "box", "cause"),
    [
        (Ranging(ground_height=0), Box(300, 220, 14, 40), "horizon"),
        (Ranging(ground_height=0), Box(300, 20, 40, 100), "horizon"),
        (Ranging(ground_height=0), Box(300, 312, 80, 200), "foot is cut off"),
        (Ranging(ground_height=5), Box(300, 300, 40, 100), "-4.00 m above"),
        (Ranging(target_height=1.7), Box(300, 0, 80, 300), "cut off"),
        (Ranging(target_height=1.7), Box(300, 250, 2, 3), "too small"),
        (Ranging(target_height=1.7), Box(900, 250, 20, 30), "outside CameraInfo's 640x512"),
    ],
)
def test_what_cannot_be_known_has_no_position(ranging, box, cause):
    with pytest.raises(InputError, match=cause):
        located(Locator("odom", ranging, False), 0, pose((0, 0, 1), 0, 0), box)


def test_a_box_cut_at_the_side_and_a_thing_in_front_widen_the_covariance():
    camera, random = pose((0, 0, 1), 0, 0), np.random.default_rng(0)
    foot = np.array([4, 2.45, 0])
    cut = standing(foot, camera).clipped((640, 512), 1)
    assert cut.x == 0 and holds(located(Locator("odom", Ranging(ground_height=0), False), 0, camera, cut), foot)
    depth = depth_image(box := standing([5, 0, 0], camera), 5, random)
    depth[:, :160] = 3000
    assert holds(located(Locator("odom", Ranging(), True), 0, camera, box, depth), [5, 0, 0.85])


def test_the_wall_behind_a_target_that_returns_no_depth_is_not_the_target():
    camera = pose((0, 0, 1), 0, 0)
    depth, (x, y, w, h) = np.full((512, 640), 9000, np.uint16), map(int, box := standing([5, 0, 0], camera))
    depth[y : y + h, x + w // 3 : x + 2 * w // 3] = 0
    with pytest.raises(InputError, match="only its background"):
        located(Locator("odom", Ranging(), True), 0, camera, box, depth)


def test_one_wild_position_is_dropped_and_a_lasting_one_believed():
    camera, locator, outcomes = pose((0, 0, 10), 0, 45), Locator("odom", Ranging(ground_height=0), False), []
    for index in range(40):
        try:
            foot = [10, 3 * (index == 15 or index >= 20), 0]
            outcomes.append(round(located(locator, index, camera, standing(foot, camera)).position[1]))
        except InputError:
            outcomes.append(None)
    assert outcomes[14:17] == [0, None, 0] and set(outcomes[20:]) == {None, 3} and outcomes[-1] == 3


def test_places_match_the_lengths_of_a_degree():
    # At 45 degrees, a degree of latitude is 111,132 m and one of longitude 78,847 m.
    north, east = Place(45, 7, 0).moved(0, 1111.32, 0), Place(45, 179.995, np.nan).moved(788.47, 0, 0)
    assert north == pytest.approx((45.01, 7, 0.097), abs=1e-3) and north.latitude == pytest.approx(45.01, abs=1e-7)
    assert east.longitude == pytest.approx(-179.995, abs=1e-7) and np.isnan(east.altitude)


def test_a_place_is_taken_from_where_the_antenna_was_at_its_fix():
    locator, camera = Locator("odom", Ranging(ground_height=0), False, "map"), pose((0, 0, 20), 0, 45)
    locator.transforms.add(
        transform("map", "odom", 0, Pose(np.array([[0, -1.0, 0], [1, 0, 0], [0, 0, 1]]))), static=True
    )
    locator.transforms.add(transform("camera", "gps", 0, Pose()), static=True)
    locator.transforms.add(transform("odom", "camera", at(-30), pose((-10, 0, 20), 0, 45)), static=False)
    one = located(locator, 0, camera, standing([20, 0, 0], camera))
    fields = {"latitude": 45, "longitude": 7, "altitude": 120, "position_covariance_type": 0}
    locator.add_fix(SimpleNamespace(header=header(at(-30), "gps"), status=SimpleNamespace(status=-1), **fields))
    with pytest.raises(InputError, match="no fix"):
        locator.place(one, at(0))
    locator.add_fix(SimpleNamespace(header=header(at(-30), "gps"), status=SimpleNamespace(status=0), **fields))
    place, covariance = locator.place(one, at(0))
    assert (place.latitude - 45) * 111_132 == pytest.approx(30, abs=0.3) and place.altitude == pytest.approx(
        100, abs=0.1
    )
    assert place.longitude == pytest.approx(7, abs=2e-6) and covariance[0, 0] > 25
