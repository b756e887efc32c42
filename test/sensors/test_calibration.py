import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import clip

from ragtrack_core import InputError
from ragtrack_core.sensors import calibration
from ragtrack_core.sensors.frame import grey
from ragtrack_core.sensors.registration import Registration

SQUARE = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
GRID = np.mgrid[0:1:5j, 0:1:5j].reshape(2, -1).T


def mapped(points, matrix):
    return cv2.perspectiveTransform(points[None], matrix)[0]


@pytest.mark.parametrize(
    ("corners", "size"),
    [
        ([[0.1, 0.12], [0.88, 0.06], [0.92, 0.9], [0.07, 0.85]], (400, 296)),
        ([[0.27, 0.25], [0.72, 0.26], [0.71, 0.72], [0.26, 0.71]], (160, 120)),
    ],
)
def test_a_known_warp_of_real_pairs_is_recovered(corners, size):
    truth = cv2.getPerspectiveTransform(SQUARE * np.float32(size), np.float32(corners) * np.float32([400, 296]))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pairs = [
        (grey(rgb), cv2.warpPerspective(t, truth, size, flags=flags))
        for rgb, t, _ in clip("gtot_Quarreling", 219)[::19]
    ]
    found = calibration.from_images(pairs).registration.homography
    assert np.linalg.norm(mapped(GRID * size, found) - mapped(GRID * size, truth), axis=1).mean() < 2


def test_unrelated_views_are_refused():
    (rgb, _, _), (_, thermal, _) = clip("rgbt234_aftertree", 1)[0], clip("gtot_Quarreling", 1)[0]
    with pytest.raises(InputError, match="cannot tell"):
        calibration.from_images([(grey(rgb), thermal)])


@given(st.integers(0, 10_000))
def test_point_pairs_survive_a_slip(seed):
    random = np.random.default_rng(seed)
    truth = cv2.getPerspectiveTransform(SQUARE * 160, np.float32(SQUARE * 900 + random.uniform(0, 150, (4, 2))))
    rows = np.hstack([mapped(GRID * 160, truth) + random.normal(0, 0.5, GRID.shape), GRID * 160])
    rows[random.integers(25), 0] += 200
    result = calibration.from_points(rows)
    assert (
        result.agreeing == 24
        and np.abs(mapped(GRID * 160, result.registration.homography) - mapped(GRID * 160, truth)).max() < 2
    )


def test_points_on_a_line_are_refused():
    with pytest.raises(InputError, match="line"):
        calibration.from_points(np.outer(np.arange(6.0), [1, 2, 3, 4]))


def test_a_version_1_file_opens_and_follows_a_change_of_resolution(tmp_path):
    (path := tmp_path / "c.yaml").write_text(
        "format: ragtrack-calibration\nversion: 1\nhomography:\n- [2, 0, 1e2]\n- [0, 2, 50]\n- [0, 0, 1]\n"
        "rgb_size: [640, 480]\nthermal_size: [160, 120]\nerror_px: 0.5\n"
    )
    Registration.load(path).save(path, 0.5)
    matrix = Registration.load(path).to_thermal((1280, 960), (160, 120))
    np.testing.assert_allclose(mapped(np.array([[240.5, 140.5]]), matrix), [[10, 10]], atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "homography: [1, 2]",
        "homography: [0,0,0,0,0,0,0,0,0]",
        "homography: [1,0,0,0,1,0,0,0,1]\nversion: 2",
        "a: &a [1]\nb: *a",
        "[" * 9000,
    ],
)
def test_a_bad_file_is_named(tmp_path, text):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match="c.yaml"):
        Registration.load(tmp_path / "c.yaml")


def test_deep_nesting_is_refused_at_its_limit(tmp_path):
    (tmp_path / "c.yaml").write_text(f"homography: {'[' * 16}{']' * 16}")
    with pytest.raises(InputError, match="nested more than 16 deep"):
        Registration.load(tmp_path / "c.yaml")
