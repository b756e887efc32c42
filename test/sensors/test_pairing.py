import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import stamped

from ragtrack_core.sensors.pairing import Pairer


def camera(name, rate, seconds, stamp=lambda moment: 1000 + moment, start=0.0):
    return [
        (moment + 0.004, name, stamped(stamp(moment), name, moment=moment))
        for moment in np.arange(start, seconds, 1 / rate)
    ]


def played(*cameras, pairer=None):
    """Each pair, with how long it waited."""
    pairer, pairs = pairer or Pairer(), []
    for arrival, name, message in [*sorted(sum(cameras, []), key=lambda event: event[0]), (math.inf, None, None)]:
        while (due := pairer.next_due()) is not None and due < arrival:
            pairs += [(pair, due - pair.arrival) for pair in pairer.take(due)]
        if name:
            pairer.add(name, message, arrival)
    return pairs


def true_skews(pairs):
    return np.array([abs(p.thermal.moment - p.rgb.moment) if p.thermal else np.inf for p, _ in pairs if p.rgb])


@given(st.sampled_from([9, 30, 60]), st.floats(0, 0.1), st.sampled_from([0, -0.3, 0.9, -990, 1e6]))
def test_every_rgb_image_gets_the_nearest_thermal_one_after_a_bounded_wait(rate, phase, offset):
    pairer = Pairer()
    thermal = camera("thermal", rate, 4, lambda moment: 1000 + moment + offset, phase)
    pairs = [item for item in played(camera("rgb", 30, 4), thermal, pairer=pairer) if item[0].rgb]
    assert len(pairs) == 120 and max(wait for _, wait in pairs) <= 0.0601
    assert true_skews(pairs)[10:-4].max() <= 0.5 / rate + 0.002
    assert pairer.offset == pytest.approx(offset, abs=0.005)


@pytest.mark.parametrize(
    "stamp", [lambda moment: 0, lambda moment: 77.0, lambda moment: 1000 + moment + 50 * (moment > 2)]
)
@pytest.mark.parametrize("rgb_too", [False, True])
def test_zero_stuck_and_stepping_stamps(stamp, rgb_too):
    pairs = played(camera("rgb", 30, 4, *[stamp] * rgb_too), camera("thermal", 30, 4, stamp))
    assert (true_skews(pairs) < 0.04).mean() > 0.9
    assert (np.diff([pair.time for pair, _ in pairs]) > 0).all()


def test_a_looping_bag_pairs_as_well_on_every_loop():
    pairs = played(
        *(camera(name, rate, 9, lambda moment: 1000 + moment % 3) for name, rate in (("rgb", 30), ("thermal", 60)))
    )
    assert ((true_skews(pairs) < 0.02).reshape(3, 90).sum(1) >= 88).all()


def test_a_slowed_bag_is_not_taken_for_an_offset():
    pairer = Pairer()
    played(
        *(
            camera(name, 3, 20, lambda moment: 1000 + moment / 10, start)
            for name, start in (("rgb", 0), ("thermal", 0.1))
        ),
        pairer=pairer,
    )
    assert pairer.offset == 0


@pytest.mark.parametrize("order", [("rgb", "thermal"), ("thermal", "rgb")])
def test_a_bag_stepped_with_pauses_keeps_its_pairs(order):
    arrivals = np.cumsum(np.random.default_rng(0).choice([0.03, 0.1, 2], 40))
    events = [
        (arrival + 0.002 * place, name, stamped(1000 + index / 30, moment=index))
        for index, arrival in enumerate(arrivals)
        for place, name in enumerate(order)
    ]
    pairs = played(events)
    assert len(pairs) == 40 and not true_skews(pairs).any()


def test_thermal_takes_over_while_rgb_is_gone():
    pairs = played(camera("rgb", 30, 1) + camera("rgb", 30, 4, start=3), camera("thermal", 9, 3.9))
    assert sum(pair.rgb is None for pair, _ in pairs) in (17, 18)
    assert sum(pair.rgb is not None for pair, _ in pairs) == 60


def test_rgb_does_not_wait_for_a_dead_or_absent_camera():
    for thermal in ([], camera("thermal", 30, 1)):
        late = [(pair, wait) for pair, wait in played(camera("rgb", 30, 3), thermal) if pair.rgb.moment > 1.4]
        assert len(late) > 40 and all(pair.thermal is None and wait == 0 for pair, wait in late)


def test_a_set_offset_is_obeyed():
    cameras = camera("rgb", 30, 2), camera("thermal", 30, 2, lambda moment: 1000 + moment - 0.5)
    assert true_skews(played(*cameras, pairer=Pairer(offset=-0.5))).max() < 1e-6
    assert all(pair.thermal is None for pair, _ in played(*cameras, pairer=Pairer(offset=0)) if pair.rgb)


def test_without_rgb_the_header_stays_that_of_the_pixels():
    thermal = camera("thermal", 30, 3, lambda moment: 10 + moment)
    pair = played(camera("rgb", 30, 1), thermal)[-1][0]
    assert (pair.rgb, pair.frame_id) == (None, "rgb")
    assert pair.stamp / 1e9 == pytest.approx(1000 + pair.thermal.moment, abs=0.005)
    assert played(thermal)[-1][0].frame_id == "thermal"


def test_an_outage_takes_time_and_a_clock_step_does_not():
    outage = played(camera("rgb", 30, 1) + camera("rgb", 30, 11, start=10))
    step = played(camera("rgb", 30, 2, lambda moment: 1000 + moment + 500 * (moment > 1)))
    assert [pairs[-1][0].time for pairs in (outage, step)] == pytest.approx([11, 2], abs=0.1)


def test_skew_is_blamed_on_its_cause():
    def explanation(thermal, **options):
        played(camera("rgb", 30, 3), thermal, pairer=(pairer := Pairer(**options)))
        return pairer.explain_skew(0.3, len(thermal) / 3)

    assert "lost or rare" in explanation(camera("thermal", 30, 3)[::25])
    assert "thermal_offset" in explanation(camera("thermal", 30, 3), offset=0.3)
