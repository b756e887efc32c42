import re
import signal
import subprocess
import sys
import time
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from pages import DESKTOP, PHONE, Relay, drag, expect, on_screen, opened, screenshot, until_live

from ragtrack_core import Box
from ragtrack_core.console.server import Console
from ragtrack_core.tracking.wish import Wish

BLUE_BALL = Box.around(560, 280, 60, 60)


@pytest.fixture
def console(playback):
    with closing(Console(playback, port=0)) as console:
        yield console


def boxes(playback):
    return [result.box for result in playback._session.results]


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_tap_add_remove_and_stop(browser, console, playback, scene_frames, device, request):
    red = scene_frames[0][2]
    with opened(browser, console.url, device) as page:
        until_live(page)
        tap = page.touchscreen.tap if device is PHONE else page.mouse.click
        tap(*on_screen(page, *red.centre, "thermal"))
        expect(page.locator("#targets")).to_contain_text("Target 1: tracking")
        page.check("#add")
        page.evaluate("scrollTo(0, 0)")
        drag(page, BLUE_BALL)
        expect(page.locator("#targets")).to_contain_text("Target 2: tracking")
        assert all(found.iou(box) > 0.7 for found, box in zip(boxes(playback), (red, BLUE_BALL), strict=True))
        assert page.evaluate("document.documentElement.scrollWidth") == device["viewport"]["width"]
        screenshot(page, request.node.callspec.id)
        page.locator("#targets button").first.click()
        expect(page.locator("#targets li")).to_have_count(1)
        page.click("#stop")
        expect(page.locator("#message")).to_contain_text("Stopped")
        assert not boxes(playback)


def test_the_picture_holds_still_and_the_target_starts_on_it(browser, console, playback, film, scene_frames):
    def let_the_ball_roll_away():
        picture = page.evaluate("document.querySelector('canvas').toDataURL()")
        film.step = 1
        while film.index < len(scene_frames) - 1:
            time.sleep(0.1)
        assert page.evaluate("document.querySelector('canvas').toDataURL()") == picture
        expect(page.locator("#rgb .banner")).to_contain_text("Held still")

    with opened(browser, console.url) as page:
        until_live(page)
        drag(page, scene_frames[0][2], let_the_ball_roll_away)
        expect(page.locator("#targets")).to_contain_text("tracking")
        assert boxes(playback)[0].iou(scene_frames[-1][2]) > 0.6 and not boxes(playback)[0].iou(scene_frames[0][2])


def test_a_typed_request_is_confirmed_and_text_stays_text(browser, console, playback, scene_frames):
    with opened(browser, console.url) as page:
        until_live(page)
        page.fill("#text", "the red ball")
        page.press("#text", "Enter")
        expect(page.locator("#message")).to_contain_text("Tap the one")
        assert not boxes(playback) and page.evaluate("document.querySelector('#candidates img').naturalWidth")
        screenshot(page, "candidates")
        page.locator("#candidates button").first.click()
        expect(page.locator("#targets")).to_contain_text("the red ball")
        assert boxes(playback)[0].iou(scene_frames[0][2]) > 0.6
        playback.set_target(Wish(text := "<img src=x onerror=alert(1)>", BLUE_BALL))
        expect(page.locator("#targets")).to_contain_text(text)
        assert not page.locator("#targets img").count()
        page.fill("#text", "a horse")
        page.press("#text", "Enter")
        page.click("#stop")
        expect(page.locator("#message")).to_contain_text("Stopped")
        assert not playback._session._requests.searching


def test_a_slow_link_stays_live_and_a_cut_one_is_marked_stopped_through_and_mended(browser, console, playback):
    with Relay(urlsplit(console.url).port) as relay, opened(browser, relay.url) as page:
        until_live(page)
        playback.set_target(Wish(box=BLUE_BALL)).result(30)
        # A tenth of what the previews take.
        relay.bytes_a_second = 40_000
        time.sleep(5)
        until_live(page)
        relay.is_cut = True
        expect(page.locator("#rgb .banner")).to_contain_text("Not live")
        expect(page.locator("#targets")).to_contain_text("no news")
        page.click("#stop")
        expect(page.locator("#message")).to_contain_text("Not stopped yet")
        screenshot(page, "stale")
        assert boxes(playback)
        relay.is_cut = False
        expect(page.locator("#message")).to_contain_text("Stopped.")
        until_live(page)
        assert not boxes(playback)


def test_no_picture_is_made_without_a_viewer(browser, console, playback):
    assert playback._on_preview is None
    with opened(browser, console.url) as page:
        until_live(page)
    deadline = time.monotonic() + 30
    while playback._on_preview:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_another_site_in_the_same_browser_gets_nothing(browser, console, playback):
    with opened(browser, console.url) as own, Relay(urlsplit(console.url).port) as other:
        until_live(own)
        playback.set_target(Wish(box=BLUE_BALL)).result(30)
        # The relay's error page is another origin, and has no content policy to hold it back.
        with opened(browser, f"{other.url}absent") as page:
            attempt = """async (url) => {
                await fetch(`${url}stop`, {method: "POST", body: "{}", mode: "no-cors"}).catch(() => {});
                const socket = new WebSocket(`${url.replace("http", "ws")}live`);
                return new Promise((done) => {
                    socket.onopen = () => done("open");
                    socket.onerror = () => done("refused");
                });
            }"""
            assert page.evaluate(attempt, console.url) == "refused"
        assert boxes(playback)


def test_the_command_serves_a_bag_behind_a_token(browser, scene_bag, monkeypatch):
    monkeypatch.setenv("RAGTRACK_TOKEN", "a token / with spaces")
    command = [sys.executable, "-m", "ragtrack_core", "console", scene_bag, "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http\S+", server.stdout.readline())[0]
            with opened(browser, url) as page:
                until_live(page)
                assert "#" not in page.url
            with opened(browser, url.partition("#")[0]) as page:
                expect(page.locator("#link")).to_contain_text("needs its token")
                page.fill("#token", "a token / with spaces")
                page.press("#token", "Enter")
                until_live(page)
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.communicate(timeout=30)[1]


def test_a_target_is_searched_for_again_where_the_recording_starts_over(playback, film, scene_frames):
    while not playback._session.counts["processed"]:
        time.sleep(0.05)
    started = playback.set_target(Wish("mine", scene_frames[0][2])).result(30)
    playback._lose_targets()
    assert [(one.id, one.text, one.state) for one in playback._session.results] == [(started.id, "mine", "lost")]
