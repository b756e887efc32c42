from collections import deque

import numpy as np
import pytest
from head import INFO, Head, Panorama, box_of_ball
from world import turned

from ragtrack_core import InputError
from ragtrack_core.geometry.pointing import Limits, Pointing
from ragtrack_core.geometry.sight import Sight
from ragtrack_core.sensors.lens import Lens

TICK = 1 / 150


def closed_loop(see, seconds, limits=None, delay=0.08, stamp_error=0.0):
    """The camera runs at 30 Hz, and joints and commands at 50. Rows are time, the angles and the last command."""
    head, pointing, coming, rows, command = Head(), Pointing(limits or Limits()), deque(), [], (0, 0)
    for tick in range(round(seconds / TICK)):
        now = head.time
        if tick % 5 == 0 and (ray := see(now, head.angles)) is not None:
            coming.append((now, ray))
        while coming and coming[0][0] + delay <= now:
            stamp, ray = coming.popleft()
            pointing.add_bearing(stamp + stamp_error, ray, now)
        if tick % 3 == 0:
            pointing.add_joints(now, *np.radians(head.angles))
            if angles := pointing.command(now):
                head.command(command := np.degrees(angles))
        rows.append((now, *head.angles, *command))
        head.advance(TICK)
    return np.array(rows).T


def exact(target):
    return lambda time, angles: None if (at := target(time)) is None else turned(*angles).T @ turned(*at)[:, 2]


def tracked(tracker, target):
    panorama, lens = Panorama(), Lens.from_camera_info(INFO)

    def see(time, angles):
        picture = panorama.view(angles, ball := target(time))
        result = tracker.update(picture, time=time) if time else tracker.start(picture, box=box_of_ball(angles, ball))
        return Sight(result.box, lens).ray if result.seen else None

    return see


def assert_settles(time, angle):
    assert np.abs(angle[time > 1] - 20).max() < 1 and angle.max() < 22


def test_the_real_tracker_settles_a_step_of_twenty_degrees(tracker):
    time, pan, tilt, *_ = closed_loop(tracked(tracker, lambda time: (20, 5)), 1.6)
    assert_settles(time, pan)
    assert abs(tilt[-1] - 5) < 1


def test_the_real_tracker_keeps_a_moving_target_in_the_middle(tracker):
    time, pan, tilt, *_ = closed_loop(tracked(tracker, lambda time: (20 * time, 0)), 3)
    assert np.hypot(pan - 20 * time, tilt)[time > 0.7].max() < 3


@pytest.mark.parametrize("delay", [0.03, 0.25])
@pytest.mark.parametrize("stamp_error", [-0.03, 0, 0.03])
@pytest.mark.parametrize("lag", [0.05, 0.15])
def test_late_images_wrong_stamps_and_a_wrong_lag_do_not_make_it_swing(delay, stamp_error, lag):
    time, _, tilt, *_ = closed_loop(exact(lambda time: (0, 20)), 2, Limits(lag=lag), delay, stamp_error)
    assert_settles(time, tilt)


def test_a_new_target_is_a_step_and_no_speed():
    time, pan, *_ = closed_loop(exact(lambda time: (20 * (time > 1), 0)), 3)
    assert_settles(time - 1, pan)


def test_it_stops_soon_after_the_last_bearing_and_stays():
    time, pan, _, command, _ = closed_loop(exact(lambda time: (20 * time, 0) if time < 2 else None), 3, delay=0)
    assert np.ptp(command[time > 2.27]) == 0 and np.ptp(pan[time > 2.3]) < 0.5


def test_commands_keep_to_their_limits():
    limits = Limits(tuple(np.radians([-25, -10])), tuple(np.radians([25, 10])), np.radians(30))
    _, _, _, *commands = closed_loop(exact(lambda time: (40 * np.sign(2 - time), -15)), 4.5, limits)
    assert np.abs(commands).max(1) == pytest.approx([25, 10]) and np.abs(np.diff(commands)).max() < 30.01 / 50
    assert commands[0][-1] == pytest.approx(-25)


@pytest.mark.parametrize(("stamp", "ray"), [(9.6, (1, 0, 1)), (0, (1, 0, 1)), (11, (1, 0, 1)), (10, (np.nan, 0, 1))])
def test_nothing_moves_on_a_stale_or_broken_bearing(stamp, ray):
    pointing = Pointing(Limits())
    for time in np.arange(9, 10.01, 0.02):
        pointing.add_joints(time, 0, 0)
    with pytest.raises(InputError):
        pointing.add_bearing(stamp, ray, 10)
    assert pointing.command(10) is None


def test_nothing_moves_on_stale_joints_or_a_repeated_bearing():
    pointing = Pointing(Limits())
    pointing.add_joints(9, 0, 0)
    pointing.add_bearing(10, (1, 0, 1), 10)
    assert pointing.command(10) is None
    for time in np.arange(10, 10.29, 0.02):
        pointing.add_joints(time, 0, 0)
        pointing.add_bearing(10, (1, 0, 1), time)
        assert pointing.command(time) is None
