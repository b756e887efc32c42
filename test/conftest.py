import json
import os
import shutil
from itertools import islice

import pytest
from hypothesis import settings
from support import save_tiny

from ragtrack_core import Box, Tracker
from ragtrack_core.cli.main import main
from ragtrack_core.io import scene
from ragtrack_core.io.bag_writer import bag_writer

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")
os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(50 + os.getpid() % 50))


@pytest.fixture(scope="session")
def _small():
    return Tracker.load("small", "cpu")


@pytest.fixture
def tracker(_small):
    return _small.sibling()


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("weights") / "tiny.safetensors")


@pytest.fixture(scope="session")
def scene_frames():
    return [(s.rgb.pixels, s.thermal.pixels, Box(*box)) for s, box in islice(scene.samples(), 40)]


@pytest.fixture(scope="session")
def narrow_frames(scene_frames):
    """Just too narrow for the detector's finest tiles, which take two thirds of a text search."""
    return [(rgb[:, :598].copy(), thermal[:, :598].copy(), box) for rgb, thermal, box in scene_frames]


@pytest.fixture(scope="session")
def scene_bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("bags") / "scene"
    with bag_writer(path) as writer:
        for sample, truth in islice(scene.samples((320, 256)), 24):
            writer.write_sample(sample, truth)
    return path


@pytest.fixture(scope="session")
def browser():
    if not (program := os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH, or its path in CHROMIUM")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def ragtrack(capsys, tmp_path, monkeypatch):
    """Runs the command in a scratch folder; with --json it returns the object, and otherwise the text."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        main(list(map(str, arguments)))
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in arguments else printed

    return run
