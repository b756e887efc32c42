import cv2
import numpy as np
import pytest
from support import clip, shared

from ragtrack_core import AmbiguousTarget, Box, InputError, TargetNotFound, Tracker, hub
from ragtrack_core.io import story
from ragtrack_core.io.footage import Footage
from ragtrack_core.language.kinds import Kind
from ragtrack_core.language.prospects import prospects
from ragtrack_core.language.request import parse
from ragtrack_core.language.scene import Place, Scene
from ragtrack_core.sensors.rig import Rig


def test_colour_and_position_choose_between_two_balls(tracker, scene_frames):
    rgb, _, red = scene_frames[0]
    assert tracker.start(rgb, None, text="Follow the RED ball").box.iou(red) > 0.5
    assert tracker.start(rgb, None, text="the ball on the right").box.iou(Box.around(560, 280, 60, 60)) > 0.5


@pytest.mark.parametrize("text", ["a horse", "the yellow ball"])
def test_something_absent_is_refused_and_the_track_goes_on(tracker, scene_frames, text):
    rgb, _, box = scene_frames[0]
    first = tracker.start(rgb, None, box)
    with pytest.raises(TargetNotFound, match=text.split()[1]):
        tracker.start(rgb, None, text=text)
    assert tracker.results == [first]


@pytest.mark.parametrize(
    ("name", "text"), [("vottir_birds", "the person on the right"), ("uav123_person11", "the man in the dark shirt")]
)
def test_real_targets_in_thermal_and_from_the_air(tracker, name, text):
    ((rgb, thermal, box),) = clip(name, 1)
    assert tracker.start(rgb, thermal, text=text).box.iou(box) >= 0.5


@pytest.mark.parametrize("text", ["a person in red", "the man in yellow trousers", "the person riding a bicycle"])
def test_near_misses_on_real_footage_are_refused(tracker, text):
    ((rgb, _, _),) = clip("uav123_person11", 1)
    with pytest.raises(TargetNotFound, match="is not"):
        tracker.start(rgb, None, text=text)


def test_a_scene_reads_colours_alike_whatever_it_was_asked_before(tracker):
    sample, box = next(story.samples())
    frame, place = Rig().frame(sample.rgb, None), Place("rgb", Box(*box))
    (claim,) = parse("the person in a red jacket").claims
    used, fresh = (Scene(tracker.grounder.models, frame) for _ in range(2))
    around = used.detections("rgb", [1.0])
    without_garments = used.palette(place, around[np.arange(0)]).holds(claim)
    assert used.palette(place, around).holds(claim) == fresh.palette(place, around).holds(claim) != without_garments


def test_each_colour_is_checked_on_its_own_part(tracker):
    sample, box = next(story.samples())
    started = tracker.start(sample.rgb, sample.thermal, text="the person in a red jacket and blue trousers")
    assert started.box.iou(Box(*box)) > 0.5 and 0.5 < started.confidence < 1
    swapped = tracker.find(sample.rgb, sample.thermal, text="the person in a blue jacket and red trousers")
    assert swapped[0].confidence < 0.1 and tracker.results == [started]
    with pytest.raises(AmbiguousTarget, match="2 things fit"):
        tracker.start(sample.rgb, sample.thermal, text="a person")


def test_hair_is_not_taken_for_a_top(tracker):
    sample = next(Footage(shared("data", "occlusions", "otb_Girl") / "visible.mp4", None).samples())
    white, black = (tracker.find(sample.rgb, text=f"a woman in a {one} shirt")[0] for one in ("white", "black"))
    assert white.confidence > 0.5 > black.confidence


def test_a_colour_is_read_from_rgb_where_thermal_finds_a_small_person(tracker):
    ((rgb, thermal, _),) = clip("gtot_Quarreling", 1)
    assert tracker.start(rgb, thermal, text="the person in the green jacket").box.iou(Box(163, 73, 19, 38)) > 0.5


@pytest.mark.parametrize("noun", ["person", "tree"])
def test_the_matcher_cannot_lift_a_place_above_its_ceiling(tracker, noun):
    sample, _ = next(story.samples())
    found = prospects(Scene(tracker.grounder.models, Rig().frame(sample.rgb, sample.thermal)), Kind.of(noun))
    assert found and all(one.probability <= one.ceiling for one in found)


def test_a_colour_that_thermal_cannot_show_starts_nothing(tracker):
    ((_, thermal, _),) = clip("vottir_birds", 1)
    with pytest.raises(TargetNotFound, match="no colour"):
        tracker.start(None, thermal, text="the person in red on the right")


def test_people_are_found_through_smoke(tracker):
    folder = shared("data", "pairs", "m3svd_0117_1620")
    empty, busy = (next(Footage(folder / "visible.mp4", folder / "infrared.mp4").samples(start)) for start in (0, 196))
    for sample, text, count in ((empty, "a person", 0), (busy, "a person", 5), (busy, "a person in grey", 0)):
        assert sum(one.confidence > 0.5 for one in tracker.find(sample.rgb, sample.thermal, text=text)) == count, text


def test_another_detector_can_propose(tracker, scene_frames):
    rgb, _, red = scene_frames[0]
    assert Tracker(tracker.engine, grounder=hub.DETECTOR.name).start(rgb, text="the red ball").box.iou(red) > 0.5


@pytest.mark.parametrize(("camera", "scale"), [("rgb", 1), ("thermal", 1), ("thermal", 0.2)])
def test_a_click_becomes_a_box(tracker, scene_frames, camera, scale):
    rgb, thermal, box = scene_frames[0]
    image, box = cv2.resize(rgb if camera == "rgb" else thermal, None, fx=scale, fy=scale), box.scaled(scale, scale)
    point = box.x + 0.35 * box.w, box.y + 0.6 * box.h
    assert tracker.start(*((image, None) if camera == "rgb" else (None, image)), point=point).box.iou(box) > 0.6


@pytest.mark.parametrize("options", [{"point": (900, 9)}, {"point": (1, 2, 3)}, {"point": (9, 9), "box": (1, 1, 9, 9)}])
def test_a_bad_point_is_refused(tracker, scene_frames, options):
    with pytest.raises(InputError, match="point"):
        tracker.start(scene_frames[0][0], **options)
