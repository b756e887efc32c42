import cv2
import numpy as np
import pytest
from support import shared

from ragtrack_core import InputError
from ragtrack_core.io.datasets import find_sequences
from ragtrack_core.io.footage import Footage


def images(folder, count):
    folder.mkdir(parents=True)
    for index in range(count):
        cv2.imwrite(str(folder / f"f{index}.png"), np.full((16, 16), index, np.uint8))
    return folder


@pytest.mark.parametrize(("name", "first"), [("GTOT", [199, 108, 17, 45]), ("RGBT234", [216, 143, 15, 22])])
def test_layouts_as_distributed(name, first):
    (sequence,) = find_sequences(shared("data", "layouts"), name.lower())
    assert sequence.truths.shape == (2, 12, 4) and sequence.truths[0, 0].tolist() == first
    assert sum(bool(sample.rgb and sample.thermal) for sample in sequence.footage.samples()) == 12


def test_vtuav_labels_every_tenth_frame(tmp_path):
    folder = tmp_path / "test_ST_001" / "bus_001"
    for camera in ("rgb", "ir"):
        images(folder / camera, 25)
        (folder / f"{camera}.txt").write_text("1 1 5 5\n2 2 5 5\n3 3 5 5\n")
    (sequence,) = find_sequences(tmp_path, "vtuav")
    assert np.flatnonzero(~np.isnan(sequence.truths[0, :, 0])).tolist() == [0, 10, 20]
    assert [int(sample.rgb.pixels[0, 0]) for sample in sequence.footage.samples()] == list(range(25))


def test_lasher_halves_and_texts(tmp_path):
    for half, name in (("trainingset", "2boys"), ("testingset", "1car")):
        folder = images(tmp_path / half / name / "visible", 2).parent
        for file, text in (
            ("init", "1,1,5,5\n" * 2),
            ("visible", "2,2,5,5\n" * 2),
            ("class", "boy\n"),
            ("visible_description", "one\ntwo\n"),
        ):
            (folder / f"{file}.txt").write_text(text)
    (test,), (train,) = (find_sequences(tmp_path, "lasher", split) for split in ("test", "train"))
    assert (test.name, train.name, train.label, train.description(1), test.truths[0, 0, 0]) == (
        "1car",
        "2boys",
        "boy",
        "two",
        1,
    )


def test_folders_of_different_lengths_are_not_paired_by_guess(tmp_path):
    with pytest.raises(InputError, match="has 3 frames.*has 2"):
        list(Footage(images(tmp_path / "a", 3), images(tmp_path / "b", 2)).samples())
