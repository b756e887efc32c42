from pathlib import Path

import numpy as np
import pytest

from ragtrack_core import Box
from ragtrack_core.evaluation.run import Run
from ragtrack_core.io import scene
from ragtrack_core.io.video_writer import video_writer


@pytest.fixture(scope="module")
def late_ball(narrow_frames, tmp_path_factory):
    """The red ball appears on frame 10."""
    with video_writer(path := tmp_path_factory.mktemp("late") / "rgb.mp4", scene.RATE) as write:
        for index, (rgb, _, _) in enumerate(narrow_frames[:30]):
            ground = scene.yard()[0][312:, : rgb.shape[1]].clip(0, 255).astype(np.uint8)
            write(rgb if index >= 10 else np.vstack([rgb[:312], ground]))
    return path


def test_a_text_waits_through_the_recording_while_a_point_starts_at_once(ragtrack, late_ball, scene_frames):
    printed = ragtrack("track", late_ball, "--point=560,280", "--text=blue", "--text=the red ball", "-o", "out")
    clicked, waited = (Run.load(Path("out", name)) for name in ("boxes.json", "boxes_2.json"))
    began = waited.states.index("tracking")
    assert began in (16, 24) and f"target 2: began on frame {began}," in printed
    assert set(waited.states[:began]) == {"idle"} and not np.any(waited.boxes[:began])
    assert Box(*waited.boxes[-1]).iou(scene_frames[29][2]) > 0.6
    assert Box(*clicked.boxes[0]).iou(Box.around(560, 280, 60, 60)) > 0.6 and clicked.seen.all()


def test_a_text_that_never_appears_writes_nothing(ragtrack, late_ball):
    with pytest.raises(SystemExit, match="searched 2 frames; on the last, found no red ball"):
        ragtrack("track", late_ball, "--text", "the red ball", "--wait", 1, "-o", "out")
    assert not Path("out").exists()
