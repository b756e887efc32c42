import cv2
import numpy as np
import pytest
from recorded import camera_info
from support import clip

from ragtrack_core import InputError
from ragtrack_core.sensors.frame import View
from ragtrack_core.sensors.lens import Lens
from ragtrack_core.sensors.rig import Rig

SIZE = 320, 256
TURN = cv2.Rodrigues(np.array([0.03, -0.05, 0.02]))[0]
RAYS = np.array([[x, y, 1.0] for x in (-0.2, 0.02, 0.22) for y in (-0.15, 0.16)])
CAMERAS = {
    "plain": {},
    "barrel": {"d": (-0.35, 0.1, 0.002, -0.003, 0)},
    "rational": {"d": (0.5, 0.1, 0, 0, 0, 0.9, 0.1, 0), "model": "rational_polynomial"},
    "fisheye": {"d": (0.05, -0.02, 0, 0), "model": "equidistant"},
    "turned": {"r": TURN},
    "window": {"roi": (60, 50, 220, 160)},
    "binned window": {"roi": (60, 50, 220, 160), "binning": 2, "d": (-0.3, 0, 0, 0, 0)},
}


def spots(info):
    """An image with a spot for each ray, where the message's definition and OpenCV put it."""
    rays, k, still = RAYS @ info.r.reshape(3, 3), info.k.reshape(3, 3), np.zeros(3)
    project = cv2.fisheye.projectPoints if info.distortion_model == "equidistant" else cv2.projectPoints
    points = project(rays[:, None], still, still, k, info.d if len(info.d) else np.zeros(4))[0][:, 0]
    x, y = np.meshgrid(*map(np.arange, SIZE))
    picture = sum(250 * np.exp(-((x - u) ** 2 + (y - v) ** 2) / 18) for u, v in points).astype(np.uint8)
    roi, shrink = info.roi, 1 / max(1, info.binning_x)
    picture = picture[roi.y_offset :, roi.x_offset :][: roi.height or None, : roi.width or None]
    picture = cv2.resize(picture, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    return View(picture, lens=Lens.from_camera_info(info))


def centres(picture):
    return np.array(
        sorted(cv2.connectedComponentsWithStats((picture[..., 0] > 90).view(np.uint8))[3][1:].tolist(), key=sum)
    )


@pytest.mark.parametrize("thermal", CAMERAS)
@pytest.mark.parametrize("rgb", ["plain", "barrel", "binned window"])
def test_thermal_lands_where_rgb_sees_the_same_ray(rgb, thermal):
    views = spots(camera_info(SIZE, 280, **CAMERAS[rgb])), spots(camera_info(SIZE, 330, **CAMERAS[thermal]))
    frame = Rig(screened=False).frame(*views)
    np.testing.assert_allclose(centres(frame.picture("thermal")), centres(frame.picture("rgb")), atol=0.7)


def test_a_rectified_image_is_described_by_p():
    info = camera_info(SIZE, 330, d=(-0.3, 0, 0, 0, 0), r=TURN, p=camera_info(SIZE, 250).k.reshape(3, 3))
    assert Lens.from_camera_info(info, rectified=True) == Lens.from_camera_info(camera_info(SIZE, 250))


def test_rays_that_the_distortion_folds_back_have_no_pixel():
    lens = Lens.from_camera_info(camera_info(SIZE, 330, d=(-0.35, 0, 0, 0, 0)))
    rays = np.array([[0.1, 0, 1], [1.6, 0, 1], [0, 0, -1]])
    pixels = lens.pixels(rays / np.linalg.norm(rays, axis=1, keepdims=True), SIZE)
    assert np.isnan(pixels[:, 0]).tolist() == [False, True, True]


def test_uncalibrated_and_unknown_cameras_are_told_apart():
    assert Lens.from_camera_info(camera_info(SIZE, 0)) is None
    with pytest.raises(InputError, match="'double_sphere'"):
        Lens.from_camera_info(camera_info(SIZE, 330, d=(0.1, 0.5), model="double_sphere"))


@pytest.mark.parametrize("name", ["rgbt234_aftertree", "rgbt234_elecbike3"])
def test_wrong_camera_info_is_noticed_and_right_one_is_believed(name):
    frames, rig, statuses = clip(name, 60), Rig(), []
    height, width = frames[0][1].shape
    whole, (x, y, w, h) = camera_info((width, height), 600), (width // 6, height // 6, 2 * width // 3, 2 * height // 3)
    for index, (rgb, thermal, _) in enumerate(frames):
        info = camera_info((width, height), 600, roi=(x, y, w, h), shift=45 * (20 <= index < 40))
        narrow = View(thermal[y : y + h, x : x + w], lens=Lens.from_camera_info(info))
        rig.frame(View(rgb, lens=Lens.from_camera_info(whole)), narrow)
        statuses.append(rig.status["thermal"])
    assert statuses[19::20] == ["ok", "misaligned", "ok"]
