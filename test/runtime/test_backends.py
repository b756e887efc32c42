"""The GPU's paths, with stand-ins for CUDA and for ONNX Runtime's GPU providers."""

import threading
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import onnx
import pytest
import torch

from ragtrack_core import InferenceError, InputError, Tracker
from ragtrack_core.cli.main import main
from ragtrack_core.language.models import Models
from ragtrack_core.runtime import backends, devices, sessions
from ragtrack_core.runtime.cuda_graph import BATCH_SIZES, Graphed
from ragtrack_core.runtime.loading import ladder, load_engine
from ragtrack_core.runtime.sessions import CPU, CUDA, TENSORRT
from ragtrack_core.tracking.loop import Answerer

OUT_OF_MEMORY = torch.cuda.OutOfMemoryError("CUDA out of memory")


@pytest.fixture
def cuda(monkeypatch):
    """A GPU that is there, and a record of the streams that are made and entered."""
    fake = SimpleNamespace(entered=[], Stream=lambda device, priority=0: Mock(priority=priority, cuda_stream=77))
    stand_ins = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "device": lambda device: nullcontext(),
        "current_stream": Mock(),
        "Stream": fake.Stream,
        "stream": lambda stream: nullcontext(fake.entered.append(stream)),
    }
    for name, value in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, value)
    devices.urgent_stream.cache_clear()
    yield fake
    devices.urgent_stream.cache_clear()


@pytest.fixture
def full_gpu(cuda, monkeypatch):
    fold = backends.fold

    def fold_on_the_cpu_only(network, device, dtype):
        if device.type == "cuda":
            raise OUT_OF_MEMORY
        return fold(network, device, dtype)

    monkeypatch.setattr(backends, "fold", fold_on_the_cpu_only)


def test_auto_leaves_a_gpu_that_fails_while_loading_and_a_named_one_says_why(full_gpu, tiny_weights):
    assert "int8 on cpu" in load_engine(tiny_weights, "auto", "auto").name
    with pytest.raises(InferenceError, match=r"a CUDA graph \(float16\): CUDA out of memory"):
        load_engine(tiny_weights, "cuda", "auto")


def test_the_language_models_leave_a_full_gpu(monkeypatch):
    move = torch.nn.Module.to
    monkeypatch.setattr(
        torch.nn.Module,
        "to",
        lambda module, *to, **how: Mock(side_effect=OUT_OF_MEMORY)() if "cuda" in str(to) else move(module, *to, **how),
    )
    (models := Models(torch.device("cuda", 0))).load_all()
    assert models.device.type == "cpu" and models.detector.queries(["person"]).shape == (1, 512)


@pytest.fixture(scope="module")
def exported(tiny_weights, tmp_path_factory):
    main(["export", str(path := tmp_path_factory.mktemp("onnx") / "step.onnx"), "--model", str(tiny_weights)])
    return path


@pytest.fixture
def providers(cuda, monkeypatch, tmp_path):
    """Each session that was asked for. They run on the CPU, and those of `broken` providers fail to build."""
    asked, real = SimpleNamespace(sessions=[], broken=set()), sessions.onnxruntime.InferenceSession

    def session(model, options, providers, **rest):
        (name, settings), graph = providers[0], onnx.load_from_string(model).graph
        is_half = any(one.data_type == onnx.TensorProto.FLOAT16 for one in graph.initializer)
        asked.sessions.append((name, settings, is_half))
        if name in asked.broken:
            raise Exception("engine build failed")
        made = real(model, options, providers=[CPU], **rest)
        made.get_providers = lambda: [name]
        return made

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(sessions, "available_providers", lambda: [TENSORRT, CUDA, CPU])
    monkeypatch.setattr(sessions.onnxruntime, "InferenceSession", session)
    return asked


def test_a_failed_tensorrt_build_gives_way_to_cuda_in_half_precision(providers, exported, caplog):
    providers.broken = {TENSORRT}
    engine = load_engine(exported, "tensorrt", "auto")
    (_, tensorrt, _), (name, settings, is_half) = providers.sessions
    assert (name, is_half, settings["user_compute_stream"]) == (CUDA, True, "77") and tensorrt[
        "trt_engine_cache_enable"
    ]
    assert (
        "TensorRT (float16)" in caplog.text and "engine build failed" in caplog.text and "truncated" not in caplog.text
    )
    assert engine.language_device == "cuda:0"


def test_float32_under_onnx_runtime_has_no_tf32(providers, exported):
    load_engine(exported, "auto", "float32")
    assert [(name, settings["use_tf32"], is_half) for name, settings, is_half in providers.sessions] == [
        (CUDA, "0", False)
    ]


def test_a_provider_that_is_not_installed_is_named(exported):
    with pytest.raises(InputError, match=f"no {TENSORRT}"):
        Tracker.load(exported, "tensorrt")


def test_the_ladder_goes_from_half_precision_to_float32_to_the_cpu(cuda, tiny_weights):
    orders = [(str(rung.order.device), rung.order.precision) for rung in ladder(tiny_weights, "cuda", "auto")]
    assert list(dict.fromkeys(orders)) == [
        ("cuda:0", "float16"),
        ("cuda:0", "float32"),
        ("cpu", "int8"),
        ("cpu", "float32"),
    ]


def test_a_replacement_is_built_on_a_thread_of_its_own(monkeypatch):
    may_finish, builders = threading.Event(), []

    def fallbacks():
        builders.append(threading.current_thread())
        may_finish.wait(30)
        yield SimpleNamespace(name="second")

    def answer(engine, looks):
        return [] if engine.name == "second" else Mock(side_effect=InferenceError)()

    monkeypatch.setattr("ragtrack_core.tracking.loop.answer", answer)
    answerer = Answerer(SimpleNamespace(name="first"), fallbacks())
    for _ in range(6):
        with pytest.raises(InferenceError):
            answerer.answer([], list)
    may_finish.set()
    answerer.replacement.result(30)
    answerer.answer([], (delivered := []).append)
    assert delivered == [[]] and len(builders) == 1 and builders[0] is not threading.current_thread()


def test_on_a_gpu_the_step_runs_on_an_urgent_stream_without_tf32(cuda, tiny_weights, monkeypatch):
    engine, flags = load_engine(tiny_weights, "cpu", "float32"), []
    monkeypatch.setattr(type(engine), "batches", True)
    engine.network.stem.register_forward_hook(
        lambda *_: flags.append((torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()))
    )
    torch.set_float32_matmul_precision("high")
    try:
        engine.warm_up()
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")
    assert set(flags) == {(False, "highest")} and {stream.priority for stream in cuda.entered} == {-1}


def test_a_few_graphs_in_one_pool_are_captured_ahead_and_serve_every_batch(cuda, monkeypatch):
    capturing, pools = [], []

    def function(x):
        result = 2 * x
        for graph in capturing:
            graph.replay = lambda: result.copy_(2 * x)
        return (result,)

    @contextmanager
    def capture(graph, pool, **_):
        capturing.append(graph)
        pools.append(pool)
        yield
        capturing.clear()

    for name, value in {"CUDAGraph": SimpleNamespace, "graph": capture, "graph_pool_handle": object}.items():
        monkeypatch.setattr(torch.cuda, name, value)
    graphed = Graphed(function, torch.device("cpu"))
    graphed(torch.ones(1, 3))
    assert len(pools) == len(BATCH_SIZES) and len(set(pools)) == 1
    batches = [torch.rand(count, 3) for count in range(1, 40)]
    outputs = [graphed(batch)[0] for batch in batches]
    assert all(map(torch.equal, outputs, (2 * batch for batch in batches))) and len(pools) == len(BATCH_SIZES)
