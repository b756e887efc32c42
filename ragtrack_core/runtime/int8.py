"""The network's full and light passes in 8-bit integers, traced from its one definition when first needed."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from ragtrack_core.files import replacing
from ragtrack_core.model.config import TEMPLATE_TOKENS
from ragtrack_core.model.network import Network
from ragtrack_core.runtime.engine import example_inputs
from ragtrack_core.runtime.fold import Method
from ragtrack_core.runtime.sessions import OnnxFunction
from ragtrack_core.runtime.tracing import quantize, traced

logger = logging.getLogger(__name__)
PARTS = ("full", "light", "embed", "join")
"""The last two are small, but in torch they would leave its threads spinning on the cores that frames need."""


def _traced(network: Network, method: str, inputs: dict[str, Tensor], free_axes: dict[str, dict[int, str]]) -> bytes:
    model = traced(Method(network, method), inputs, free_axes)
    quantize(model, lambda name: "/encoder/" in name or "/reasoning/" in name)
    return model.SerializeToString()


@torch.no_grad()
def _graphs(network: Network) -> list[bytes]:
    search, references, memory = example_inputs(network)
    _, _, _, known, *rest = network.full_pass(search, references, memory)
    context = {f"context{index}": tensor for index, tensor in enumerate(rest)}
    free = {name: {0: "cameras"} for name, tensor in context.items() if tensor.is_floating_point()}
    free |= {"search": {1: "cameras", 2: "side", 3: "side"}, "known": {1: "cameras"}}
    full_inputs = {"search": search, "references": references, "memory": memory}
    size, tokens = network.config.template_size, references[:, :, -TEMPLATE_TOKENS:]
    template = {"crops": search[:, :, :size, :size], "size": torch.full((1, 2), 0.5)}
    parts = {"text": references[:, 0, 0], "first": tokens, "latest": tokens.clone()}
    return [
        _traced(network, "full_pass", full_inputs, {"search": free["search"]}),
        _traced(network, "light_pass", {"search": search, "memory": memory, "known": known, **context}, free),
        _traced(network, "embed_template", template, {}),
        _traced(network, "join_references", parts, {}),
    ]


def load(network: Network, cached: Path, threads: int) -> list[OnnxFunction]:
    """The `PARTS` of a folded float32 network. `cached` is where they are kept, less the suffix."""

    def sessions(graphs: Iterable[bytes]) -> list[OnnxFunction]:
        return [OnnxFunction(graph, threads=n) for graph, n in zip(graphs, (threads, threads, 1, 1), strict=True)]

    paths = [cached.with_suffix(f".{name}.onnx") for name in PARTS]
    with suppress(Exception):  # Missing or damaged; ONNX Runtime's errors share no base class.
        return sessions(map(Path.read_bytes, paths))
    logger.info("preparing the int8 network, which takes a few seconds the first time")
    graphs = _graphs(network)
    for path, graph in zip(paths, graphs, strict=True):
        with suppress(OSError), replacing(path) as draft:  # A read-only home costs only those seconds.
            draft.write_bytes(graph)
    return sessions(graphs)
