import cv2
import numpy as np
import pytest
from support import clip, shared

from ragtrack_core import InputError
from ragtrack_core.sensors.rig import Rig


def thermal16(name):
    return cv2.imread(str(shared("data", "thermal16", name)), cv2.IMREAD_UNCHANGED)


def shown(rig, thermal):
    return rig.frame(None, thermal).picture("thermal")[..., 0].astype(float)


def test_a_narrow_scene_fills_the_range_and_holds_through_disturbances():
    scene, rig = thermal16("radiometric.png"), Rig()
    first = shown(rig, scene)
    assert np.ptp(np.percentile(first, (0.5, 99.5))) > 170
    for frame in range(1, 150):
        disturbed = scene + np.uint16(3 * frame + 200 * (frame > 100))
        disturbed[: min(frame, len(scene) // 4)] = 30_000
        disturbed[0, :2] = 0, 65_535
        lower = slice(len(scene) // 3, None)
        assert np.abs(shown(rig, disturbed) - first)[lower].mean() < 10


def test_a_drive_does_not_flicker():
    rig = Rig()
    means = [shown(rig, thermal16(f"driving_{i}.png")).mean() for i in range(6)]
    assert np.abs(np.diff(means)).max() < 4


@pytest.mark.parametrize("fault", ["frozen", "blank"])
def test_a_shutter_is_left_out_and_the_camera_returns(scene_frames, fault):
    rig, statuses = Rig(), []
    shutter = scene_frames[4][1] if fault == "frozen" else np.full_like(scene_frames[4][1], 7100)
    for index, (rgb, thermal, _) in enumerate(scene_frames):
        frame = rig.frame(rgb, shutter if 5 <= index < 35 else thermal)
        statuses.append(rig.status["thermal"])
        assert not (5 <= index < 35 and frame.fresh and "thermal" in frame.views)
    assert set(statuses[11:35]) == {fault} and set(statuses[:5] + statuses[35:]) == {"ok"}


def test_a_scene_of_far_less_contrast_is_not_blank_for_ever(scene_frames):
    rig = Rig()
    rig.frame(None, scene_frames[0][1].astype(np.float32))
    frames = [rig.frame(None, scene_frames[index % 40][1] / 300) for index in range(50)]
    assert not frames[0].views and np.ptp(frames[-1].picture("thermal")) > 200


def test_a_slow_camera_and_a_speck_in_the_sky_are_healthy(scene_frames):
    rig = Rig()
    for index in range(20):
        assert len(rig.frame(scene_frames[index][0], scene_frames[index // 4][1]).views) == 2
    sky = np.full((512, 640), 40, np.uint8)
    sky[103:107, 203:207] = 200
    assert "thermal" in Rig().frame(None, sky).views


@pytest.mark.parametrize("name", ["gtot_Quarreling", "rgbt234_aftertree", "rgbt234_elecbike3"])
def test_misaligned_cameras_are_noticed_on_the_first_frame(name, caplog):
    ((rgb, thermal, _),) = clip(name, 1)
    height, width = thermal.shape
    assert len(Rig().frame(rgb, cv2.resize(thermal, (160, 120), interpolation=cv2.INTER_AREA)).views) == 2
    narrow = thermal[height // 4 : -height // 4, width // 4 : -width // 4]
    assert len(Rig().frame(rgb // 40, narrow).views.keys() & {"thermal"}) == 1 and not caplog.text
    assert list(Rig().frame(rgb, narrow).views) == ["rgb"] and "ragtrack calibrate" in caplog.text


@pytest.mark.parametrize("image", [None, np.zeros(9), np.zeros((9, 9, 5)), np.zeros((2, 2)), np.full((9, 9), "a")])
def test_what_is_not_an_image_is_refused(image):
    with pytest.raises(InputError):
        Rig().frame(image, None)
