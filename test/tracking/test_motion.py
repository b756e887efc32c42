import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import clip

from ragtrack_core import Box
from ragtrack_core.errors import WeightsError
from ragtrack_core.runtime.aligner import SHIPPED, load_aligner
from ragtrack_core.sensors.frame import Frame, View
from ragtrack_core.sensors.rig import Rig
from ragtrack_core.tracking.camera_motion import CameraMotion
from ragtrack_core.tracking.filter import Estimate, Odometry
from ragtrack_core.tracking.motion import Motion

GROUND, SKIN = (
    cv2.resize(np.random.default_rng(seed).integers(0, 256, (cells, cells), np.uint8), (side, side))
    for seed, cells, side in ((0, 60, 800), (1, 6, 40))
)
START = Box(140, 100, 40, 40)


def filmed(index, step=(0, 0), pan=(0, 0), shown=True):
    """The target moves by `step` a frame over the ground, which moves by `pan` in the image."""
    left, top = 240 - index * pan[0], 280 - index * pan[1]
    image = GROUND[top : top + 240, left : left + 320].copy()
    x, y = (int(at + index * (own + carried)) for at, own, carried in zip(START, step, pan, strict=False))
    if shown:
        image[y : y + 40, x : x + 40] = SKIN
    return Frame({"rgb": View(image)}, (320, 240), index / 30), Box(x, y, 40, 40)


def started(**scene):
    camera = CameraMotion()
    motion = Motion(camera.moment(filmed(0, **scene)[0]).frame, START)

    def advance(indices, **more):
        for index in indices:
            frame, truth = filmed(index, **scene, **more)
            motion.advance(camera.moment(frame))
        return truth

    return motion, advance


@given(st.tuples(*[st.integers(-4, 4)] * 2), st.tuples(*[st.integers(-6, 6)] * 2))
def test_flow_follows_a_target_under_a_panning_camera(step, pan):
    motion, advance = started(step=step, pan=pan)
    assert advance(range(1, 9)).iou(motion.estimate.box) > 0.8
    assert abs(motion.velocity - 30 * complex(*np.add(step, pan))) < 25


@given(st.integers(3, 9), st.integers(0, 3))
def test_a_box_leaves_the_image_with_its_target_and_stays_out(speed, quarter_turns):
    def frame(index):
        image, x = GROUND[:120, :220].copy(), 60 + index * speed
        image[40:80, min(x, 180) :][:, :40] = SKIN
        return Frame(
            {"rgb": View(np.ascontiguousarray(np.rot90(image[:, :120], quarter_turns)))}, (120, 120), index / 30
        )

    start = Box(*[(60, 40), (40, 20), (20, 40), (40, 60)][quarter_turns], 40, 40)
    camera = CameraMotion()
    motion = Motion(camera.moment(frame(0)).frame, start)
    for index in range(1, 85 // speed):
        motion.advance(camera.moment(frame(index)))
        motion.align()
    assert motion.estimate.box.share_in((120, 120)) < 0.2


def test_a_hidden_target_moves_with_the_scene():
    motion, advance = started(pan=(5, -3))
    motion.coast()
    assert advance(range(1, 12), shown=False).iou(motion.estimate.box) > 0.8


@pytest.mark.parametrize("error", [4, 70])
def test_a_late_answer_ends_where_the_target_is_now(error):
    motion, advance = started(step=(3, 2))
    truth = advance([1])
    motion.estimate = motion.estimate._replace(centre=motion.estimate.centre - error, centre_variance=1)
    motion._note_move()
    motion.predict()
    now = advance(range(2, 10))
    motion.correct(truth, 0.9)
    assert motion.estimate.box.iou(now) > 0.85


@given(st.tuples(*[st.integers(-4, 4)] * 2), st.complex_numbers(max_magnitude=10))
def test_aligning_takes_back_a_drift(step, drift):
    motion, advance = started(step=step, pan=(3, 1))
    advance(range(1, 4))
    motion.estimate = motion.estimate._replace(centre=motion.estimate.centre + drift)
    for index in range(4, 7):
        motion.align()
        truth = advance([index])
    assert motion.estimate.box.iou(truth) > 0.8


def test_a_hidden_target_is_not_aligned_with_what_hides_it():
    motion, advance = started(pan=(5, -3))
    motion.coast()
    advance(range(1, 6), shown=False)
    coasting = motion.estimate
    motion.align()
    assert motion.estimate == coasting


def test_aligning_keeps_closer_to_a_real_sprinter_than_flow_alone():
    def carried(start, aligning):
        motion = Motion(moments[start].frame, frames[start][2])
        for moment in moments[start + 1 : start + 11]:
            motion.advance(moment)
            if aligning:
                motion.align()
        return motion.estimate.box.iou(frames[start + 10][2])

    camera, rig, frames = CameraMotion(), Rig(), clip("vot_bolt1", 160)
    moments = [camera.moment(rig.frame(rgb, None, index / 30)) for index, (rgb, *_) in enumerate(frames)]
    assert np.mean([carried(start, True) - carried(start, False) for start in range(0, 150, 10)]) > 0.05


@given(st.integers(1, 12))
def test_the_filter_works_in_seconds(frames):
    whole = parts = Estimate(0j, 10, 10, slip=20 + 0j)
    whole = whole.moved(Odometry(0.4, 0, 1, 1))
    for _ in range(frames):
        parts = parts.moved(Odometry(0.4 / frames, 0, 1, 1))
    assert (parts.centre, parts.slip_variance) == pytest.approx((whole.centre, whole.slip_variance))


def test_an_aligner_of_another_version_is_refused(tmp_path):
    model = onnx.load(SHIPPED)
    onnx.helper.set_model_props(model, {"format": "ragtrack-aligner", "version": "2"})
    onnx.save(model, tmp_path / "later.onnx")
    with pytest.raises(WeightsError, match="not a ragtrack-aligner file of version 1"):
        load_aligner(tmp_path / "later.onnx")
