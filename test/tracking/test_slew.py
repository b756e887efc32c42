import numpy as np
import pytest
from head import INFO, Panorama, box_of_ball
from world import turned

from ragtrack_core.sensors.frame import View
from ragtrack_core.sensors.lens import Lens

EXPOSURE = 1 / 60


def slew(tracker, hertz, contrast, orientation, leaves_at=99):
    """The camera swings 18 degrees each way at 90 a second, before the target and its twin."""
    panorama, lens, outcomes = Panorama(contrast), Lens.from_camera_info(INFO), []
    for index in range(round(2.1 * hertz)):
        phase = 90 * max(0, index / hertz - 0.5)
        angles = np.array([abs((phase + 54) % 72 - 36) - 18, 0])
        picture = panorama.view(
            angles, *[(9, 0), (0, 0)][: 1 + (index / hertz < leaves_at)], smear=(90 * EXPOSURE * (phase > 0), 0)
        )
        view, truth = View(picture, lens=lens, orientation=orientation(angles)), box_of_ball(angles, (0, 0))
        result = tracker.update(view, time=index / hertz) if index else tracker.start(view, box=truth)
        outcomes.append((result.seen, result.seen and result.box.iou(truth) > 0.4))
    return np.array(outcomes).T


@pytest.mark.parametrize(("hertz", "contrast"), [(30, 1), (10, 0.05)])
def test_with_tf_a_target_is_held_through_a_slew(tracker, hertz, contrast):
    assert slew(tracker, hertz, contrast, lambda angles: turned(*angles))[1].all()


def test_tf_that_lacks_the_moving_joint_does_not_overrule_the_picture(tracker):
    assert slew(tracker, 30, 1, lambda angles: turned(0, 0))[1].mean() > 0.9


def test_a_target_that_vanishes_in_a_slew_is_not_carried_on_for_long(tracker):
    seen, _ = slew(tracker, 30, 1, lambda angles: turned(*angles), leaves_at=1)
    assert seen[:30].all() and not seen[39:].any()
