"""Every way of running the network, fastest first."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ragtrack_core.errors import WeightsError
from ragtrack_core.model.network import Network
from ragtrack_core.model.weights import load_network
from ragtrack_core.runtime import compiled, int8, onednn, onnx_step
from ragtrack_core.runtime.cache import engine_path
from ragtrack_core.runtime.cuda_graph import Function, Graphed
from ragtrack_core.runtime.devices import choose_precision
from ragtrack_core.runtime.engine import Engine
from ragtrack_core.runtime.fold import fold
from ragtrack_core.runtime.sessions import CPU, CUDA, TENSORRT

_HOST = torch.device("cpu")


@dataclass(frozen=True)
class Order:
    """What a backend is to build."""

    path: Path
    device: torch.device
    precision: str
    ablation: dict[str, Any] | None = None
    threads: int = 0

    def folded(self) -> Network:
        network = fold(
            load_network(self.path, self.ablation), self.device, choose_precision(self.precision, self.device)
        )
        onednn.choose_attention(network.encoder)
        return network

    def compile(self) -> Path:
        network = self.folded()
        compiled.build(network, path := engine_path(self.path, network).with_suffix(compiled.SUFFIX))
        return path

    def name(self, network: Network) -> str:
        return f"{network.config.name} in {self.precision} on {self.device}"


class Backend(NamedTuple):
    name: str
    build: Callable[[Order], Engine | None]
    """None if it has nothing prepared."""
    on_gpu: bool
    precisions: tuple[str, ...] = ("float16", "bfloat16", "float32")
    provider: str = ""
    """ONNX Runtime's, for a backend that runs an exported file."""


def _embedder(network: Network) -> Function:
    return lambda crops, size: (network.embed_template(crops, size),)


def _moving_to(device: torch.device, function: Function) -> Function:
    return lambda *inputs: function(*(tensor.to(device) for tensor in inputs))


def _int8(order: Order) -> Engine:
    network = order.folded()
    full, light, embed, join, text = int8.load(order.folded, engine_path(order.path, network), order.threads)
    del network.encoder, network.reasoning
    network.text.clip.transformer = int8.TextBlocks(text)
    return Engine(network, full, embed, f"{order.name(network)}, with light passes", light, join)


def _torch(order: Order, graphed: bool = False, precompiled: bool = False) -> Engine | None:
    network, device = order.folded(), order.device
    step: Function | None = network.step
    if precompiled:
        step = compiled.load(network, engine_path(order.path, network).with_suffix(compiled.SUFFIX))
    if step is None:
        return None
    embed, name = _embedder(network), order.name(network) + ", compiled" * precompiled
    if graphed:
        return Engine(network, Graphed(step, device), Graphed(embed, device, (1,)), f"{name}, as a CUDA graph")
    for part in (network.stem, network.encoder, network.reasoning):
        onednn.pack(part)
    return Engine(network, _moving_to(device, step), _moving_to(device, embed), name)


def _compiled(order: Order, graphed: bool = False) -> Engine | None:
    return _torch(order, graphed, precompiled=True) if compiled.any_kept() else None


def _onnx(order: Order, provider: str) -> Engine:
    if not (weights := order.path.with_suffix(".safetensors")).is_file():
        raise WeightsError(
            f"{weights} is missing: `ragtrack export` writes it beside {order.path.name} for templates and text"
        )
    network = Order(weights, _HOST, "float32").folded()
    step = onnx_step.OnnxStep(order.path, network, provider, order.device, half=order.precision == "float16")
    del network.encoder, network.reasoning
    engine = Engine(network, step, _embedder(network), f"{order.name(network)}, with ONNX Runtime's {provider}")
    engine.language_device = str(order.device) if torch.cuda.is_available() else "cpu"
    return engine


BACKENDS = (
    # ONNX Runtime cannot keep TF32 out of TensorRT, so float32 goes to its CUDA provider.
    Backend("TensorRT", partial(_onnx, provider=TENSORRT), True, ("float16",), TENSORRT),
    Backend("ONNX Runtime on CUDA", partial(_onnx, provider=CUDA), True, ("float16", "float32"), CUDA),
    Backend("ONNX Runtime on the CPU", partial(_onnx, provider=CPU), False, ("float32",), CPU),
    Backend("a compiled CUDA graph", partial(_compiled, graphed=True), True),
    Backend("a CUDA graph", partial(_torch, graphed=True), True),
    Backend("plain CUDA", _torch, True),
    Backend("int8", _int8, False, ("int8",)),
    Backend("compiled code", _compiled, False),
    Backend("torch on the CPU", _torch, False),
)
