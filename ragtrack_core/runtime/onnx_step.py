"""The step as an ONNX file, and running that file with ONNX Runtime."""

import hashlib
import logging
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ragtrack_core.errors import InferenceError, WeightsError
from ragtrack_core.files import cache_folder, replacing
from ragtrack_core.model.config import REFERENCE_TOKENS
from ragtrack_core.model.network import Network
from ragtrack_core.runtime.devices import urgent_stream
from ragtrack_core.runtime.engine import example_inputs
from ragtrack_core.runtime.sessions import CPU, CUDA, TENSORRT, OnnxFunction
from ragtrack_core.runtime.tracing import traced

if TYPE_CHECKING:
    import onnx

logger = logging.getLogger(__name__)
VERSION = "1"
_INPUTS, _OUTPUTS = ["search", "references", "memory"], ["maps", "next_memory"]


def _fingerprint(network: Network) -> str:
    """Ties a file to the weights that embed its templates and text."""
    tensors = (network.template_position, network.reasoning_token, network.get_parameter("head.outputs.0.weight"))
    return hashlib.sha256(b"".join(t.detach().cpu().half().numpy().tobytes() for t in tensors)).hexdigest()


class _FloatInterface(torch.nn.Module):
    """Takes its references in float32 at either precision, so that every export has the same inputs."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, search: Tensor, references: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self.network(search, references.to(self.network.search_position.dtype), memory)


@torch.no_grad()
def export(network: Network, path: Path) -> None:
    """Write the step of a folded network on the CPU, for one target."""
    search, references, memory = example_inputs(network)
    inputs = dict(zip(_INPUTS, (search, references.float(), memory), strict=True))
    model = traced(_FloatInterface(network).eval(), inputs, {}, _INPUTS, _OUTPUTS)
    for key, value in (("ragtrack_version", VERSION), ("ragtrack_weights", _fingerprint(network))):
        model.metadata_props.add(key=key, value=value)
    with replacing(path) as draft:
        draft.write_bytes(model.SerializeToString())


def provider_options(provider: str, device: torch.device, engines: Path) -> dict[str, object]:
    options: dict[str, object] = {}
    if provider != CPU and torch.cuda.is_available():
        options["user_compute_stream"] = str(urgent_stream(device).cuda_stream)
    if provider == CUDA:
        options["use_tf32"] = "0"
    if provider == TENSORRT:
        engines.mkdir(parents=True, exist_ok=True)
        switches = "fp16_enable", "layer_norm_fp32_fallback", "engine_cache_enable", "timing_cache_enable"
        options |= {f"trt_{name}": True for name in switches}
        options |= {"trt_engine_cache_path": str(engines), "trt_timing_cache_path": str(engines.parent)}
    return options


def in_half_precision(model: "onnx.ModelProto") -> "onnx.ModelProto":
    """With the same inputs and outputs. The CUDA provider runs a graph in whatever precision it is written in."""
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    if any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in model.graph.initializer):
        return model
    return convert_float_to_float16(model, keep_io_types=True)


def _checked(path: Path, network: Network) -> "onnx.ModelProto":
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load(path, load_external_data=False)
    except DecodeError as error:
        raise WeightsError(f"{path} is truncated or is not an ONNX model ({error})") from error
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if metadata.get("ragtrack_version") != VERSION:
        raise WeightsError(f"{path} is not a version {VERSION} file from `ragtrack export`")
    if metadata.get("ragtrack_weights") != _fingerprint(network):
        raise WeightsError(f"{path} was exported from other weights than the .safetensors file beside it")
    return model


def _with_features(model: "onnx.ModelProto", network: Network) -> bytes:
    """The graph with two more outputs: the tokens that `Network.full_pass` returns as features."""
    import onnx

    *norms, last = (node for node in model.graph.node if node.op_type == "LayerNormalization")
    late_blocks = network.encoder.blocks[network.encoder.early_layer :]
    late_norms = sum(isinstance(module, torch.nn.LayerNorm) for module in late_blocks.modules())
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in (norms[-late_norms].input[0], last.output[0]))
    return model.SerializeToString()


class OnnxStep:
    def __init__(self, path: Path, network: Network, provider: str, device: torch.device, half: bool) -> None:
        model = _checked(path, network)
        model = in_half_precision(model) if half and provider != TENSORRT else model
        # TensorRT's cache does not notice new weights, so each set gets a folder of its own.
        engines = cache_folder() / "engines" / _fingerprint(network)[:16]
        chain = (TENSORRT, CUDA, CPU)  # Each takes the operations that the one before it lacks.
        providers = [(name, provider_options(name, device, engines)) for name in chain[chain.index(provider) :]]
        if provider == TENSORRT:
            logger.info("starting TensorRT, which takes minutes the first time")
        try:
            self._function = OnnxFunction(_with_features(model, network), providers, names=_INPUTS)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            if provider == CPU:
                raise WeightsError(f"ONNX Runtime cannot load {path} ({error})") from error
            raise InferenceError(f"{provider} could not build the network: {error}") from error
        if self._function.provider != provider:
            raise InferenceError(f"ONNX Runtime could not start its {provider}; its log says why")

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        maps, memory, *tokens = self._function(*inputs)
        return maps, torch.cat([part[None, :, REFERENCE_TOKENS:] for part in tokens], -1), memory
