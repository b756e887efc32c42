import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from world import pose, transform, turned

from ragtrack_core.sensors.transforms import NoTransform, Pose, TransformTree

SECOND = 10**9


def tree_of(*messages):
    tree = TransformTree()
    for parent, child, seconds, placed in messages:
        tree.add(transform(parent, child, round((seconds or 0) * SECOND), placed), static=seconds is None)
    return tree


@given(st.floats(-179, 179), st.floats(-170, 170), st.floats(0, 1))
def test_a_pose_between_two_samples_moves_and_turns_evenly(start, turn, share):
    ends = ("odom", "camera", 11, pose((4, 0, 2), start + turn, 30)), ("odom", "camera", 10, pose((0, 0, 2), start, 30))
    between = tree_of(*ends).pose("camera", "odom", round((10 + share) * SECOND))
    np.testing.assert_allclose(between.rotation, turned(start + share * turn, 30), atol=1e-5)
    np.testing.assert_allclose(between.position, [4 * share, 0, 2], atol=1e-6)


def test_frames_on_different_branches_meet_at_their_common_parent():
    camera, antenna = pose((1, 0, 0), 20, 10), pose((0, 2, 0), -70, 0)
    tree = tree_of(("base", "camera", None, camera), ("/base", "gps", None, antenna), ("odom", "base", 99, Pose()))
    found = tree.pose("camera", "gps", SECOND)
    point = np.array([1.0, 2, 3])
    in_base = antenna.rotation @ (found.rotation @ point + found.position) + antenna.position
    np.testing.assert_allclose(in_base, camera.rotation @ point + camera.position, atol=1e-9)


@pytest.mark.parametrize(("frame", "seconds"), [("camera", 9.9), ("camera", 12), ("camera", 14.05), ("other", 10)])
def test_what_is_not_covered_is_not_guessed(frame, seconds):
    tree = tree_of(*(("odom", "camera", time, pose((time, 0, 0), 0, 0)) for time in (10, 10.1, 14)))
    with pytest.raises(NoTransform, match=frame):
        tree.pose(frame, "odom", round(seconds * SECOND))


def test_a_loop_of_frames_bad_numbers_and_a_looping_bag_do_no_harm():
    tree = tree_of(("a", "b", None, Pose()), ("b", "a", None, Pose()), ("a", "c", 1, Pose(position=np.full(3, np.nan))))
    assert tree.ancestry("a") == ["a", "b"] and tree.ancestry("c") == ["c"]
    tree = tree_of(*(("odom", "base", time, Pose(position=np.full(3, time))) for time in (50, 60, 40, 41)))
    assert tree.pose("base", "odom", round(40.5 * SECOND)).position[0] == 40.5
