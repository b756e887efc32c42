import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import save_file
from support import clip, follow

from ragtrack_core import InputError, Tracker
from ragtrack_core.tracking.album import MOST_VIEWS
from ragtrack_core.tracking.saved import SavedTarget


@pytest.fixture(scope="module")
def saved(_small, scene_frames, tmp_path_factory):
    tracker, path = _small.sibling(), tmp_path_factory.mktemp("saved") / "ball.target"
    follow(tracker, scene_frames[:14], text="my <b>ball")
    tracker.describe("A red ball.")
    tracker.save_target(path)
    return path


def test_a_saved_person_is_found_later_and_their_companion_is_not_taken(tracker, tmp_path):
    frames = clip("uav123_person11", 90)
    follow(tracker, frames[:50])
    tracker.save_target(tmp_path / "person.target")
    other = tracker.sibling()
    assert other.load_target(tmp_path / "person.target").state == "lost"
    results = [(other.update(rgb, time=index / 10), box) for index, (rgb, _, box) in enumerate(frames[65:])]
    assert results[0][0].state == "lost" and results[-1][0].seen
    assert all(result.box.iou(box) > 0.3 for result, box in results if result.seen)


def test_other_weights_and_another_image_size_take_it_up(saved, scene_frames):
    tracker = Tracker.load("small", "cpu", "float32")
    assert tracker.load_target(saved).text == "my <b>ball; A red ball."
    for index, (rgb, thermal, _) in enumerate(scene_frames[26:]):
        if (result := tracker.update(rgb[::2, ::2], thermal[::2, ::2], index / 8)).seen:
            break
    assert result.seen and result.box.iou(scene_frames[26 + index][2].scaled(0.5, 0.5)) > 0.6


def test_it_stays_lost_where_the_target_is_not(saved, tracker):
    tracker.load_target(saved)
    assert {tracker.update(rgb, time=i / 10).state for i, (rgb, _, _) in enumerate(clip("otb_Human3", 20))} == {"lost"}


def test_only_a_saved_target_is_replaced(saved, tracker, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="no target"):
        tracker.save_target(notes)
    tracker.load_target(saved)
    for _ in range(2):
        tracker.save_target(tmp_path / "again.target")
    assert 1 < len(SavedTarget.load(tmp_path / "again.target").album) <= MOST_VIEWS
    with pytest.raises(InputError, match="not replaced"):
        tracker.save_target(notes)
    assert notes.read_text() == "mine"


def rewritten(saved, version="1", **changes):
    with safe_open(saved, "np") as file:
        metadata, tensors = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    metadata |= {"version": version, "target": json.dumps(json.loads(metadata["target"]) | changes)}
    save_file(tensors, path := saved.with_name("changed.target"), metadata)
    return path


def test_other_files_are_refused_by_name(saved, tiny_weights, tmp_path):
    (cut := tmp_path / "cut").write_bytes(saved.read_bytes()[:-9])
    for path, cause in ((cut, "cut off"), (tiny_weights, "not a saved"), (Path("/dev/zero"), "not a file")):
        with pytest.raises(InputError, match=cause):
            SavedTarget.load(path)
    with pytest.raises(InputError, match="version '2'"):
        SavedTarget.load(rewritten(saved, version="2"))


@given(
    st.sampled_from(["id", "words", "text", "confidence", "box", "frame_size", "boxes"]),
    st.recursive(
        st.none() | st.floats() | st.text(max_size=3), lambda inner: st.lists(inner, max_size=4), max_leaves=6
    ),
)
def test_any_damage_to_its_fields_is_refused_or_harmless(saved, field, value):
    try:
        target = SavedTarget.load(rewritten(saved, **{field: value}))
    except InputError as error:
        assert "damaged" in str(error)
    else:
        assert np.isfinite(target.box).all() and target.album and isinstance(target.text, str)
