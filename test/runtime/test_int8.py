"""Light passes, one stream and int8, held to the full float32 pass."""

import os
import subprocess
import sys

import pytest
import torch
from support import follow

from ragtrack_core import InputError, Tracker
from ragtrack_core.model.weights import load_network
from ragtrack_core.runtime.engine import example_inputs
from ragtrack_core.runtime.loading import load_engine


@pytest.mark.parametrize("cameras", [1, 2])
@torch.no_grad()
def test_a_light_pass_on_the_full_passs_own_crop_equals_it(tiny_weights, cameras):
    network = load_network(tiny_weights, {"keep_ratio": 1.0})
    torch.nn.init.normal_(network.encoder.fusions[0].adapter.up.weight)
    search, references, memory = example_inputs(network)
    maps, features, _, *context = network.full_pass(search[:, :cameras], references, memory)
    torch.testing.assert_close(network.light_pass(search[:, :cameras], memory, *context), (maps, features))


@pytest.mark.parametrize("cameras", [1, 2])
@pytest.mark.parametrize("grid", [8, 12])
@torch.no_grad()
def test_the_traced_passes_take_any_window_and_either_number_of_cameras(tiny_weights, cameras, grid):
    network, engine = load_network(tiny_weights), load_engine(tiny_weights, "cpu", "int8")
    search, references, memory = example_inputs(network)
    window = search[:, :cameras, : 4 * grid, : 4 * grid].contiguous()
    context = network.full_pass(search[:, :cameras], references, memory)[3:]
    traced = engine._step(search[:, :cameras], references, memory)[3:]
    expected = network.light_pass(window, memory, *context)
    torch.testing.assert_close(engine._light(window, memory, *traced), expected, atol=0.1, rtol=0)


@pytest.mark.parametrize("cameras", ["r", "t", "rt"])
def test_the_default_tracks_like_full_float32(tracker, scene_frames, cameras):
    frames = [(r if "r" in cameras else None, t if "t" in cameras else None, box) for r, t, box in scene_frames[:6]]
    exact = follow(Tracker.load("small", "cpu", "float32"), frames)
    assert "int8" in tracker.engine.name
    assert min(a.box.iou(b.box) for a, b in zip(follow(tracker, frames), exact, strict=True)) > 0.85


@torch.no_grad()
def test_texts_of_any_length_stay_nearest_to_their_float32_tokens(tracker):
    texts = ["", "a dog", "the red ball", "the blue ball", "a person in a red top and blue trousers", "far " * 99]
    exact, fast = load_network("small").text(texts), torch.cat([tracker.engine.encode_text(text) for text in texts])
    assert torch.cdist(fast, exact).argmin(1).tolist() == list(range(len(texts)))
    assert ((fast - exact).norm(dim=1) < 0.06 * exact.norm(dim=1)).all()


def test_the_cache_is_reused_rebuilt_when_damaged_and_not_needed(tiny_weights, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    load_engine(tiny_weights, "cpu", "auto")
    _, full, _, light, _ = sorted(tmp_path.rglob("*.onnx"))
    written, content = full.stat().st_mtime_ns, light.read_bytes()
    load_engine(tiny_weights, "cpu", "auto")
    assert full.stat().st_mtime_ns == written
    light.write_bytes(content[:100])
    assert load_engine(tiny_weights, "cpu", "auto").has_light_pass and len(light.read_bytes()) == len(content)
    monkeypatch.setenv("XDG_CACHE_HOME", str(full))
    assert load_engine(tiny_weights, "cpu", "auto").has_light_pass


def test_int8_is_refused_for_an_onnx_file():
    with pytest.raises(InputError, match="int8"):
        load_engine("step.onnx", "cpu", "int8")


def test_onnx_runtimes_telemetry_is_off_before_it_loads():
    code = (
        "import os, sys\n"
        "sys.addaudithook(lambda event, arguments: event == 'import' and arguments[0] == 'onnxruntime'"
        " and print(os.environ.get('ORT_DISABLE_TELEMETRY')))\n"
        "from ragtrack_core import Tracker"
    )
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split() == ["1"]
