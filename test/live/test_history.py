from itertools import pairwise

import numpy as np
import pytest

from ragtrack_core.live import history
from ragtrack_core.sensors.frame import Frame, View
from ragtrack_core.tracking.flow import Moment, Shift


def test_it_is_bounded_in_bytes_and_keeps_its_span_and_the_cameras_motion(monkeypatch):
    monkeypatch.setattr(history, "MAX_BYTES", 20_000)
    kept, moments = history.History(), []
    for index in range(300):
        frame = Frame({"rgb": View(np.zeros((25, 40), np.uint8))}, (40, 25), index / 30)
        kept.append(history.Kept(Moment(frame, Shift(1, 2j)), index), needed_from=0)
    while moment := kept.following(moments[-1].frame.time if moments else -1):
        moments.append(moment)
    assert len(moments) == 20 and max(b.frame.time - a.frame.time for a, b in pairwise(moments)) < 1.2
    assert sum(moment.camera.offset for moment in moments) == pytest.approx(600j)
