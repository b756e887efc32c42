import pytest
from support import clip

from ragtrack_core import Box, TargetNotFound


def test_colour_and_position_choose_between_two_balls(tracker, scene_frames):
    rgb, _, red = scene_frames[0]
    assert tracker.start(rgb, None, text="Follow the RED ball").box.iou(red) > 0.5
    assert tracker.start(rgb, None, text="the ball on the right").box.iou(Box.around(560, 280, 60, 60)) > 0.5


@pytest.mark.parametrize("text", ["a horse", "the yellow ball"])
def test_something_absent_is_refused_and_the_track_goes_on(tracker, scene_frames, text):
    rgb, _, box = scene_frames[0]
    first = tracker.start(rgb, None, box)
    with pytest.raises(TargetNotFound, match=text.split()[1]):
        tracker.start(rgb, None, text=text)
    assert tracker.results == [first]


@pytest.mark.parametrize(
    ("name", "text"), [("vottir_birds", "the person on the right"), ("uav123_person11", "the man in the dark shirt")]
)
def test_real_targets_in_thermal_and_from_the_air(tracker, name, text):
    ((rgb, thermal, box),) = clip(name, 1)
    assert tracker.start(rgb, thermal, text=text).box.iou(box) >= 0.5
