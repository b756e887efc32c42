"""Real sequences, altered as real cameras alter them."""

import cv2
import numpy as np
import pytest
from support import clip, follow, mean_iou

from ragtrack_core import Tracker
from ragtrack_core.sensors.registration import Registration


@pytest.fixture(scope="module")
def pairs():
    return clip("gtot_Quarreling", 30)


@pytest.mark.parametrize("policy", ["robust", "paper"])
def test_tracks_a_real_pair(tracker, pairs, policy):
    results = follow(Tracker(tracker.engine, policy), pairs)
    assert mean_iou(results, pairs) > 0.75 and results[-1].cameras == ("rgb", "thermal")


def test_raw_and_false_colour_thermal_track_like_eight_bits(tracker):
    frames = clip("vottir_horse", 25)

    def raw(index, grey):
        counts = (7000 + 4 * index + grey * (300 / 255)).astype(np.uint16)
        counts[:, : 3 * index], counts[170, 270] = 20_000, 0
        return counts

    plain = mean_iou(follow(tracker, frames), frames)
    assert (
        mean_iou(follow(tracker, [(None, raw(i, t), box) for i, (_, t, box) in enumerate(frames)]), frames)
        > plain - 0.03
    )
    coloured = [(None, cv2.applyColorMap(t, cv2.COLORMAP_INFERNO)[..., ::-1], box) for _, t, box in frames]
    assert mean_iou(follow(tracker, coloured), frames) > plain - 0.05


def test_a_change_of_resolution_and_dying_cameras_keep_the_track(tracker, pairs):
    def altered(index, rgb, thermal, box):
        rgb, box = (cv2.resize(rgb, None, fx=2, fy=2), box.scaled(2, 2)) if index >= 6 else (rgb, box)
        return None if 12 <= index < 18 else rgb, None if index == 0 or 20 <= index < 25 else thermal, box

    frames = [altered(index, *frame) for index, frame in enumerate(pairs)]
    results = follow(tracker, frames)
    assert mean_iou(results, frames) > 0.65
    assert [results[i].cameras for i in (14, 21, 28)] == [("thermal",), ("rgb",), ("rgb", "thermal")]


def test_a_narrow_thermal_camera_needs_its_calibration_and_never_hurts(tracker, pairs):
    def narrow(left):
        registration = Registration(np.array([[1, 0, left], [0, 1, 60], [0, 0, 1.0]]), (400, 296), (160, 120))
        return Tracker(tracker.engine, registration=registration), [
            (r, t[60:180, left : left + 160], b) for r, t, b in pairs[:10]
        ]

    calibrated, frames = narrow(130)
    rgb_alone = [result.box for result in follow(tracker, [(rgb, None, box) for rgb, _, box in frames])]
    assert [result.box for result in follow(tracker, frames)] == rgb_alone
    assert [result.box for result in follow(*narrow(0))] == rgb_alone
    results = follow(calibrated, frames)
    assert mean_iou(results, frames) > 0.75 and results[-1].cameras == ("rgb", "thermal")
