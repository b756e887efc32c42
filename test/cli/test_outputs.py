import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from recorded import footage_of
from videos import write_video

from ragtrack_core.evaluation.run import Run
from ragtrack_core.io.footage import Footage

BOX = "--box", "60,320,60,60"


@pytest.fixture
def frames(tmp_path, scene_frames):
    (folder := tmp_path / "set" / "walk" / "visible").mkdir(parents=True)
    for index, (rgb, *_) in enumerate(scene_frames[:5]):
        cv2.imwrite(str(folder / f"{index}.png"), rgb[..., ::-1])
    np.savetxt(folder.with_suffix(".txt"), [box for *_, box in scene_frames[:5]], delimiter=",")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def refused(ragtrack, cause, *arguments):
    before = contents(".")
    with pytest.raises(SystemExit, match=cause):
        ragtrack(*arguments)
    assert contents(".") == before


def test_no_command_replaces_its_input_even_by_force(ragtrack, scene_bag, scene_frames, tiny_weights, tmp_path):
    np.savetxt("scene.txt", [[30, 160, 30, 30]] * 24)
    write_video(tmp_path / "tracked.mp4", [scene_frames[0][0]], [0])
    Path("points.csv").write_text("0,0,5,5\n9,0,23,5\n9,9,23,23\n0,9,5,23\n")
    os.link(shutil.copy(tiny_weights, "model.safetensors"), "same.safetensors")
    for arguments in (
        ("eval", scene_bag, "--ground-truth", "scene.txt", "-o", ".", "--force"),
        ("track", "tracked.mp4", *BOX, "-o", ".", "--force"),
        ("calibrate", "--points", "points.csv", "-o", "points.csv", "--force"),
        ("convert", "model.safetensors", "same.safetensors", "--force"),
        ("train", scene_bag, "--weights", "model.safetensors", "-o", "."),
    ):
        refused(ragtrack, "is an input", *arguments)


def test_track_replaces_another_run_only_when_asked_and_then_all_of_it(ragtrack, frames):
    first = "track", frames, *BOX, "--box", "-5,50,30,30", "-o", "out"
    printed, before = ragtrack(*first), contents("out")
    assert (ragtrack(*first), contents("out")) == (printed, before) and len(before) == 5
    refused(ragtrack, "--force", "track", frames, *BOX, "-o", "out")
    refused(ragtrack, "outside", "track", frames, "--box", "900,900,9,9", "-o", "out", "--force")
    ragtrack("track", frames, *BOX, "-o", "out", "--force", "--no-video")
    assert sorted(os.listdir("out")) == ["boxes.json", "boxes.txt"]


def test_eval_never_mixes_runs(ragtrack, frames, scene_bag):
    dataset = frames.parents[1]
    ragtrack("eval", dataset, "-o", "out", "--baseline", "csrt")
    refused(ragtrack, "another input", "eval", scene_bag, "-o", "out")
    refused(ragtrack, "another name", "eval", dataset, "-o", "out", "--name", "second")
    refused(ragtrack, "--force", "score", "out/csrt", "--ground-truth", dataset, "--report", "out")
    shutil.copy(frames / "4.png", frames / "0.png")
    refused(ragtrack, "another input", "eval", dataset, "-o", "out")
    ragtrack("eval", scene_bag, "-o", "out", "--force")
    assert not [path for path in contents("out") if "walk" in str(path)]
    for _ in range(2):
        ragtrack("eval", scene_bag, "--recorded", "/ground_truth")
    assert sorted(os.listdir("results")) == ["scene", "scene_2"]


def test_outputs_are_checked_before_the_model_is_loaded(ragtrack, frames, scene_bag):
    Path("file").write_text("")
    Path("broken.safetensors").write_text("")
    for arguments in (
        ("track", frames, *BOX, "-o", "file/out"),
        ("track", frames, *BOX, "--output-bag", "file/bag"),
        ("eval", scene_bag, "-o", "file/out"),
        ("export", "file/step.onnx"),
    ):
        refused(ragtrack, "cannot write to .*file", *arguments, "--model", "broken.safetensors")


def test_a_bad_last_image_costs_no_frame_and_blocks_no_retry(ragtrack, frames):
    last, track = (frames / "4.png").read_bytes(), ("track", frames, *BOX, "-o", "out", "--output-bag", "bag")
    (frames / "4.png").write_bytes(b"")
    for arguments in (track, ("eval", frames.parent, "-o", "scores"), ("bag", frames.parent, "copy")):
        with pytest.raises(SystemExit, match="4.png"):
            ragtrack(*arguments)
    kept = np.loadtxt("out/boxes.txt", delimiter=","), Footage(Path("out/tracked.mp4"), None), footage_of(Path("bag"))
    assert [*map(len, kept), len(Run.load(next(Path("scores").rglob("*.json"))).boxes)] == [4] * 4
    refused(ragtrack, "never overwritten", "track", frames, *BOX, "--output-bag", "bag")
    (frames / "4.png").write_bytes(last)
    for arguments in (track, ("eval", frames.parent, "-o", "scores"), ("bag", frames.parent, "copy")):
        ragtrack(*arguments)
    assert len(footage_of(Path("bag"))) == len(footage_of(Path("copy"))) == 5
    assert Run.load(Path("out/boxes.json")).is_finished and not list(Path().rglob("*[uU][nN][fF]*"))


def started(frames, tiny_weights, **options):
    for index in range(5, 3000):
        os.link(frames / f"{index % 5}.png", frames / f"{index}.png")
    command = [sys.executable, "-m", "ragtrack_core", "track", frames, *BOX, "--model", tiny_weights, "-o", "out"]
    return subprocess.Popen(
        command, cwd=frames.parent, stderr=subprocess.PIPE, text=True, **options
    ), frames.parent / "out"


def assert_all_kept(out):
    run = Run.load(out / "boxes.json")
    np.testing.assert_allclose(np.loadtxt(out / "boxes.txt", delimiter=","), run.boxes, atol=0.011)
    assert not run.is_finished and sorted(os.listdir(out)) == ["boxes.json", "boxes.txt", "tracked.mp4"]
    return len(run.boxes)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_every_finished_frame(frames, tiny_weights, number):
    child, out = started(frames, tiny_weights, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while child.poll() is None and not ((out / "boxes.txt").exists() and (out / "boxes.txt").stat().st_size > 200):
        time.sleep(0.02)
    child.send_signal(number)
    assert "stopped after" in child.communicate()[1] and child.returncode == 128 + number
    assert assert_all_kept(out) == len(list(Footage(out / "tracked.mp4", None).samples())) > 5


def test_a_full_disk_keeps_the_boxes_and_a_video_that_plays(ragtrack, frames, tiny_weights):
    ragtrack("track", frames, *BOX, "--model", tiny_weights, "--no-video")  # Fills the cache while there is room.
    child, out = started(
        frames, tiny_weights, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000,) * 2)
    )
    assert "Traceback" not in child.communicate()[1] and child.returncode == 1
    assert assert_all_kept(out) > 5 and next(Footage(out / "tracked.mp4", None).samples()).rgb


def test_an_empty_cell_in_a_point_file_is_named(ragtrack):
    Path("points.csv").write_text("rgb_x,rgb_y,thermal_x,thermal_y\n0,0,5,5\n9,0,,5\n9,9,23,23\n0,9,5,23\n4,4,13,13")
    refused(ragtrack, "points.csv, line 3: a cell is empty", "calibrate", "--points", "points.csv")


def test_repeating_one_sequence_by_force_keeps_the_others(ragtrack, frames):
    dataset = frames.parents[1]
    shutil.copytree(frames.parent, dataset / "again")
    ragtrack("eval", dataset, "-o", "out")
    written = {path: path.stat().st_mtime_ns for path in Path("out").glob("runs/*/0.json")}
    ragtrack("eval", dataset, "-o", "out", "--sequences", "again", "--force")
    assert {path.parent.name: path.stat().st_mtime_ns == at for path, at in written.items()} == {
        "again": False,
        "walk": True,
    }
