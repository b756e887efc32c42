import json
from pathlib import Path

import numpy as np
import pytest

from ragtrack_core import InputError
from ragtrack_core.io.labels.boxes import read_truth
from ragtrack_core.io.labels.tracks import Choice, Length

# The car is away on frame 2.
CAR = {0: (10, 20, 30, 40), 1: (12, 20, 30, 40), 3: (16, 21, 30, 40)}
PERSON = {frame: (90, 50 + frame, 8, 20) for frame in range(4)}
ROWS = [(f, id, kind, box) for id, kind, boxes in ((7, "person", PERSON), (3, "car", CAR)) for f, box in boxes.items()]
EXPECTED = [CAR.get(frame, (0, 0, 0, 0)) for frame in range(4)]


def corners(x, y, w, h):
    return f'xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}"'


def cvat_track(id, kind, boxes):
    rows = (f'<box frame="{f}" outside="{int(f not in boxes)}" {corners(*boxes.get(f, boxes[1]))}/>' for f in range(4))
    return f'<track id="{id}" label="{kind}">{"".join(rows)}</track>'


def cvat_image(frame):
    boxes = "".join(f'<box label="{kind}" {corners(*box)}/>' for f, _, kind, box in ROWS if f == frame)
    return f'<image id="{frame}" name="frame_{frame:06}">{boxes}</image>'


def coco(image):
    annotations = [
        {"image_id": 50 - f, "category_id": id, "bbox": box, "attributes": {"track_id": id}} for f, id, _, box in ROWS
    ]
    categories = [{"id": 3, "name": "car"}, {"id": 7, "name": "person"}]
    images = [{"id": 50 - frame, **image(frame)} for frame in (2, 0, 3, 1)]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories})


EXPORTS = {
    "gt.txt": "".join("{},{},{},{},{},{},1,1,1.0\n".format(f + 1, id, *box) for f, id, _, box in ROWS),
    "video.xml": f"<annotations>{cvat_track(7, 'person', PERSON)}{cvat_track(3, 'car', CAR)}</annotations>",
    "images.xml": f"<annotations>{''.join(map(cvat_image, range(4)))}</annotations>",
    "cvat.csv": "track_id,label,frame,xtl,ytl,xbr,ybr,outside\n3,car,2,1,1,5,5,1\n"
    + "".join(f"{id},{kind},{f},{x},{y},{x + w},{y + h},0\n" for f, id, kind, (x, y, w, h) in ROWS),
    "pascal.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n"
    + "".join(f"img_{f + 1:03}.jpg,160,120,{kind},{x},{y},{x + w},{y + h}\n" for f, _, kind, (x, y, w, h) in ROWS),
    "names.json": coco(lambda frame: {"file_name": f"cam0/{1700000000 + 33 * frame}.png"}),
    "frames.json": coco(lambda frame: {"file_name": "clip.mp4", "frame_id": frame}),
}


def read(tmp_path, name, text, frames=Length(4), **choice):
    (tmp_path / name).write_text(text)
    return read_truth(tmp_path / name, frames, Choice(**choice))


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_chosen_track_or_lists_them(tmp_path, name):
    track = "3" if name == "gt.txt" else "car"
    np.testing.assert_array_equal(read(tmp_path, name, EXPORTS[name], track=track), EXPECTED)
    with pytest.raises(InputError, match=f"{name}: it has 2 tracks; choose with --track from: .*{track}"):
        read(tmp_path, name, EXPORTS[name])
    with pytest.raises(InputError, match="no track 'bus'"):
        read(tmp_path, name, EXPORTS[name], track="bus")


def test_sparse_image_names_are_matched_to_the_footage_or_need_a_first_number(tmp_path):
    text, box = "filename,x,y,w,h\nC:\\set\\shot_3.jpg,1,2,3,4", [1, 2, 3, 4]
    folder = Length(4, [Path(f"shot_{number}.png") for number in (2, 3, 5, 8)])
    assert read(tmp_path, "a.csv", text, folder)[1].tolist() == box
    assert read(tmp_path, "a.csv", text, frames_from=1)[2].tolist() == box
    with pytest.raises(InputError, match="--frames-from"):
        read(tmp_path, "a.csv", text)


def test_a_target_stays_absent_after_cvats_outside_box(tmp_path):
    boxes = f'<box frame="0" rotation="90" {corners(0, 10, 30, 10)}/><box frame="1" outside="1" {corners(1, 1, 5, 5)}/>'
    meta = "<meta><job><stop_frame>3</stop_frame></job></meta>"
    truth = read(tmp_path, "a.xml", f'<annotations>{meta}<track id="0">{boxes}</track></annotations>')
    np.testing.assert_allclose(truth, [[10, 0, 10, 30], *[[0] * 4] * 3], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotations/>', "DOCTYPE"),
        ("a.xml", "<annotation><object/></annotation>", "not CVAT's"),
        ("a.xml", "<annotations><track>", "line 1"),
        ("a.xml", "<annotations/>", "no boxes"),
        ("a.json", "[" * 100_000, "while decoding a JSON array"),
        ("a.json", '{"images": [], "annotations": [{}]}', "'bbox'"),
        ("a.txt", "0.5,0.5,0.1,0.2", "fractions"),
        ("a.txt", "1,2,inf,4", "infinite"),
    ],
    ids=range(8),
)
def test_what_cannot_be_read_names_the_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(tmp_path, name, text)
