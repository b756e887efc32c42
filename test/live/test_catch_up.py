import numpy as np
import pytest

from ragtrack_core import Box, State
from ragtrack_core.live.catch_up import CatchUp
from ragtrack_core.live.history import History, Kept
from ragtrack_core.sensors.frame import Frame, View
from ragtrack_core.tracking.flow import Moment
from ragtrack_core.tracking.wish import Start


def caught_up(tracker, lag, stop_seconds, changing):
    """The stops, and the seconds that they took, while a camera goes on at 10 Hz."""
    history, random, stops, now = History(), np.random.default_rng(0), 0, lag
    picture = random.integers(0, 256, (96, 96, 3), np.uint8)
    times = iter(np.arange(1000) / 10)

    def film_until(end):
        for time in times:
            pixels = random.permutation(picture) if changing else picture
            history.append(Kept(Moment(Frame({"rgb": View(pixels)}, (96, 96), time, changed_at=time)), 0), 0)
            if time >= end - 1e-6:
                return time

    film_until(0)
    target = tracker.create(history.at(0).moment.frame, Start(Box(30, 30, 30, 30), "", 1.0))
    catch_up = CatchUp(target, film_until(lag))
    while target.behind:
        assert target.result.state is State.UNCERTAIN
        assert now < 90, "it does not gain on the camera"
        catch_up.proceed(history)
        if catch_up.at_stop:
            stops, now = stops + 1, film_until(now + stop_seconds)
            catch_up.answered(now)
    assert target.frame is history.at(0).moment.frame
    return stops, now - lag


def test_a_target_that_stays_as_it_was_needs_few_stops(tracker):
    assert caught_up(tracker, 10, 0.1, changing=False)[0] == 2
    assert caught_up(tracker, 10, 0.1, changing=True)[0] > 25


@pytest.mark.parametrize("stop_seconds", [0.1, 0.3, 0.6])
def test_a_slow_network_stops_less_often_and_still_gains_on_the_camera(tracker, stop_seconds):
    assert caught_up(tracker, 10, stop_seconds, changing=True)[1] < 7


@pytest.mark.parametrize("stop_seconds", [1.5, 2.0, 4.0])
@pytest.mark.parametrize("changing", [False, True])
def test_it_arrives_however_long_a_look_takes(tracker, stop_seconds, changing):
    assert caught_up(tracker, 10, stop_seconds, changing)[1] < 20


def test_a_start_just_behind_the_camera_waits_for_no_answer(tracker):
    assert caught_up(tracker, 0.6, 0.3, changing=True) == (0, 0)
