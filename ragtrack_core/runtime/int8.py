"""The network's passes and its text tower in 8-bit integers, traced from its one definition when first needed."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import torch
from torch import Tensor, nn

from ragtrack_core.files import replacing
from ragtrack_core.model.config import TEMPLATE_TOKENS
from ragtrack_core.model.network import Network
from ragtrack_core.runtime.engine import example_inputs
from ragtrack_core.runtime.fold import Method, replace_modules
from ragtrack_core.runtime.sessions import OnnxFunction
from ragtrack_core.runtime.tracing import RowScaled, quantize, traced

logger = logging.getLogger(__name__)
PARTS = ("full", "light", "embed", "join", "text")
"""The last three run rarely, but in torch they would leave its threads spinning on the cores that frames need."""


def _traced(network: Network, method: str, inputs: dict[str, Tensor], free_axes: dict[str, dict[int, str]]) -> bytes:
    model = traced(Method(network, method), inputs, free_axes)
    quantize(model, lambda name: "/encoder/" in name or "/reasoning/" in name)
    return model.SerializeToString()


def _text_graph(network: Network) -> bytes:
    """The text tower's blocks. Their first token is far larger than the others, so each row has its own scale."""
    blocks = deepcopy(network.text.clip.transformer)
    replace_modules(blocks, lambda module: RowScaled(module) if isinstance(module, nn.Linear) else None)
    model = traced(blocks, {"tokens": network.text.clip.positional_embedding[None]}, {"tokens": {1: "length"}})
    quantize(model, bool)
    return model.SerializeToString()


class TextBlocks(nn.Module):
    """Takes the place of the float32 ones, in a quarter of their memory."""

    def __init__(self, function: OnnxFunction) -> None:
        super().__init__()
        self._function = function

    def forward(self, tokens: Tensor) -> Tensor:
        return self._function(tokens)[0]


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
        _text_graph(network),
    ]


def load(network: Callable[[], Network], cached: Path, threads: int) -> list[OnnxFunction]:
    """The `PARTS` of a folded float32 network. `cached` is where they are kept, less the suffix.

    Tracing gets a network of its own, since the mapped weights that it reads stay in memory as long as that lives.
    """

    def sessions(graphs: Iterable[bytes]) -> list[OnnxFunction]:
        counts = threads, threads, 1, 1, 1
        return [OnnxFunction(graph, threads=count, memory="heap") for graph, count in zip(graphs, counts, strict=True)]

    paths = [cached.with_suffix(f".{name}.onnx") for name in PARTS]
    with suppress(Exception):  # Missing or damaged; ONNX Runtime's errors share no base class.
        return sessions(map(Path.read_bytes, paths))
    logger.info("preparing the int8 network, which takes a few seconds the first time")
    graphs = _graphs(network())
    for path, graph in zip(paths, graphs, strict=True):
        with suppress(OSError), replacing(path) as draft:  # A read-only home costs only those seconds.
            draft.write_bytes(graph)
    return sessions(graphs)
