import json
import shutil

import cv2
import numpy as np
import pytest
from support import shared

from ragtrack_core import Box
from ragtrack_core.evaluation.run import Run
from ragtrack_core.io import scene
from ragtrack_core.io.video_writer import video_writer
from ragtrack_core.sensors.registration import Registration


@pytest.fixture
def dataset(tmp_path, scene_frames):
    """Two short sequences, one with a name that a page or a spreadsheet could take for code."""
    for name, frames in (("=1+<i>", scene_frames[:7]), ("plain", scene_frames[10:15])):
        folder = tmp_path / "set" / name
        for camera, subfolder in enumerate(("visible", "infrared")):
            (folder / subfolder).mkdir(parents=True)
            for index, frame in enumerate(frames):
                cv2.imwrite(str(folder / subfolder / f"{index}.png"), frame[1] if camera else frame[0][..., ::-1])
        np.savetxt(folder / "visible.txt", [box for *_, box in frames], delimiter=",")
        (folder / "visible_description.txt").write_text("<script>a red ball</script>")
    return tmp_path / "set"


def last_box(path):
    return Box(*np.loadtxt(path, delimiter=",")[-1])


def test_track_follows_two_targets_in_folders(ragtrack, dataset, tmp_path):
    ragtrack(
        "track",
        dataset / "=1+<i>" / "visible",
        dataset / "=1+<i>" / "infrared",
        "--box",
        "60,320,60,60",
        "--box",
        530,
        250,
        60,
        60,
    )
    output = tmp_path / "results" / "track1"
    assert last_box(output / "boxes.txt").iou(scene.target_box(6 / scene.RATE)) > 0.7
    assert last_box(output / "boxes_2.txt").x == pytest.approx(520, abs=8)
    assert cv2.VideoCapture(str(output / "tracked.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 7


def test_track_pairs_videos_of_different_rates(ragtrack, scene_frames, tmp_path):
    with video_writer(tmp_path / "rgb.mp4", 8) as rgb, video_writer(tmp_path / "thermal.mp4", 4) as thermal:
        for index, frame in enumerate(scene_frames[:8]):
            rgb(frame[0])
            if index % 2 == 0:
                thermal(np.dstack([((frame[1] - 6900) // 3).astype(np.uint8)] * 3))
    ragtrack("track", "rgb.mp4", "thermal.mp4", "--box", "60,320,60,60", "-o", "out")
    assert last_box(tmp_path / "out" / "boxes.txt").iou(scene_frames[7][2]) > 0.7


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere", "--box", "1,1,9,9"], "does not exist"),
        (["."], "--box, --point or --text"),
        ([".", "--box", "1,2"], "x,y,w,h"),
        ([".", "--box", "1,1,9,9"], "no images"),
    ],
)
def test_track_says_what_is_wrong(ragtrack, arguments, cause):
    with pytest.raises(SystemExit, match=cause):
        ragtrack("track", *arguments)


def test_a_bag_scores_the_same_twice_and_from_its_recorded_results(ragtrack, scene_bag, tmp_path):
    first = ragtrack("eval", scene_bag, "-o", "a", "--json", "--baseline", "csrt", "--output-bag", "results_bag")
    ragtrack("eval", scene_bag, "-o", "b")
    assert first["sr"] > 70 and first["others"]["csrt"]["sr"] > 40
    assert (tmp_path / "a" / "scene.txt").read_text() == (tmp_path / "b" / "scene.txt").read_text()
    (tmp_path / "truth.txt").write_text(
        "\n".join(",".join(map(str, scene.target_box(i / scene.RATE).scaled(0.5, 0.5))) for i in range(24))
    )
    assert ragtrack("eval", "results_bag", "--recorded", "--ground-truth", "truth.txt", "--json")["sr"] == first["sr"]


def test_a_sequence_and_its_bag_give_the_same_boxes(ragtrack, tmp_path):
    sequence = shared("data", "layouts", "GTOT", "Quarreling")
    ragtrack("bag", sequence, "Quarreling")
    for source, output in (("Quarreling", "a"), (sequence, "b")):
        ragtrack("eval", source, "-o", output)
    assert (tmp_path / "a" / "Quarreling.txt").read_text() == (tmp_path / "b" / "Quarreling.txt").read_text()


def test_shards_batches_and_resuming_give_one_result(ragtrack, dataset, tmp_path):
    whole = ragtrack("eval", dataset, "-o", "whole", "--batch", 2, "--json")
    assert ragtrack("eval", dataset, "-o", "parts", "--shard", "1/2") == ""
    (done,) = (tmp_path / "parts").rglob("*.json")
    written = done.stat().st_mtime_ns
    assert ragtrack("eval", dataset, "-o", "parts", "--json")["sr"] == whole["sr"] > 70
    assert done.stat().st_mtime_ns == written and Run.load(done).texts[0][1].endswith("ball</script>")
    with pytest.raises(SystemExit, match="another ablation"):
        ragtrack("eval", dataset, "-o", "parts", "--top-k", 1)
    corners = shutil.copytree(tmp_path / "whole" / "corners", tmp_path / "toolkit")
    assert ragtrack("score", corners, "--ground-truth", dataset, "--json")["sr"] == pytest.approx(whole["sr"], abs=0.5)


def test_the_report_keeps_text_as_text_and_shows_losses(ragtrack, dataset, tmp_path):
    truth = dataset / "plain" / "visible.txt"
    truth.write_text("\n".join(truth.read_text().splitlines()[:2] + ["500,50,40,40"] * 3))
    ragtrack("eval", dataset, "-o", "out", "--atf-layers", "none", "--no-crm", "--keep-ratio", 1)
    page = (tmp_path / "out" / "report.html").read_text()
    assert (
        "<script>" not in page
        and "<i>" not in page
        and "&lt;script&gt;a red ball" in page
        and "http" not in page.replace("http-equiv", "")
    )
    assert "Lost at frame 2" in page and "'=1+<i>" in (tmp_path / "out" / "report.csv").read_text()
    assert json.loads((tmp_path / "out" / "report.json").read_text())["version"] == 1


def test_calibrate_from_a_bag_and_from_points(ragtrack, scene_bag, tmp_path):
    assert "error" in ragtrack("calibrate", scene_bag)
    corners = np.array([[0, 0, 1], [320, 256, 1]]).T
    np.testing.assert_allclose(Registration.load("calibration.yaml").homography @ corners, corners, atol=1)
    assert cv2.imread("calibration_overlay.png").shape == (256, 320, 3)
    (tmp_path / "points.csv").write_text("thermal_x;thermal_y;rgb_x;rgb_y\n0;0;5;5\n9;0;23;5\n9;9;23;23\n0;9;5;23\n")
    with pytest.raises(SystemExit, match="--force"):
        ragtrack("calibrate", "--points", "points.csv")
    ragtrack("calibrate", "--points", "points.csv", "--force")
    np.testing.assert_allclose(Registration.load("calibration.yaml").homography[0], [2, 0, 5], atol=1e-4)


def test_bench_prints_a_row_for_each_size(ragtrack, tiny_weights):
    rows = ragtrack("bench", "--model", tiny_weights, "--frames", 2, "--sizes", "160x120", "640x512", "--json")["rows"]
    assert [row["size"] for row in rows] == ["160x120", "640x512"] and {"median_ms", "p99_ms", "memory_mb"} <= rows[
        0
    ].keys()


def test_eval_takes_an_image_folder_with_labels_by_file_name(ragtrack, dataset, tmp_path, scene_frames):
    rows = [
        "{}.jpg,{},{},{},{},{}".format(i, kind, *scene_frames[10 + i][2]) for i in (1, 4) for kind in ("ball", "too")
    ]
    (tmp_path / "labels.csv").write_text("\n".join(["filename,class,x,y,w,h", *rows]))
    figures = ragtrack(
        "eval", dataset / "plain" / "visible", "--ground-truth", "labels.csv", "--track", "ball", "--json"
    )
    assert (figures["frames"], figures["pr"]) == (2, 100)
