import pytest

from ragtrack_core import Box
from ragtrack_core.tracking.exits import Exit
from ragtrack_core.tracking.flow import Shift
from ragtrack_core.tracking.neighbours import Tracklet

SIZE = 640, 480


def walked_left(top, until):
    """Someone 100 by 300 pixels, seen ten times a second until their box begins here."""
    track = Tracklet(Box(300, top, 100, 300).clipped(SIZE, 1), {})
    exit = Exit(track.box)
    for left in range(280, until, -20):
        track.advance(0.1, Shift())
        exit.advance(0.1, Shift())
        track.see(Box(left, top, 100, 300).clipped(SIZE, 1), {})
        exit.follow(track, SIZE)
    return exit, track.box


@pytest.mark.parametrize("top", [100, 250])
def test_a_sliver_is_ruled_out_where_someone_has_left_even_with_their_feet_cut_off(top):
    exit, last = walked_left(top, until=-90)
    exit.advance(0.5, Shift())
    assert exit.edge(last, SIZE) == "left"
    assert exit.rules_out(last, SIZE)
    assert not exit.rules_out(last._replace(w=100), SIZE)
    assert not exit.rules_out(last._replace(x=640 - last.w), SIZE)


@pytest.mark.parametrize(("top", "edge"), [(100, ""), (250, "bottom")])
def test_nothing_is_ruled_out_while_the_course_is_in_view(top, edge):
    exit, last = walked_left(top, until=150)
    assert exit.edge(last, SIZE) == edge
    assert not exit.rules_out(last._replace(x=0, w=20), SIZE)
