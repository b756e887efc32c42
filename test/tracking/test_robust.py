"""Losing the target, finding it again, and taking nothing else for it."""

import json
from functools import partial
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import clip, follow, shared

from ragtrack_core import Box, State, WeightsError
from ragtrack_core.model.config import LIGHT_GRIDS
from ragtrack_core.runtime.verifier import load_verifier
from ragtrack_core.sensors.frame import Frame, View
from ragtrack_core.tracking.policy import Verdict
from ragtrack_core.tracking.robust import VERIFIER
from ragtrack_core.tracking.roll import Roll
from ragtrack_core.tracking.turning import Turning


def hidden(image, box):
    if image is None:
        return None
    mask = cv2.rectangle(np.zeros(image.shape[:2], np.uint8), tuple(map(round, box.grown(1.4))), 255, cv2.FILLED)
    return cv2.inpaint(image, mask, 3, cv2.INPAINT_TELEA)


def shifted(image, pixels):
    return None if image is None else cv2.warpAffine(image, np.float32([[1, 0, pixels], [0, 1, 0]]), image.shape[1::-1])


def at_ten_hertz(tracker, frames):
    tracker.start(*frames[0])
    return [tracker.update(rgb, thermal, index / 10) for index, (rgb, thermal, _) in enumerate(frames[1:])]


@pytest.mark.parametrize(("name", "moved"), [("rgbt234_aftertree", -150), ("vottir_birds", 0), ("vot_car1", 0)])
def test_a_hidden_target_is_lost_and_found_again(tracker, name, moved):
    frames = clip(name, 105)[::3]
    gap = [(hidden(rgb, box), hidden(thermal, box), box) for rgb, thermal, box in frames[8:20]]
    back = [(shifted(r, moved), shifted(t, moved), box._replace(x=box.x + moved)) for r, t, box in frames[20:]]
    results = at_ten_hertz(tracker, frames[:8] + gap + back)
    assert not any(result.seen for result in results[8:19]) and results[18].score < 0.5
    assert results[-1].seen and results[-1].box.iou(back[-1][2]) > 0.5


@pytest.mark.parametrize(
    "gap", [10, pytest.param(30, marks=pytest.mark.xfail(reason="takes the other person, who is alike in thermal"))]
)
def test_a_target_hidden_by_day_is_found_by_night_in_reused_buffers(tracker, gap):
    frames = clip("gtot_Quarreling", 80)
    rgb, thermal = (image.copy() for image in frames[0][:2])
    tracker.start(rgb, thermal, frames[0][2])
    for index, (*images, box) in enumerate(frames[1:]):
        visible, infrared = (hidden(image, box) for image in images) if 20 <= index < 20 + gap else images
        rgb[:], thermal[:] = visible // (1 if index < 20 + 0.4 * gap else 12), infrared
        result = tracker.update(rgb, thermal)
    assert result.seen and result.box.iou(box) > 0.5


@pytest.mark.parametrize("degrees_a_frame", [12, -20])
def test_a_target_that_spins_is_followed_with_a_box_that_turns_too(tracker, degrees_a_frame):
    frames = []
    for index, (rgb, _, box) in enumerate(clip("uav123_person11", 40)):
        degrees = np.clip(degrees_a_frame * max(0, index - 3), -270, 270)
        matrix = cv2.getRotationMatrix2D(box.centre, degrees, 1)
        frames.append((cv2.warpAffine(rgb, matrix, rgb.shape[1::-1]), None, box))
    results = at_ten_hertz(tracker, frames)
    assert all(result.seen for result in results)
    assert results[-1].box.iou(Box.around(*box.centre, box.h, box.w)) > 0.65


@given(st.integers(-12, 12), st.integers(-40, 40), st.integers(-40, 40))
def test_a_box_in_a_turned_picture_maps_to_the_same_thing_in_the_real_one(steps, right, down):
    pixels, pivot, roll = np.zeros((200, 200), np.uint8), (90.0, 110.0), Roll().further(steps)
    pixels[107 + down : 113 + down, 87 + right : 93 + right] = 255
    seen = cv2.moments(roll.undone(Frame({"thermal": View(pixels)}, (200, 200)), pivot).picture("thermal")[..., 0])
    box = Box.around(seen["m10"] / seen["m00"] + 0.5, seen["m01"] / seen["m00"] + 0.5, 6, 20)
    assert roll.applied(box, pivot).centre == pytest.approx((90 + right, 110 + down), abs=0.1)
    assert roll.upright(roll.applied(box, pivot), box)[2:] == pytest.approx(box[2:])


def test_a_verdict_does_not_wait_for_the_look_at_neighbours(tracker, scene_frames):
    tracker.start(*scene_frames[0])
    (target,) = tracker.loop.targets.values()
    tracker.loop.advance(tracker.rig.frame(*scene_frames[1][:2]))
    before = []
    with patch.object(tracker.engine, "step", wraps=tracker.engine.step) as step:
        tracker.answerer.answer([target.look()], lambda verdicts: before.append((step.call_count, verdicts[0].state)))
    assert before == [(1, "tracking")] and step.call_count == 2


@pytest.mark.parametrize("vanishes", [False, True])
def test_a_target_that_vanishes_is_doubted_before_the_second_pass(tracker, scene_frames, vanishes):
    rgb, _, box = scene_frames[0]
    tracker.start(rgb, None, box)
    (target,), doubts = tracker.loop.targets.values(), []
    tracker.loop.advance(tracker.rig.frame(hidden(rgb, box) if vanishes else scene_frames[1][0], None))

    def warn():
        target.doubt()
        doubts.append((step.call_count, target.result.state))

    look = target.look(warn)
    look = look._replace(prediction=look.prediction._replace(hurried=True))
    with patch.object(tracker.engine, "step", wraps=tracker.engine.step) as step:
        tracker.answerer.answer([look], lambda verdicts: target.accept(look, *verdicts, late=True))
    assert doubts == [(1, "uncertain")] * vanishes and step.call_count == 2
    assert target.result.seen != vanishes


def test_a_doubtful_answer_backs_a_box_for_less_long_than_a_sure_one(tracker, scene_frames):
    def results_after(probability):
        tracker.start(*scene_frames[0])
        (target,), results = tracker.loop.targets.values(), []
        target.accept(target.look(), Verdict(State.TRACKING, probability, ("rgb",), scene_frames[0][2]), late=True)
        for rgb, thermal, _ in scene_frames[1:16]:
            tracker.loop.advance(tracker.rig.frame(rgb, thermal))
            results.append(target.result)
        return results

    doubtful, sure = results_after(0.6), results_after(0.99)
    assert doubtful[0].seen and doubtful[-1].state == "uncertain" and all(result.seen for result in sure)
    assert all(result.seen == (result.score >= 0.5) for result in doubtful)
    assert 0.99 > sure[0].score > sure[-1].score > 0.8


def test_a_renewal_is_shown_once_even_if_another_answer_comes_before_the_next_frame(tracker, scene_frames):
    tracker.start(*scene_frames[0])
    (target,), shown = tracker.loop.targets.values(), []
    for renewed in (True, False):
        verdict = Verdict(State.TRACKING, 0.99, ("rgb",), scene_frames[0][2], renewed=renewed)
        target.accept(target.look(), verdict, late=True)
    for rgb, thermal, _ in scene_frames[1:3]:
        tracker.loop.advance(tracker.rig.frame(rgb, thermal))
        shown.append(target.result.renewed)
    assert shown == [True, False]


@pytest.mark.parametrize(("hertz", "stride", "hurried"), [(30, 1, False), (10, 1, False), (30, 4, True)])
def test_a_live_network_that_skips_frames_spends_no_passes_on_turns(tracker, scene_frames, hertz, stride, hurried):
    tracker.start(*scene_frames[0])
    (target,), looks = tracker.loop.targets.values(), []
    for index, (rgb, thermal, box) in enumerate(scene_frames[1 : 1 + 7 * stride], 1):
        images = (hidden(rgb, box), None) if index == 7 * stride else (rgb, thermal)
        tracker.loop.advance(tracker.rig.frame(*images, index / hertz))
        if index % stride == 0:
            looks.append(target.look())
            with patch.object(Turning, "_climb", autospec=True, side_effect=Turning._climb) as climb:
                tracker.answerer.answer(looks[-1:], lambda verdicts: target.accept(looks[-1], *verdicts, late=True))
    assert (looks[-1].prediction.hurried, climb.called) == (hurried, not hurried)


def test_a_network_that_skips_most_of_a_second_keeps_to_its_smallest_window(tracker, scene_frames):
    tracker.start(*scene_frames[0])
    (target,), cells = tracker.loop.targets.values(), []
    for index, (rgb, thermal, _) in enumerate(scene_frames[1:37], 1):
        tracker.loop.advance(tracker.rig.frame(rgb, thermal, index / 10))
        if index % 9 == 0:
            look = target.look()
            with patch.object(tracker.engine, "step", wraps=tracker.engine.step) as step:
                tracker.answerer.answer([look], partial(lambda look, got: target.accept(look, *got, late=True), look))
            cells.append(step.call_args_list[0].args[0][0].crops.shape[1] // tracker.engine.config.patch)
    assert look.prediction.starved and target.result.seen
    assert cells[0] > cells[-1] == min(LIGHT_GRIDS)


def test_a_lost_target_keeps_its_last_box_and_learns_nothing(tracker, scene_frames):
    last = follow(tracker, scene_frames[:7])[-1]
    policy = tracker.loop.targets[last.id].policy
    before = policy.references.memory, len(policy._known.identity._own)
    elsewhere = [np.ascontiguousarray(rgb[::-1, ::-1]) for rgb, _, _ in scene_frames[7:19]]
    for index, (rgb, (*_, box)) in enumerate(zip(elsewhere, scene_frames[7:], strict=False)):
        result = tracker.update(hidden(rgb, Box(640 - box.x - 60, 512 - box.y - 60, 60, 60)), time=index / 10)
        assert index == 0 or not result.seen
    assert (result.state, result.score) == ("lost", 0) and result.box.iou(last.box) > 0.5
    assert policy.references.memory is before[0] and len(policy._known.identity._own) == before[1]


def test_a_template_is_renewed_in_the_end_even_if_no_view_scores_well(tracker, scene_frames, monkeypatch):
    monkeypatch.setattr("ragtrack_core.tracking.robust._RENEWAL_SCORE", 1)
    tracker.start(*scene_frames[0])
    references, renewed = tracker.loop.target(None).policy.references, []
    for index, (rgb, thermal, _) in enumerate(scene_frames[1:24]):
        tracker.update(rgb, thermal, index / 10)
        renewed.append(references.latest is not references.first)
    assert not any(renewed[:7]) and renewed[-1]


def test_a_target_that_leaves_is_known_to_have_left_by_its_edge(tracker, scene_frames):
    frames = [(shifted(rgb, -12 * index), None, box) for index, (rgb, _, box) in enumerate(scene_frames[:26])]
    results = at_ten_hertz(tracker, frames)
    assert results[3].seen and not results[3].edge
    assert (results[-1].state, results[-1].edge) == ("lost", "left") and not any(one.seen for one in results[13:])


def test_a_twin_that_was_beside_the_target_is_not_taken_for_it(tracker):
    frames = clip("vottir_birds", 90)[::3]
    x, y, w, h = map(round, frames[0][2].grown(1.3))
    twin, scene = frames[0][1][y : y + h, x : x + w], []
    for index, (_, thermal, box) in enumerate(frames):
        image = hidden(thermal, box) if index >= 14 else thermal.copy()
        # Once the target is hidden, the twin walks up to its place.
        left = round(box.x - box.w * max(0, 2.4 - 0.2 * max(0, index - 14)))
        image[y : y + h, left : left + w] = twin
        scene.append((None, image, box))
    results = at_ten_hertz(tracker, scene)
    assert results[12].seen and not any(result.seen for result in results[14:])


def test_eval_prints_wrong_and_found(ragtrack):
    figures = ragtrack("eval", shared("data", "sequences", "masks_bear"), "--json")
    assert (figures["wrong"], figures["found"]) == (0, 100)


def test_a_verifier_of_another_version_is_refused(tmp_path):
    (path := tmp_path / "verifier.json").write_text(json.dumps(json.loads(VERIFIER.read_text()) | {"version": 2}))
    with pytest.raises(WeightsError, match="version 1"):
        load_verifier(path)


def test_nothing_in_another_scene_is_taken_for_the_target(tracker):
    follow(tracker, clip("gtot_Quarreling", 30))
    results = [tracker.update(rgb[:296, :400]) for rgb, _, _ in clip("vot_tiger", 60, start=200)]
    assert not any(result.seen for result in results) and results[-1].state == "lost"


def test_a_target_that_vanishes_at_the_edge_is_taken_again_when_it_comes_back(tracker):
    frames = clip("vot_tiger", 105, start=45)[::3]
    for index in range(13, 18):
        rgb, _, box = frames[index]
        frames[index] = hidden(rgb, box), None, box
    results = at_ten_hertz(tracker, frames)
    assert results[16].edge == "left" and not results[16].seen
    assert results[-1].seen and results[-1].box.iou(frames[-1][2]) > 0.5
