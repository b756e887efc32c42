"""The network's full and light passes in 8-bit integers, traced from its one definition when first needed."""

import io
import logging
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ragtrack_core.files import replacing
from ragtrack_core.model.config import TEMPLATE_TOKENS
from ragtrack_core.model.network import Network
from ragtrack_core.runtime.engine import example_inputs
from ragtrack_core.runtime.fold import Method
from ragtrack_core.runtime.sessions import OnnxFunction

if TYPE_CHECKING:
    import onnx

logger = logging.getLogger(__name__)
PARTS = ("full", "light", "embed", "join")
"""The last two are small, but in torch they would leave its threads spinning on the cores that frames need."""
# Seven bits, because AVX2 adds pairs of products in 16 bits, which eight would overflow.
_LARGEST_WEIGHT = 63


def _quantize(model: "onnx.ModelProto") -> None:
    """Give each linear layer of the encoder integer weights, with a scale for each output."""
    from onnx import helper, numpy_helper

    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights and "/encoder/" in node.name:
            name = node.input[1]
            values = numpy_helper.to_array(weights[name])
            scales = np.maximum(np.abs(values).max(0), 1e-12) / np.float32(_LARGEST_WEIGHT)
            weights[name].CopyFrom(numpy_helper.from_array(np.rint(values / scales).astype(np.int8), name))
            model.graph.initializer.append(numpy_helper.from_array(scales, f"{name}_scales"))
            node.op_type, node.domain = "DynamicQuantizeMatMul", "com.microsoft"
            node.input.append(f"{name}_scales")
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))


def _traced(network: Network, method: str, inputs: dict[str, Tensor], free_axes: dict[str, dict[int, str]]) -> bytes:
    import onnx

    file, names = io.BytesIO(), {name: f"input{place}" for place, name in enumerate(inputs)}
    # The tracing exporter takes a tenth of the time of its successor, and every supported torch has it.
    options = {"dynamo": False} if torch.__version__ >= "2.5" else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            Method(network, method),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(names.values()),
            dynamic_axes={names[name]: axes for name, axes in free_axes.items()},
            opset_version=17,
            do_constant_folding=True,
            **options,  # type: ignore[arg-type]
        )
    model = onnx.load_from_string(file.getvalue())
    _quantize(model)
    return model.SerializeToString()


@torch.no_grad()
def _graphs(network: Network) -> list[bytes]:
    search, references, memory = example_inputs(network)
    _, _, _, known, *rest = network.full_pass(search, references, memory)
    context = {f"context{index}": tensor for index, tensor in enumerate(rest)}
    free = {name: {0: "cameras"} for name, tensor in context.items() if tensor.ndim == 4}
    free |= {"search": {1: "cameras", 2: "side", 3: "side"}, "known": {1: "cameras"}}
    full_inputs = {"search": search, "references": references, "memory": memory}
    size, tokens = network.config.template_size, references[:, :, -TEMPLATE_TOKENS:]
    template = {"crops": search[:, :, :size, :size], "size": torch.full((1, 2), 0.5)}
    parts = {"text": references[:, 0, 0], "first": tokens, "latest": tokens.clone()}
    return [
        _traced(network, "full_pass", full_inputs, {"search": {1: "cameras"}}),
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
