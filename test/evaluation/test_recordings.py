import numpy as np
import pytest
from recorded import at, image, new, record
from videos import numbered

from ragtrack_core import Box
from ragtrack_core.io.bag_writer import detection_message, header
from ragtrack_core.io.message_types import DETECTIONS

FRAMES = range(10)
PERFECT = 95.24


def car(index):
    return Box(4 * index, 5, 10, 10)


def arrays(topic, boxes, stamp=at, delay=0.0):
    """`boxes` gives a frame's boxes by id."""
    rows = []
    for index in FRAMES:
        head = header(stamp(index), "camera")
        parts = [detection_message(head, box, 1.0, id) for id, box in boxes(index).items()]
        rows.append((topic, at(index + delay), new(DETECTIONS, head, parts)))
    return rows


def images(stamp=at):
    return [("/rgb/image_raw", at(index), image(stamp(index), numbered(index))) for index in FRAMES]


def unset(index):
    return 0


@pytest.mark.parametrize(("of_images", "of_labels"), [(unset, unset), (unset, at), (at, unset), (lambda _: 5,) * 2])
def test_without_stamps_a_box_belongs_to_the_image_before_it(ragtrack, tmp_path, of_images, of_labels):
    truth = arrays("/ground_truth", lambda index: {"": car(index)}, of_labels)
    found = arrays("/ragtrack/detections", lambda index: {"1": car(index)}, of_images, delay=0.7)
    figures = ragtrack("eval", record(tmp_path / "bag", images(of_images) + truth + found), "--recorded", "--json")
    assert (figures["sr"], figures["frames"], figures["latency"]["median_ms"]) == (PERFECT, 10, 23.1)


def test_ids_choose_the_labelled_track_and_the_recorded_target(ragtrack, tmp_path):
    def both(index):
        boxes = [("other", Box(40, 30, 9, 9)), ("car", car(index))][: 1 if index == 5 else 2]
        return dict(boxes[:: 1 if index % 3 else -1][::-1])

    bag = record(tmp_path / "bag", images() + arrays("/ground_truth", both) + arrays("/ragtrack/detections", both))
    with pytest.raises(SystemExit, match="/ground_truth: it has 2 tracks; choose with --track from: other, car"):
        ragtrack("eval", bag, "--recorded")
    figures = ragtrack("eval", bag, "--recorded", "--track", "car", "--json", "-o", "out")
    assert (figures["sr"], figures["frames"], figures["wrong"]) == (PERFECT, 9, 0)
    np.testing.assert_array_equal(np.loadtxt("out/bag.txt")[9], car(9))
