import math
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import follow, mean_iou

from ragtrack_core import Box, InferenceError, InputError, Tracker
from ragtrack_core.io import scene
from ragtrack_core.tracking.loop import MAX_TARGETS

BLUE_BALL = Box.around(560, 280, 60, 60)


def test_the_core_never_imports_ros():
    code = "import sys, ragtrack_core.cli.train, ragtrack_core.cli.evaluate; sys.exit('rclpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_follows_the_demo_target_through_darkness(tracker):
    frames = [(s.rgb, s.thermal, Box(*box)) for s, box in scene.samples(rate=2)][10:34]
    results = follow(tracker, frames)
    assert mean_iou(results, frames) > 0.75 and all(result.state == "tracking" for result in results)


def test_idle_before_a_start_and_after_clearing(tracker, scene_frames):
    assert tracker.update(*scene_frames[0][:2]).state == "idle"
    tracker.start(*scene_frames[0])
    tracker.clear()
    assert tracker.update(*scene_frames[1][:2]).state == "idle"


@pytest.mark.parametrize(
    "request_",
    [
        {},
        {"text": "  "},
        {"text": "x" * 1001},
        {"box": (900, 9, 9, 9)},
        {"box": (9, 9, -5, 9)},
        {"box": (math.nan, 9, 9, 9)},
        {"box": (1, 2)},
    ],
)
def test_a_refused_request_leaves_the_track(tracker, scene_frames, request_):
    first = tracker.start(*scene_frames[0])
    with pytest.raises(InputError):
        tracker.start(*scene_frames[1][:2], **request_)
    assert tracker.results == [first]


def test_text_conditions_the_model_and_the_users_words_stay(tracker, scene_frames):
    plain, told = (follow(tracker, scene_frames[:6], text)[-1] for text in (None, "my red ball"))
    assert plain.box != told.box and plain.box == follow(tracker.sibling(), scene_frames[:6])[-1].box
    assert tracker.describe("A shiny sphere.") and tracker.describe("A dark sphere.", told.id)
    assert tracker.update(*scene_frames[6][:2]).text == "my red ball; A dark sphere."
    assert not tracker.describe("A ball of the past.", plain.id)


def test_tokens_are_computed_only_when_they_change(tracker, scene_frames):
    with patch.object(tracker.engine, "embed_template", wraps=tracker.engine.embed_template) as embed:
        follow(tracker, scene_frames[:30])
    assert 2 <= embed.call_count <= 4


def test_offline_runs_repeat_exactly_and_spare_the_network(tracker, scene_frames):
    results = follow(tracker, scene_frames[:20])
    assert [result.box for result in follow(tracker, scene_frames[:20])] == [result.box for result in results]
    assert 4 <= sum(result.answer_age == 0 for result in results) <= 6 and all(result.seen for result in results)
    assert results[-1].velocity == pytest.approx(np.subtract(scene_frames[19][2], scene_frames[18][2])[:2] * 30, abs=30)


@pytest.mark.parametrize("policy", ["robust", "paper"])
def test_a_frozen_only_camera_ends_tracking_but_a_shutter_keeps_the_target(tracker, scene_frames, policy):
    tracker, thermal = Tracker(tracker.engine, policy), [(None, *frame[1:]) for frame in scene_frames]
    follow(tracker, thermal[:3])
    states = [tracker.update(*thermal[2][:2], time=index / 10).state for index in range(15)]
    assert states[0] == "tracking" and set(states[6:]) == {"uncertain"}
    assert tracker.update(*thermal[3][:2], time=1.5).seen


def test_time_may_start_anywhere_and_jump_back_but_must_be_a_number(tracker, scene_frames):
    tracker.start(*scene_frames[0])
    times = [1.7e9, 1.7e9 + 0.1, 5, 5, 5.1]
    assert all(tracker.update(*frame[:2], time).seen for frame, time in zip(scene_frames[1:], times, strict=False))
    with pytest.raises(InputError, match="time"):
        tracker.update(*scene_frames[6][:2], math.nan)


def test_targets_in_a_batch_get_the_boxes_that_they_get_alone(tracker, scene_frames):
    frames = scene_frames[:8]
    alone = [
        follow(tracker, [(*frames[0][:2], box), *frames[1:]], text)
        for box, text in ((frames[0][2], "red"), (BLUE_BALL, "blue"))
    ]
    red, blue = tracker.start(*frames[0], "red"), tracker.add(*frames[0][:2], BLUE_BALL, "blue")
    together = [tracker.update_all(rgb, thermal) for rgb, thermal, _ in frames[1:]]
    np.testing.assert_allclose(
        [[r.box for r in row] for row in together],
        [[r.box for r in row] for row in zip(*alone, strict=True)],
        atol=0.1,
    )
    tracker.remove(red.id)
    assert tracker.update(*scene_frames[8][:2]).id == blue.id


def test_the_target_limit_is_refused(tiny_weights, scene_frames):
    tracker = Tracker.load(tiny_weights)
    for _ in range(MAX_TARGETS):
        tracker.add(*scene_frames[0])
    with pytest.raises(InputError, match=f"at most {MAX_TARGETS}"):
        tracker.add(*scene_frames[0])


@pytest.mark.parametrize("fault", ["nan", "device"])
def test_a_failing_engine_raises_and_is_replaced(tiny_weights, scene_frames, fault):
    def break_output(module, inputs, output):
        if fault == "device":
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        return output * torch.nan

    tracker = Tracker.load(tiny_weights, "cpu", "bfloat16")
    broken = tracker.engine
    first = tracker.start(*scene_frames[0])
    tracker.engine.network.head.register_forward_hook(break_output)
    for frame in scene_frames[1:4]:
        with pytest.raises(InferenceError):
            tracker.update(*frame[:2])
        assert tracker.results[0].id == first.id and tracker.results[0].box.iou(frame[2]) > 0.8
    tracker.answerer.replacement.result(60)
    assert np.isfinite(tracker.update(*scene_frames[4][:2]).box).all() and tracker.engine is not broken


@given(
    st.sampled_from(["robust", "paper"]),
    st.lists(
        st.tuples(st.integers(16, 200), st.integers(16, 200), st.sampled_from(["r", "t", "rt"])),
        min_size=2,
        max_size=14,
    ),
    st.tuples(*[st.floats(0, 0.85)] * 2, *[st.floats(0.07, 0.25)] * 2),
)
def test_any_cameras_and_sizes_give_a_finite_box_in_the_image(tiny_tracker, policy, shapes, share):
    tracker, random = Tracker(tiny_tracker.engine, policy), np.random.default_rng(0)
    for index, (width, height, cameras) in enumerate(shapes):
        rgb = random.integers(0, 256, (height, width, 3), np.uint8) if "r" in cameras else None
        thermal = random.random((height, width)) if "t" in cameras else None
        result = (
            tracker.update(rgb, thermal) if index else tracker.start(rgb, thermal, Box(*share).scaled(width, height))
        )
        assert np.isfinite([*result.box, result.score]).all() and result.box.overlap(Box(0, 0, *tracker.frame.size)) > 0


@pytest.fixture(scope="module")
def tiny_tracker(tiny_weights):
    return Tracker.load(tiny_weights)
