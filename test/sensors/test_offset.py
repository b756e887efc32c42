"""Cameras that are delivered late and cameras that are stamped wrongly, which only their images tell apart."""

import numpy as np
import pytest
from support import clip, raw_image

from ragtrack_core.sensors.pairing import Pairer

FRAMES = 130


def paired(frames, rgb_delay=0.0, stamp_error=0.0, thermal_every=1):
    """The pairer, and by how many frames each of the last second's pairs is out."""
    events, pairer, pairs = [], Pairer(), []
    for index, (rgb, thermal, _) in enumerate(frames):
        events.append((index / 30 + rgb_delay, "rgb", raw_image(rgb, "rgb8", 1000 + index / 30), index))
        if index % thermal_every == 0:
            events.append((index / 30, "thermal", raw_image(thermal, "mono8", 1000 + index / 30 + stamp_error), index))
    for arrival, camera, message, message.index in sorted(events, key=lambda event: event[0]):
        pairs += pairer.take(arrival)
        pairer.add(camera, message, arrival)
    return pairer, [pair.thermal.index - pair.rgb.index if pair.thermal else np.inf for pair in pairs[-30:]]


@pytest.fixture(scope="module", params=["gtot_Quarreling", "rgbt234_aftertree", "rgbt234_elecbike3"])
def frames(request):
    return clip(request.param, FRAMES)


@pytest.mark.parametrize(("rgb_delay", "stamp_error"), [(0.1, 0), (0, 0.1), (0, -0.2), (0.1, -900), (0.2, 0)])
@pytest.mark.parametrize("thermal_every", [1, 3])
def test_the_images_decide(frames, rgb_delay, stamp_error, thermal_every):
    pairer, errors = paired(frames, rgb_delay, stamp_error, thermal_every)
    assert np.abs(errors).max() <= thermal_every // 2 + bool(stamp_error)
    assert pairer.thermal_delay == pytest.approx(-rgb_delay, abs=0.03 + thermal_every / 60)


def test_a_still_scene_leaves_the_stamps_believed():
    random = np.random.default_rng(0)
    noise = [
        (random.integers(0, 9, (48, 64, 3), np.uint8), random.integers(0, 9, (48, 64), np.uint8), None)
        for _ in range(FRAMES)
    ]
    pairer, errors = paired(noise, rgb_delay=0.1)
    assert pairer.offset == 0 and not any(errors)
