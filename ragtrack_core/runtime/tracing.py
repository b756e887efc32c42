"""From a torch module to an ONNX graph whose linear layers run in 8-bit integers."""

import inspect
import io
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    import onnx

# Seven bits, because AVX2 adds pairs of products in 16 bits, which eight would overflow.
_LARGEST_WEIGHT = 63
_LARGE_BYTES = 1 << 17


def traced(
    module: nn.Module,
    inputs: dict[str, Tensor],
    free_axes: dict[str, dict[int, str]],
    input_names: Sequence[str] = (),
    output_names: Sequence[str] = (),
) -> "onnx.ModelProto":
    import onnx

    file, names = io.BytesIO(), dict(zip(inputs, input_names or [f"input{n}" for n in range(len(inputs))], strict=True))
    # The tracing exporter takes a tenth of the time of its successor, and every supported torch has it.
    options = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(names.values()),
            output_names=list(output_names),
            dynamic_axes={names[name]: axes for name, axes in free_axes.items()},
            opset_version=17,
            do_constant_folding=True,
            **options,  # type: ignore[arg-type]
        )
    return onnx.load_from_string(file.getvalue())


class RowScaled(nn.Module):
    """A linear layer whose input rows are scaled alike, so that one token's outliers do not coarsen the others."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, x: Tensor) -> Tensor:
        scale = x.abs().amax(-1, keepdim=True) + 1e-6
        return nn.functional.linear(x / scale, self.weight) * scale + self.bias


def quantize(model: "onnx.ModelProto", chosen: Callable[[str], bool]) -> None:
    """Give each linear layer with a `chosen` name integer weights, with a scale for each output, and take in
    its bias."""
    from onnx import helper, numpy_helper

    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    biased = {node.input[1]: node for node in model.graph.node if node.op_type == "Add" and node.input[0] in weights}
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights and chosen(node.name):
            name = node.input[1]
            values = numpy_helper.to_array(weights[name])
            scales = np.maximum(np.abs(values).max(0), 1e-12) / np.float32(_LARGEST_WEIGHT)
            weights[name].CopyFrom(numpy_helper.from_array(np.rint(values / scales).astype(np.int8), name))
            model.graph.initializer.append(numpy_helper.from_array(scales, f"{name}_scales"))
            node.op_type, node.domain = "DynamicQuantizeMatMul", "com.microsoft"
            node.input.append(f"{name}_scales")
            if (add := biased.get(node.output[0])) and weights[add.input[0]].dims == [len(scales)]:
                node.input.extend(["", add.input.pop(0)])
                add.op_type = "Identity"
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))


def take_out_weights(model: "onnx.ModelProto") -> dict[str, Tensor]:
    """The graph's large weights, which it takes as inputs from then on."""
    from onnx import helper, numpy_helper

    graph, weights = model.graph, {}
    for tensor in [one for one in graph.initializer if len(one.raw_data) >= _LARGE_BYTES]:
        weights[tensor.name] = torch.tensor(numpy_helper.to_array(tensor))
        graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        graph.initializer.remove(tensor)
    return weights
