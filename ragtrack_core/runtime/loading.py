"""From a model's name to the fastest engine that works here, and to the ones that can take its place."""

import gc
import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ragtrack_core.allocator import reuse_freed_memory
from ragtrack_core.errors import InferenceError, InputError, first_line
from ragtrack_core.model.weights import locate, read_tensors
from ragtrack_core.runtime import sessions
from ragtrack_core.runtime.backends import BACKENDS, Backend, Order
from ragtrack_core.runtime.devices import choose_device, choose_precision
from ragtrack_core.runtime.engine import Engine

logger = logging.getLogger(__name__)
_HOST = torch.device("cpu")


class Rung(NamedTuple):
    backend: Backend
    order: Order

    def __str__(self) -> str:
        return f"{self.backend.name} ({self.order.precision})"

    def engine(self) -> Engine | None:
        """Warmed up, so that nothing is built or captured during a track."""
        if engine := self.backend.build(self.order):
            engine.warm_up()
        return engine


def _gpu_for_onnx(device: str) -> torch.device | None:
    if device not in ("auto", "tensorrt", "cuda", "cpu"):
        raise InputError(f"an ONNX model runs on auto, tensorrt, cuda or cpu, not {device!r}")
    available, needed = sessions.available_providers(), sessions.TENSORRT if device == "tensorrt" else sessions.CUDA
    if device in ("tensorrt", "cuda") and needed not in available:
        raise InputError(f"this ONNX Runtime has no {needed}; it has {', '.join(available)}")
    return None if device == "cpu" or needed not in available else torch.device("cuda", 0)


def _cpu_precision(path: Path, precision: str, is_fallback: bool) -> str:
    if precision != "auto" and not (is_fallback and precision != "float32"):
        return precision
    # `base` has not been measured in int8 on its trained weights, so it gets that only when asked.
    if path.suffix != ".onnx" and not read_tensors(path)[0].itpn:
        return "int8"
    return str(choose_precision("auto", _HOST)).removeprefix("torch.")


def ladder(
    model: str | Path, device: str, precision: str, ablation: dict[str, Any] | None = None, threads: int | None = None
) -> list[Rung]:
    """The GPU before the CPU, and on each the wanted precision before float32, which cures an overflow."""
    if is_onnx := Path(model).suffix == ".onnx":
        if ablation or precision == "int8":
            raise InputError("an ONNX file is fixed; ablations and int8 need the weights file")
        gpu = _gpu_for_onnx(device)
    elif device == "tensorrt":
        raise InputError("device tensorrt runs an ONNX file: write one with `ragtrack export` and name it as the model")
    else:
        where = choose_device("cpu" if (device, precision) == ("auto", "int8") else device)
        gpu = where if where.type == "cuda" else None
    path, dtype = locate(model), str(choose_precision(precision, gpu or _HOST)).removeprefix("torch.")
    places = [(gpu, "float16" if is_onnx and dtype != "float32" else dtype)] if gpu else []
    places.append((_HOST, _cpu_precision(path, precision, bool(gpu))))
    providers = (
        {*sessions.available_providers()} - ({sessions.TENSORRT} if device == "cuda" else set()) if is_onnx else {""}
    )
    return [
        Rung(backend, Order(path, where, name, ablation, threads or torch.get_num_threads()))
        for where, wanted in places
        for name in dict.fromkeys((wanted, "float32"))
        for backend in BACKENDS
        if backend.on_gpu == (where.type == "cuda") and name in backend.precisions and backend.provider in providers
    ]


def working(rungs: list[Rung], may_leave_gpu: bool) -> Iterator[Engine]:
    """The first engine that works, and then one to replace each. That has another precision or device, since the
    same again would fail alike. Only a replacement leaves a GPU that was asked for by name."""
    failures: list[str] = []
    used: list[Order] = []
    for rung in rungs:
        if rung.order in used:
            continue
        if rungs[0].backend.on_gpu and not (rung.backend.on_gpu or may_leave_gpu or used):
            break
        try:
            engine = rung.engine()
        except (InferenceError, RuntimeError, MemoryError) as error:
            failures.append(f"{rung}: {first_line(error)}")
        else:
            if engine:
                used.append(rung.order)
                reuse_freed_memory()
                logger.info("running %s", engine.name)
                yield engine
            continue
        logger.warning("cannot run %s", failures[-1])
        gc.collect()
        with suppress(RuntimeError):  # A broken GPU fails this too.
            torch.cuda.empty_cache()
    if not used:
        raise InferenceError(f"{rungs[0].order.path.name} does not run. {'; '.join(failures)}")


def engines(
    model: str | Path, device: str, precision: str, ablation: dict[str, Any] | None = None, threads: int | None = None
) -> Iterator[Engine]:
    """`threads` limits the int8 network, which otherwise takes as many as torch."""
    return working(ladder(model, device, precision, ablation, threads), may_leave_gpu=device == "auto")


def load_engine(
    model: str | Path, device: str, precision: str, ablation: dict[str, Any] | None = None, threads: int | None = None
) -> Engine:
    return next(engines(model, device, precision, ablation, threads))
