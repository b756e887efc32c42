import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import yaml
from rclpy.serialization import deserialize_message
from support import ROOT
from vision_msgs.msg import Detection2D

import ragtrack_core
from ragtrack_core.io.bag_writer import detection_message, header
from ragtrack_core.io.message_types import DETECTION, box_of, typestore
from ragtrack_core.io.video_writer import video_writer
from ragtrack_ros import parameters

HASHES = {
    "Detection2D": "RIHS01_0d12b69df5c593b3455b7346fac8205437a7d4bcb09b9e0e0b2dde787ded38ea",
    "Detection2DArray": "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
}


@pytest.mark.parametrize("name", HASHES)
def test_vision_msgs_have_upstreams_hashes(name):
    assert typestore().hash_rihs01(f"vision_msgs/msg/{name}") == HASHES[name]
    prefixes = [sys.prefix, *os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)]
    generated = next(path for prefix in prefixes for path in Path(prefix).glob(f"share/vision_msgs/msg/{name}.json"))
    assert json.loads(generated.read_text())["type_hashes"][0]["hash_string"] == HASHES[name]


def test_rclpy_reads_the_detections_in_our_bags():
    box = ragtrack_core.Box(1, 2, 3, 4)
    data = typestore().serialize_cdr(detection_message(header(5, "camera"), box, 0.5, "7"), DETECTION)
    message = deserialize_message(bytes(data), Detection2D)
    assert (box_of(message.bbox), message.id, message.results[0].hypothesis.score) == (box, "7", 0.5)


def test_parameter_files_and_versions_agree_with_the_code():
    assert (ROOT / "config" / "tracker.yaml").read_text() == parameters.default_file()
    paper = yaml.safe_load((ROOT / "config" / "paper_describer.yaml").read_text())
    for node, table in (("ragtrack", parameters.TRACKER), ("ragtrack_describer", parameters.DESCRIBER)):
        for name, value in paper[f"/**/{node}"]["ros__parameters"].items():
            assert next(one for one in table if one.name == name).checked(value) == value
    assert f"<version>{ragtrack_core.__version__}</version>" in (ROOT / "package.xml").read_text()


def test_real_time_evaluation_plays_to_the_real_node(scene_bag, tmp_path):
    command = [sys.executable, "-m", "ragtrack_core", "eval", scene_bag, "--realtime", "--json", "-o", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert figures["pr"] > 90 and figures["latency"]["median_ms"] > 0 and (tmp_path / "report.html").is_file()


def test_real_time_evaluation_takes_a_video_and_restarts_the_tracker_for_each_run(scene_frames, tmp_path):
    with video_writer(tmp_path / "set" / "a" / "visible.mp4", 8) as write:
        for rgb, _, _ in scene_frames[:16]:
            write(rgb)
    np.savetxt(labels := tmp_path / "set" / "a" / "visible.txt", [box for *_, box in scene_frames[:16]])
    for source, target in (("mp4", "infrared.mp4"), ("txt", "infrared.txt")):
        (tmp_path / "set" / "b").mkdir(exist_ok=True)
        shutil.copy(labels.with_suffix(f".{source}"), tmp_path / "set" / "b" / target)
    for runs, inputs in ((1, [labels.with_suffix(".mp4"), "--ground-truth", labels]), (2, [tmp_path / "set"])):
        command = [sys.executable, "-m", "ragtrack_core", "eval", *inputs, "--realtime", "--json"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=200, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        figures = json.loads(done.stdout)
        assert figures["sequences"] == runs and figures["sr"] > 65 and figures["latency"]["dropped"] == 0


def test_importing_the_package_builds_nothing():
    code = "import sys, ragtrack_ros; sys.exit(any(name.startswith('ragtrack_ros.') for name in sys.modules))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "executables"),
    [
        ({}, ["tracker_node", "describer_node", "locator_node"]),
        (
            {"describer": "false", "locator": "false", "gimbal": "mavros", "bag": "b"},
            ["tracker_node", "gimbal_node", "player"],
        ),
    ],
)
def test_the_launch_file_starts_what_is_asked(arguments, executables):
    pytest.importorskip("launch_ros", reason="launch_ros comes only with a ROS 2 install")
    from launch import LaunchContext

    *declarations, start = runpy.run_path(ROOT / "launch" / "tracker.launch.py")[
        "generate_launch_description"
    ]().entities
    context = LaunchContext()
    context.launch_configurations.update(arguments)
    for declaration in declarations:
        declaration.execute(context)
    assert [node.node_executable for node in start.execute(context)] == executables


@pytest.mark.parametrize("respawn", ["true", "false"])
def test_a_dead_tracker_is_respawned_or_fails_the_launch(respawn, monkeypatch):
    """With stand-ins for launch's classes, which only a ROS 2 install has."""
    for name in (
        "launch",
        "launch.actions",
        "launch.substitutions",
        "launch_ros.actions",
        "launch_ros.parameter_descriptions",
    ):
        monkeypatch.setitem(sys.modules, name, Mock(Node=SimpleNamespace))
    file = runpy.run_path(ROOT / "launch" / "tracker.launch.py")
    given = {name: default for name, (default, _) in file["ARGUMENTS"].items()}
    context = SimpleNamespace(
        launch_configurations=given | ({} if respawn == "true" else {"respawn": respawn}), is_shutdown=False
    )
    tracker = file["nodes"](context)[0]
    assert tracker.respawn == (respawn == "true") == (tracker.on_exit is None)
    if tracker.on_exit:
        with pytest.raises(RuntimeError, match="exit code -9"):
            tracker.on_exit(SimpleNamespace(returncode=-9), context)
