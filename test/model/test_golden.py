"""`base` against what the authors' code returned for a stand-in checkpoint."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from support import needs_native, shared

from ragtrack_core import Box, Tracker
from ragtrack_core.io.datasets import read_sequence
from ragtrack_core.model.config import REFERENCE_TOKENS
from ragtrack_core.model.weights import load_network, save_network
from ragtrack_core.runtime.engine import Query
from ragtrack_core.runtime.loading import load_engine


@pytest.fixture(scope="module")
def golden():
    return np.load(shared("reference", "golden.npz"))


@pytest.fixture(scope="module", params=["applied", "bypassed"])
def variant(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("authors") / "RAGTrack.pth.tar"
    flags = ["--untrained-adapters"] * (request.param == "bypassed")
    subprocess.run([sys.executable, "-B", shared("reference", "synthetic_checkpoint.py"), path, *flags], check=True)
    yield request.param, path, load_engine(path, "cpu", "float32")
    path.unlink()


def pair(crop):
    return np.stack([crop[..., :3], crop[..., 3:]])


def answers(engine, golden, steps):
    templates = [engine.embed_template(pair(crop), (0.5, 0.5)) for crop in golden["templates"]]
    memory = engine.empty_memory()
    for step in range(steps):
        text = engine.encode_text(str(golden["texts"][step]))
        references = engine.join_references(text, templates[0], templates[golden["second_template"][step]])
        ((maps, _, memory, _),) = engine.step([Query(pair(golden["searches"][step]), references, memory)])
        yield text, maps.transpose(2, 0, 1), memory


def test_maps_tokens_and_dropped_tokens_match(variant, golden):
    name, _, engine = variant
    kept = []
    hooks = [f.select.register_forward_hook(lambda *call: kept.append(call[2])) for f in engine.network.encoder.fusions]
    for step, (text, maps, memory) in enumerate(answers(engine, golden, 7)):
        expected = np.concatenate(
            [golden[f"{name}_{part}"][step].reshape(-1, 16, 16) for part in ("score", "size", "offset")]
        )
        np.testing.assert_allclose(maps, expected, atol=1e-3)
        np.testing.assert_allclose(text[0], golden["text_tokens"][step], atol=1e-4)
        np.testing.assert_allclose(memory[0, :, 0], golden[f"{name}_reasoning"][step], atol=1e-3)
        dropped = torch.stack(kept[-4:], 1)[..., 0].sort().values - REFERENCE_TOKENS
        np.testing.assert_array_equal(dropped, golden[f"{name}_dropped"][step])
    for hook in hooks:
        hook.remove()
    assert bool(engine.config.adapter_width) == (name == "applied")


def test_first_boxes_match(variant, golden):
    name, _, engine = variant
    sequence, tracker = read_sequence(shared("data", "layouts", "GTOT", "Quarreling")), Tracker(engine, "paper")
    first, *samples = list(sequence.footage.samples())[:4]
    tracker.start(first.rgb, first.thermal, Box(*sequence.truths[0, 0]), str(golden["texts"][0]))
    boxes = [tracker.update(sample.rgb, sample.thermal).box for sample in samples]
    np.testing.assert_allclose(boxes, golden[f"{name}_track"][:3, :4], atol=0.5)


@pytest.mark.parametrize("variant", ["bypassed"], indirect=True)
def test_converted_file_does_not_overflow_in_float16(variant, golden, tmp_path):
    needs_native("float16")
    name, checkpoint, _ = variant
    save_network(load_network(checkpoint), path := tmp_path / "base.safetensors")
    ((_, maps, _),) = answers(load_engine(path, "cpu", "float16"), golden, 1)
    path.unlink()
    # Random weights put ATF's choices on a knife's edge, so only the shape of the map can be held.
    assert np.corrcoef(maps[0].ravel(), golden[f"{name}_score"][0].ravel())[0, 1] > 0.8
