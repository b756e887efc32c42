"""The parts of the GPU report. Each returns the rows of a table, and runs in a process of its own."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ragtrack_core.evaluation.speed import time_updates
from ragtrack_core.io import scene
from ragtrack_core.model.weights import load_network, save_network
from ragtrack_core.runtime import compiled, onnx_step
from ragtrack_core.runtime.engine import Engine, Query, example_inputs
from ragtrack_core.runtime.fold import fold
from ragtrack_core.runtime.loading import ladder, load_engine
from ragtrack_core.tracking.loop import MAX_TARGETS
from ragtrack_core.tracking.tracker import Tracker

Rows = list[dict[str, Any]]
TOLERANCES = {"float32": 0.05, "float16": 0.5, "bfloat16": 1.0, "int8": 1.0}
"""Of the mean difference from float32 on the CPU, in pixels."""
_PARITY_FRAMES, _DISTINCT_FRAMES = 6, 24


def _samples(count: int) -> list[Any]:
    return [sample for sample, _ in islice(scene.samples(), count)]


def _boxes(engine: Engine) -> np.ndarray:
    """Of three targets, which is no size that a graph is captured for."""
    tracker, (first, *samples) = Tracker(engine, "paper"), _samples(_PARITY_FRAMES)
    for growth in (1, 0.9, 1.1):
        tracker.add(first.rgb, first.thermal, scene.target_box(0).grown(growth))
    return np.array([[result.box for result in tracker.update_all(one.rgb, one.thermal)] for one in samples])


def _step_milliseconds(engine: Engine, repeats: int) -> float:
    with torch.inference_mode():
        crops, references, memory = example_inputs(engine.network)
    query, seconds = Query(crops[0].cpu().numpy(), references, memory), []
    for _ in range(repeats):
        started = time.perf_counter()
        engine.step([query])
        seconds.append(time.perf_counter() - started)
    return round(1000 * float(np.median(seconds)), 2)


def parity(model: str, device: str, repeats: int, weights: str = "") -> Rows:
    """Every backend of the device, against float32 on the CPU."""
    exact, rows = _boxes(load_engine(weights or model, "cpu", "float32")), []
    for rung in (one for one in ladder(model, device, "auto") if one.backend.on_gpu == (device != "cpu")):
        row: dict[str, Any] = {"model": Path(model).name, "backend": str(rung)}
        try:
            if engine := rung.engine():
                error = float(np.abs(_boxes(engine) - exact).mean())
                verdict = "ok" if error < TOLERANCES[rung.order.precision] else "FAULT"
                rows.append(
                    row
                    | {"verdict": verdict, "pixels": round(error, 3), "step_ms": _step_milliseconds(engine, repeats)}
                )
        except Exception as error:  # The report is where it belongs.
            rows.append(row | {"verdict": f"FAULT: {error!r:.300}"})
    return rows


def onnx_parity(model: str, device: str, repeats: int, folder: Path) -> Rows:
    save_network(network := load_network(model), folder / "exported.safetensors")
    onnx_step.export(fold(network, torch.device("cpu"), torch.float32), path := folder / "exported.onnx")
    if device != "cpu" and not ladder(path, "auto", "auto")[0].backend.on_gpu:
        return [{"model": path.name, "verdict": "not run: this ONNX Runtime has no GPU provider"}]
    return parity(str(path), "cpu" if device == "cpu" else "auto", repeats, model)


def compile_step(model: str, device: str) -> Rows:
    order = ladder(model, device, "auto")[0].order
    lacking = ["a precision other than int8"] if order.precision == "int8" else compiled.obstacles(device != "cpu")
    if not lacking:
        order.compile()
    return [{"model": Path(model).name, "verdict": f"not run: it needs {' and '.join(lacking)}" if lacking else "ok"}]


def benchmark(model: str, device: str, repeats: int) -> Rows:
    tracker, samples = Tracker.load(model, device), _samples(_DISTINCT_FRAMES)
    cases = [((640, 512), 1), ((1920, 1080), 1), ((640, 512), 4), ((640, 512), MAX_TARGETS)]
    return [
        {"engine": tracker.engine.name, "size": "{}x{}".format(*size), "targets": targets}
        | time_updates(tracker, samples, scene.target_box(0), size, max(1, repeats // targets), targets)
        for size, targets in cases
    ]


def stalls(model: str, device: str, repeats: int) -> Rows:
    """The time of an update while something else happens."""
    tracker, samples = Tracker.load(model, device), _samples(_DISTINCT_FRAMES)
    frames = cycle([*samples[1:], *samples[-2::-1]])
    tracker.start(samples[0].rgb, samples[0].thermal, scene.target_box(0))
    shown = samples[0]

    def update() -> float:
        nonlocal shown
        shown, started = next(frames), time.perf_counter()
        tracker.update(shown.rgb, shown.thermal)
        return 1000 * (time.perf_counter() - started)

    def row(name: str, milliseconds: list[float], **more: float) -> dict[str, Any]:
        median, worst = np.percentile(milliseconds, (50, 100)).round(2).tolist()
        return {"during": name, "updates": len(milliseconds), "median_ms": median, "worst_ms": worst, **more}

    rows, frame = [row("nothing", [update() for _ in range(repeats)])], tracker.frame
    assert frame is not None
    with ThreadPoolExecutor(1) as searcher:
        for name in ("the first text request, which loads its models", "a text request"):
            started, times = time.perf_counter(), [update()]
            search = searcher.submit(tracker.candidates, frame, scene.REQUEST)
            while not search.done():
                times.append(update())
                time.sleep(max(0, 1 / 30 - times[-1] / 1000))
            rows.append(
                row(name, times, candidates=len(search.result()), seconds=round(time.perf_counter() - started, 2))
            )
    times = []
    for _ in range(min(repeats, MAX_TARGETS - 1)):
        tracker.add(shown.rgb, shown.thermal, tracker.results[0].box)
        times.append(update())
    return [*rows, row(f"growing to {len(tracker.results)} targets", times)]
