import re
from pathlib import Path

import pytest
from pages import expect, opened
from support import ROOT

from ragtrack_core.evaluation.mission import Story, Stretch
from ragtrack_core.io.message_types import OWN_MSGS


def test_the_definitions_for_bags_are_those_of_the_messages():
    for name, definition in OWN_MSGS.items():
        assert re.sub("#.*", "", (ROOT / "msg" / f"{name}.msg").read_text()).split() == definition.split()


def test_a_loss_is_dated_to_the_last_sighting_and_a_doubt_is_none():
    states = ["tracking", "uncertain", "tracking", "uncertain", "lost", "uncertain", "lost", "tracking"]
    story = Story([Stretch(state, second, second + 1) for second, state in enumerate(states)])
    assert list(story.events()) == [(0, "Started"), (3, "Lost"), (7, "Found")]


def test_a_tracked_bag_becomes_a_page_whose_video_plays(ragtrack, scene_bag, browser):
    with pytest.raises(SystemExit, match="none of a tracker's results"):
        ragtrack("review", scene_bag)
    text = "<script>document.title = 'run'</script>"
    ragtrack("track", scene_bag, "--box=30,160,30,30", "--text", text, "--output-bag", "tracked", "--no-video")
    ragtrack("review", "tracked", "-o", "out")
    with pytest.raises(SystemExit, match="--force"):
        ragtrack("review", "tracked", "-o", "out")
    with opened(browser, Path("out/review.html").absolute().as_uri()) as page:
        expect(page.locator("td").last).to_have_text(text)
        assert page.title() == "tracked" and page.locator("figure img").count() == 1
        page.locator(".states").click()
        page.evaluate("document.querySelector('video').play()")
        position, length = page.evaluate("(({currentTime, duration}) => [currentTime, duration])(video)")
        assert length == pytest.approx(3, abs=0.2) and position > 1
