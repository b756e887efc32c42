import math
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragtrack_core.live import history
from ragtrack_core.sensors.frame import Frame, View
from ragtrack_core.sensors.rig import Rig
from ragtrack_core.tracking.flow import Moment, Shift


def test_it_is_bounded_in_bytes_and_keeps_its_span_and_the_cameras_motion(monkeypatch):
    monkeypatch.setattr(history, "MAX_BYTES", 20_000)
    monkeypatch.setattr(history, "KEPT_SECONDS", 20)
    kept, moments = history.History(), []
    for index in range(300):
        frame = Frame({"rgb": View(np.zeros((25, 40), np.uint8))}, (40, 25), index / 30)
        kept.append(history.Kept(Moment(frame, Shift(1, 2j)), index), needed_from=0)
    while moment := kept.following(moments[-1].frame.time if moments else -1):
        moments.append(moment)
    assert len(moments) == 20 and max(b.frame.time - a.frame.time for a, b in pairwise(moments)) < 1.2
    assert sum(moment.camera.offset for moment in moments) == pytest.approx(600j)


@given(st.integers(0, 60), st.sampled_from([10, 30, 60]))
def test_a_held_frame_outlasts_thinning_and_old_frames_cost_little(held, rate):
    kept = history.History()
    for index in range(held + 15 * rate):
        kept.append(history.Kept(Moment(Frame({}, (8, 8), index / rate), Shift()), 1 + 10**9 * index), math.inf)
        if index == held:
            kept.hold(index / rate)
    assert kept.at(1 + 10**9 * held).time == held / rate
    assert len(kept._kept) <= history.KEPT_SECONDS * rate + 12.5 * 12


@pytest.mark.parametrize("bgr", [False, True])
def test_old_frames_take_little_memory_and_look_the_same_and_a_held_one_is_exact(scene_frames, bgr):
    rgb, thermal, _ = scene_frames[0]
    frame, kept = Rig().frame(View(rgb, bgr), thermal), history.History()
    for index in range(80):
        kept.append(history.Kept(Moment(replace(frame, time=index / 10)), 1 + 10**9 * index), needed_from=0)
        if index == 5:
            kept.hold(0.5)
    assert kept._bytes == sum(one.bytes for one in kept._kept) < 40 * kept.at(0).bytes
    assert kept.at(1 + 10**9 * 5).moment.frame.views == frame.views
    for old in (kept.at(1 + 10**9 * 9).moment.frame, kept.following(1).frame):
        for camera in frame.views:
            assert cv2.PSNR(old.picture(camera), frame.picture(camera)) > 35
