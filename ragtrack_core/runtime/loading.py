"""From a model's name to the fastest engine that works here."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ragtrack_core.allocator import reuse_freed_memory
from ragtrack_core.errors import InferenceError, InputError, WeightsError
from ragtrack_core.model.network import Network
from ragtrack_core.model.weights import load_network, locate
from ragtrack_core.runtime import compiled, int8, onednn
from ragtrack_core.runtime.cache import engine_path
from ragtrack_core.runtime.cuda_graph import Function, Graphed
from ragtrack_core.runtime.devices import choose_device, choose_precision
from ragtrack_core.runtime.engine import Engine
from ragtrack_core.runtime.fold import fold
from ragtrack_core.runtime.onnx_step import OnnxStep

logger = logging.getLogger(__name__)


def _folded(network: Network, where: torch.device, precision: str) -> Network:
    network = fold(network, where, choose_precision(precision, where))
    onednn.choose_attention(network.encoder)
    return network


def load_folded(
    model: str | Path, device: str, precision: str, ablation: dict[str, Any] | None = None
) -> tuple[Network, bool]:
    """The network, and whether it is to run in int8."""
    where = choose_device("cpu" if (device, precision) == ("auto", "int8") else device)
    network = load_network(model, ablation)
    # `base` has not been measured in int8 on its trained weights, so it gets that only when asked.
    if precision == "auto" and where.type == "cpu" and not network.config.itpn:
        precision = "int8"
    return _folded(network, where, precision), precision == "int8"


def load_engine(
    model: str | Path, device: str, precision: str, ablation: dict[str, Any] | None = None, threads: int | None = None
) -> Engine:
    """`threads` limits the int8 network, which otherwise takes as many as torch."""
    failure = None
    for engine in _candidates(model, device, precision, ablation, threads or torch.get_num_threads()):
        try:
            engine.warm_up()
        except InferenceError as error:
            logger.warning("cannot run %s: %s", engine.name, error)
            failure = error
        else:
            reuse_freed_memory()
            logger.info("running %s", engine.name)
            return engine
    raise InferenceError(f"{model} does not run on device {device}: {failure}")


def _candidates(
    model: str | Path, device: str, precision: str, ablation: dict[str, Any] | None, threads: int
) -> Iterator[Engine]:
    """Fastest first."""
    if Path(model).suffix == ".onnx":
        if ablation or precision == "int8":
            raise InputError("an ONNX file is fixed; ablations and int8 need the weights file")
        yield _onnx_engine(locate(model), device, precision)
        return
    if device == "tensorrt":
        raise InputError("device tensorrt runs an ONNX file: write one with `ragtrack export` and name it as the model")
    network, in_int8 = load_folded(model, device, precision, ablation)
    where, cached, embed = network.search_position.device, engine_path(locate(model), network), _embedder(network)
    if in_int8:
        full, light, embed, join = int8.load(network, cached, threads)
        del network.encoder, network.reasoning
        yield Engine(network, full, embed, f"{network.config.name} in int8 on cpu, with light passes", light, join)
        return
    name = f"{network.config.name} in {str(network.search_position.dtype).removeprefix('torch.')} on {where}"
    precompiled = compiled.load(network, cached.with_suffix(compiled.SUFFIX))
    if where.type == "cpu":
        for part in (network.stem, network.encoder, network.reasoning):
            onednn.pack(part)
        if precompiled:
            yield Engine(network, precompiled, embed, f"{name}, compiled")
        yield Engine(network, network.step, embed, name)
        return
    if precompiled:
        yield Engine(network, Graphed(precompiled, where), Graphed(embed, where), f"{name}, compiled, as a CUDA graph")
    step = _without_tf32(network.step)
    yield Engine(network, Graphed(step, where), Graphed(embed, where), f"{name} as a CUDA graph")
    yield Engine(network, _moving_to(where, step), _moving_to(where, embed), name)
    if device == "auto":
        yield from _candidates(model, "cpu", "auto" if precision == "float16" else precision, ablation, threads)


def _onnx_engine(path: Path, device: str, precision: str) -> Engine:
    weights = path.with_suffix(".safetensors")
    if not weights.is_file():
        raise WeightsError(
            f"{weights} is missing: `ragtrack export` writes it beside {path.name} for templates and text"
        )
    network, _ = load_folded(weights, "cpu", "float32")
    step = OnnxStep(path, network, device, exact=choose_precision(precision, torch.device("cuda")) == torch.float32)
    del network.encoder, network.reasoning
    return Engine(network, step, _embedder(network), f"{network.config.name} with ONNX Runtime's {step.provider}")


def _embedder(network: Network) -> Function:
    return lambda crops, size: (network.embed_template(crops, size),)


def _moving_to(device: torch.device, function: Function) -> Function:
    return lambda *inputs: function(*(tensor.to(device) for tensor in inputs))


def _without_tf32(step: Function) -> Function:
    """cuDNN would otherwise round float32 convolutions to ten bits."""

    def run(*inputs: Tensor) -> tuple[Tensor, ...]:
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return step(*inputs)

    return run
