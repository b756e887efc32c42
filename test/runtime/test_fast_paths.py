"""Every way of running the network, held to the plain float32 one."""

import numpy as np
import onnx
import pytest
import torch
from operations import count_step
from support import follow, needs_native

from ragtrack_core import InputError, Tracker, WeightsError
from ragtrack_core.model.weights import load_network
from ragtrack_core.runtime.engine import Engine, example_inputs
from ragtrack_core.runtime.fold import fold
from ragtrack_core.runtime.loading import load_engine
from ragtrack_core.runtime.onnx_step import OnnxStep
from ragtrack_core.runtime.sessions import CPU
from ragtrack_core.sensors.frame import Frame, View
from ragtrack_core.tracking.crops import cut, peaks, search_region
from ragtrack_core.tracking.references import References, Template


@pytest.fixture(scope="module")
def exact(scene_frames):
    network = load_network("small")
    engine = Engine(network, network.step, lambda *inputs: (network.embed_template(*inputs),), "unfolded")
    return np.array([[*result.box, result.score] for result in follow(Tracker(engine, "paper"), scene_frames[:6])])


def difference(tracker, frames, exact):
    return np.abs([[*result.box, result.score] for result in follow(tracker, frames[:6])] - exact).mean()


@pytest.mark.parametrize(("precision", "pixels"), [("float32", 0.05), ("bfloat16", 1), ("float16", 0.5), ("int8", 1)])
def test_precisions_follow_the_exact_path(precision, pixels, scene_frames, exact):
    needs_native(precision)
    assert difference(Tracker.load("small", "cpu", precision, "paper"), scene_frames, exact) < pixels


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("precision", "pixels"), [("float32", 0.05), ("float16", 0.5)])
def test_cuda_graph_follows_the_exact_path(precision, pixels, scene_frames, exact):
    tracker = Tracker.load("small", "cuda", precision, "paper")
    assert "CUDA graph" in tracker.engine.name
    assert difference(tracker, scene_frames, exact) < pixels


def test_step_reads_nothing_back_and_so_can_be_captured():
    network = fold(load_network("small"), torch.device("meta"), torch.float16)
    maps, _, memory = network.step(*example_inputs(network, targets=3))
    assert (maps.shape, maps.dtype, memory.shape) == ((3, 16, 16, 5), torch.float32, (3, 2, 5, 384))


def test_onnx_export_follows_the_exact_path(ragtrack, scene_frames, exact, tmp_path, tiny_weights):
    ragtrack("export", "step.onnx")
    tracker = Tracker.load("step.onnx", policy="paper")
    assert "CPUExecutionProvider" in tracker.engine.name
    # TensorRT needs to know how many tokens are dropped when it builds.
    graph = onnx.load("step.onnx").graph
    constants = {one.name for one in graph.initializer} | {n.output[0] for n in graph.node if n.op_type == "Constant"}
    assert {node.input[1] for node in graph.node if node.op_type == "TopK"} <= constants
    assert difference(tracker, scene_frames, exact) < 0.05
    inputs, network = example_inputs(tracker.engine.network), load_network("small")
    with torch.no_grad():
        torch.testing.assert_close(tracker.engine._step(*inputs)[1], network.step(*inputs)[1], atol=0.02, rtol=0)
        # What the CUDA provider is given, which the CPU's can run too.
        half = OnnxStep(tmp_path / "step.onnx", network, CPU, torch.device("cpu"), half=True)(*inputs)[0]
        torch.testing.assert_close(half[..., :3], network.step(*inputs)[0][..., :3], atol=0.03, rtol=0)
    (tmp_path / "step.safetensors").write_bytes(tiny_weights.read_bytes())
    with pytest.raises(WeightsError, match="other weights"):
        Tracker.load("step.onnx")


@pytest.mark.parametrize(("cameras", "grid"), [(1, 8), (2, 12)])
def test_int8_takes_a_full_pass_on_a_window(scene_frames, cameras, grid):
    rgb, _, box = scene_frames[0]
    frame, maps = Frame({"rgb": View(rgb)}, rgb.shape[1::-1]), []
    for engine in (load_engine("small", "cpu", precision) for precision in ("int8", "float32")):
        references = References(Template.cut(frame, box, ["rgb"], engine.config.template_size))
        references.use(engine, "")
        query = references.query(cut(frame, ["rgb"], search_region(box, grid), grid * engine.config.patch), exact=True)
        maps.append(engine.step([query._replace(crops=query.crops[:cameras])])[0].maps)
    found = [peaks(one, search_region(box, grid))[0].box for one in maps]
    assert maps[0].shape == (grid, grid, 5) and found[0].iou(found[1]) > 0.93 and found[0].iou(box) > 0.7


def test_fusion_and_reasoning_take_few_operations():
    network = fold(load_network("small"), torch.device("cpu"), torch.bfloat16)
    assert count_step(network, example_inputs(network)).of("fusion.py", "reasoning.py") <= 116


def test_compiled_step_is_kept_and_a_damaged_one_is_ignored(
    ragtrack, tiny_weights, scene_frames, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    plain = follow(Tracker.load(tiny_weights, "cpu", "float32", "paper"), scene_frames[:3])
    ragtrack("compile", "--model", tiny_weights, "--device", "cpu", "--precision", "float32")
    tracker = Tracker.load(tiny_weights, "cpu", "float32", "paper")
    assert "compiled" in tracker.engine.name
    np.testing.assert_allclose([r.box for r in follow(tracker, scene_frames[:3])], [r.box for r in plain], atol=0.05)
    next(tmp_path.rglob("*.pt2")).write_bytes(b"cut")
    assert "compiled" not in Tracker.load(tiny_weights, "cpu", "float32").engine.name


@pytest.mark.parametrize(
    "options", [{"device": "gpu"}, {"device": "cuda:99"}, {"precision": "int3"}, {"policy": "best"}]
)
def test_unknown_settings_are_refused(tiny_weights, options):
    with pytest.raises(InputError):
        Tracker.load(tiny_weights, **options)
