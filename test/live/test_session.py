import queue
import threading
import time
import weakref
from concurrent.futures import wait
from types import SimpleNamespace

import pytest
from support import clip, raw_image

from ragtrack_core import Box, Candidate, InputError, TargetNotFound, Tracker
from ragtrack_core.live import session as session_module
from ragtrack_core.live.requests import MAX_SEARCHES
from ragtrack_core.live.session import Session
from ragtrack_core.live.watch import Watch
from ragtrack_core.sensors.slow_work import at_once
from ragtrack_core.tracking.wish import Wish

BLUE_BALL = Box.around(560, 280, 60, 60)


class Live:
    """A session with its listener. `show` lets the network finish, so that no result depends on the processor."""

    def __init__(self, tracker):
        self.updates, self.silences, self.faults = queue.Queue(), queue.Queue(), []
        self.on_frame, self.on_silence = self.updates.put, self.silences.put
        self.session, self.time = Session(tracker, self, at_once), 100.0

    def on_change(self, results):
        pass

    def on_fault(self, *fault):
        self.faults.append(fault)

    def show(self, rgb, *_, settle=True, seconds=1 / 30):
        self.time += seconds
        self.session.add_image("rgb", raw_image(rgb, "rgb8", self.time))
        results = self.updates.get(timeout=30).results
        if settle:
            self.settle()
        return results

    def settle(self):
        deadline, session = time.monotonic() + 60, self.session

        def is_idle():
            session.describe("", "").result()
            return not (session._network_is_busy or session._catching_up)

        while True:
            # Between one answer and the next look it is idle for a moment. A round of work follows each request,
            # so only rest shows as idle every time.
            if all(is_idle() for _ in range(3)):
                return
            assert time.monotonic() < deadline
            time.sleep(0.005)

    def start(self, *wish, **options):
        return self.session.set_target(Wish(*wish), **options).result(60)

    def ids(self):
        return [result.id for result in self.session.results]


@pytest.fixture
def live(tracker):
    live = Live(tracker)
    yield live
    live.session.close()
    assert not live.faults


@pytest.fixture
def searches(monkeypatch, scene_frames):
    """A grounder whose searches each wait for a permit."""
    permits = threading.Semaphore(0)

    def candidates(frame, text):
        permits.acquire(timeout=30)
        shows_ball = frame.picture("rgb")[..., 0].max() > 220
        return [Candidate(scene_frames[0][2], 0.7)] * ("ball" in text and bool(shows_ball))

    monkeypatch.setattr(Tracker, "grounder", SimpleNamespace(candidates=candidates))
    yield permits
    permits.release(MAX_SEARCHES)


@pytest.fixture
def network(live, monkeypatch):
    """A gate that holds the network's answers back while it is cleared."""
    gate, answer = threading.Event(), live.session.tracker.answerer.answer
    gate.set()
    monkeypatch.setattr(live.session.tracker.answerer, "answer", lambda *call: gate.wait(30) and answer(*call))
    yield gate
    gate.set()


def test_frames_are_answered_while_the_network_is_busy_but_not_for_ever(live, network, scene_frames):
    network.clear()
    live.show(*scene_frames[0])
    live.start("", scene_frames[0][2])
    results = [live.show(*frame, settle=False)[0] for frame in scene_frames[1:36]]
    assert all(
        result.seen and result.box.iou(frame[2]) > 0.6
        for result, frame in zip(results[:28], scene_frames[1:], strict=False)
    )
    assert [result.state for result in results[31:]] == ["uncertain"] * 4 and results[-1].answer_age > 1
    network.set()
    live.settle()
    assert live.show(*scene_frames[36])[0].seen


def test_a_late_answer_is_carried_up_to_the_live_frame(live, network):
    frames, overlaps = clip("vot_tiger", 90), []
    live.show(*frames[0])
    live.start("", frames[0][2])
    for index, frame in enumerate(frames[1:]):
        network.clear()
        overlaps.append(live.show(*frame, settle=False)[0].box.iou(frame[2]))
        if index % 4 == 3:
            network.set()
            live.settle()
    assert sum(overlaps) / len(overlaps) > 0.65


def test_a_target_starts_on_an_old_frame_and_catches_up_in_a_few_looks(live, scene_frames, monkeypatch):
    for frame in scene_frames[:38]:
        live.show(*frame, seconds=0.05)
    live.start("", scene_frames[0][2], stamp=round(100.05e9))
    live.settle()
    assert live.session.counts["answers"] <= 4
    (result,) = live.show(*scene_frames[38])
    assert (
        scene_frames[0][2].iou(scene_frames[38][2]) == 0 and result.seen and result.box.iou(scene_frames[38][2]) > 0.7
    )
    with pytest.raises(InputError, match="no frame has stamp"):
        live.start("", scene_frames[0][2], stamp=90 * 10**9)


def test_silent_cameras_end_tracking_and_old_frames_are_refused(live, scene_frames, monkeypatch):
    live.show(*scene_frames[0])
    live.start("", scene_frames[0][2])
    assert live.show(*scene_frames[1])[0].seen
    while not (results := live.silences.get(timeout=30)):
        pass
    assert results[0].state == "uncertain" and not results[0].cameras
    monkeypatch.setattr(session_module, "KEPT_SECONDS", 0.4)
    with pytest.raises(InputError, match="silent or frozen"):
        live.start("", scene_frames[1][2])
    assert not live.show(*scene_frames[2], seconds=1.5)[0].seen and live.show(*scene_frames[3])[0].seen


def test_tracking_goes_on_during_searches_and_clearing_ends_them_at_once(live, searches, scene_frames):
    live.show(*scene_frames[0])
    first = live.start("", scene_frames[0][2])
    replies = [live.session.set_target(Wish("a ball")) for _ in range(MAX_SEARCHES)]
    with pytest.raises(InputError, match="in progress already"):
        live.start("a ball", None)
    assert [(result.id, result.seen) for result in live.show(*scene_frames[1])] == [(first.id, True)]
    live.session.clear().result(30)
    assert all("later request" in str(reply.exception(0)) for reply in replies)
    searches.release()
    live.session._searches._worker.submit(int).result()
    assert live.show(*scene_frames[2]) == []


def test_requests_end_as_if_each_had_waited_for_the_last(live, searches, scene_frames):
    live.show(*scene_frames[0])
    live.start("", BLUE_BALL)
    replies = [live.session.set_target(Wish(text)) for text in ("a ball", "the ball", "a horse")]
    added = live.start("", BLUE_BALL, add=True)
    searches.release(3)
    wait(replies, 30)
    live.settle()
    assert live.ids() == [replies[1].result().id, added.id] and isinstance(replies[2].exception(), TargetNotFound)


def test_a_backlog_is_dropped_down_to_the_newest(live, scene_frames, monkeypatch):
    monkeypatch.setattr(session_module, "_LONGEST_LAG", 0)
    release = threading.Event()
    live.session._request(release.wait)
    for message in [raw_image(rgb, "rgb8", 101 + i / 20) for i, (rgb, _, _) in enumerate(scene_frames[:20])]:
        live.session.add_image("rgb", message)
    release.set()
    assert live.updates.get(timeout=30).pair.rgb is message and live.session.counts["dropped"] == 19


def test_a_held_frame_can_be_started_on_15_seconds_later(live):
    frames = clip("uav123_person11", 160)
    live.show(*frames[0], seconds=0.1)
    stamp = round(live.time * 1e9)
    live.session.hold(stamp).result(30)
    for frame in frames[1:151]:
        live.show(*frame, seconds=0.1)
    assert live.start("", frames[0][2], stamp=stamp).box == pytest.approx(frames[0][2])
    live.settle()
    (result,) = live.show(*frames[151], seconds=0.1)
    assert result.seen and result.box.iou(frames[151][2]) > 0.5
    live.show(*frames[152], seconds=1.9)
    live.show(*frames[153], seconds=0.5)
    with pytest.raises(InputError, match="no frame has stamp"):
        live.start("", frames[0][2], stamp=stamp)


def test_a_watch_waits_for_two_sightings_in_a_row_while_targets_go_on(live, searches, scene_frames):
    findings, (rgb, _, box) = queue.Queue(), scene_frames[0]
    live.show(rgb // 2)
    present = live.start("", BLUE_BALL)
    reply = live.session.watch(Watch("a ball", add=True, on_findings=findings.put))
    for index, picture in enumerate((rgb // 2, rgb, rgb // 2, rgb, rgb)):
        assert not reply.done()
        if index:
            assert live.show(picture + index, seconds=0.6)[0].id == present.id
        searches.release()
        assert len(findings.get(timeout=30).pictures) == (picture is rgb)
    assert (reply.result(30).box, reply.result().confidence) == (pytest.approx(box), 0.7)
    assert live.ids() == [present.id, reply.result().id]


def test_a_watch_ends_on_time_on_cancelling_and_on_clearing(live, searches, scene_frames):
    assert "no image came" in str(live.session.watch(Watch("a ball", 0.05)).exception(30))
    live.show(*scene_frames[0])
    cancelled, cleared = Watch("a ball"), Watch("a ball")
    for watch in (cancelled, cleared):
        live.session.watch(watch)
    live.session.cancel(cancelled)
    live.session.clear().result(30)
    searches.release(2)
    live.session._searches._worker.submit(int).result()
    assert "cancelled" in str(cancelled.reply.exception(0)) and "cleared" in str(cleared.reply.exception(0))
    assert live.show(*scene_frames[1]) == []


def test_a_closed_session_lets_go_of_its_frames(live, scene_frames):
    for frame in scene_frames[:5]:
        live.show(*frame)
    oldest = weakref.ref(live.session._history.following(0).frame)
    live.session.close()
    assert oldest() is None
