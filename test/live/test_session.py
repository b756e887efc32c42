import queue
import threading
import time
from types import SimpleNamespace

import pytest
from support import raw_image, stamped

from ragtrack_core import InputError, Tracker
from ragtrack_core.live import history
from ragtrack_core.live.session import Session
from ragtrack_core.sensors.pairing import Pair, Pairer


@pytest.fixture
def live(tracker, scene_frames):
    updates = queue.Queue()
    session = Session(tracker, Pairer(), updates.put, lambda *error: updates.put(error))

    def show(index):
        session.add_image("rgb", raw_image(scene_frames[index][0], "rgb8", 100 + index / 20))
        return updates.get(timeout=30)

    yield SimpleNamespace(session=session, show=show, updates=updates)
    session.close()


def test_a_target_starts_on_an_old_frame_and_catches_up(live, scene_frames):
    for index in range(38):
        live.show(index)
    live.session.set_target("", scene_frames[0][2], stamp=100 * 10**9)
    deadline = time.monotonic() + 30
    while not live.session.results()[0].seen and time.monotonic() < deadline:
        time.sleep(0.02)
    (result,) = live.show(38).results
    assert scene_frames[0][2].iou(scene_frames[38][2]) == 0 and result.box.iou(scene_frames[38][2]) > 0.7
    with pytest.raises(InputError, match="no frame has stamp"):
        live.session.set_target("", scene_frames[0][2], stamp=90 * 10**9)


def test_tracking_goes_on_during_a_search_and_a_later_request_wins(live, scene_frames, monkeypatch):
    searching, release, outcome = threading.Event(), threading.Event(), []

    def locate(frame, text):
        searching.set()
        release.wait(30)
        return scene_frames[0][2]

    def ask():
        with pytest.raises(InputError, match="later request") as refusal:
            live.session.set_target("a ball", None)
        outcome.append(refusal)

    monkeypatch.setattr(Tracker, "grounder", SimpleNamespace(locate=locate))
    live.show(0)
    first = live.session.set_target("", scene_frames[0][2])
    (thread := threading.Thread(target=ask)).start()
    searching.wait(30)
    assert [(result.id, result.seen) for result in live.show(1).results] == [(first.id, True)]
    live.session.clear()
    release.set()
    thread.join()
    assert outcome and live.show(2).results == []


def test_a_burst_is_dropped_down_to_the_newest(live, scene_frames):
    live.show(0)
    live.session.set_target("", scene_frames[0][2])
    for message in [raw_image(rgb, "rgb8", 101 + i / 20) for i, (rgb, _, _) in enumerate(scene_frames[1:21])]:
        live.session.add_image("rgb", message)
    while live.updates.get(timeout=30).pair.rgb is not message:
        pass
    assert live.session.counts["dropped"] > 10


def test_history_is_bounded_in_bytes_and_keeps_its_span(monkeypatch):
    monkeypatch.setattr(history, "MAX_BYTES", 20_000)
    kept = history.History()
    with kept.pinned(0):
        for index in range(300):
            kept.append(Pair(stamped(1 + index / 30, data=bytes(1000)), None, index / 30, 0))
        times = [0.0]
        while pair := kept.following(times[-1], 0):
            times.append(pair.time)
    assert len(times) < 20 and max(b - a for a, b in zip(times, times[1:], strict=False)) < 1.2
