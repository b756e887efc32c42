"""The step as an ONNX file, and running that file with ONNX Runtime."""

import hashlib
import logging
from pathlib import Path

import torch
from torch import Tensor

from ragtrack_core.errors import InputError, WeightsError
from ragtrack_core.files import cache_folder, replacing
from ragtrack_core.model.config import REFERENCE_TOKENS
from ragtrack_core.model.network import Network
from ragtrack_core.runtime.engine import example_inputs
from ragtrack_core.runtime.sessions import CPU, OnnxFunction, available_providers

logger = logging.getLogger(__name__)
VERSION = "1"
_INPUTS, _OUTPUTS = ["search", "references", "memory"], ["maps", "next_memory"]
_TENSORRT, _CUDA = "TensorrtExecutionProvider", "CUDAExecutionProvider"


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


def export(network: Network, path: Path) -> None:
    """Write the step of a folded network on the CPU, for one target."""
    search, references, memory = example_inputs(network)
    program = torch.onnx.export(
        _FloatInterface(network).eval(),
        (search, references.float(), memory),
        input_names=_INPUTS,
        output_names=_OUTPUTS,
        opset_version=18,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    program.model.metadata_props.update(ragtrack_version=VERSION, ragtrack_weights=_fingerprint(network))
    with replacing(path) as draft:
        program.save(draft, external_data=False)


def choose_providers(device: str, available: list[str]) -> list[str | tuple[str, dict[str, object]]]:
    wanted = {"auto": [_TENSORRT, _CUDA], "tensorrt": [_TENSORRT, _CUDA], "cuda": [_CUDA], "cpu": []}.get(device)
    if wanted is None:
        raise InputError(f"an ONNX model runs on auto, tensorrt, cuda or cpu, not {device!r}")
    if device != "auto" and wanted and wanted[0] not in available:
        raise InputError(f"this ONNX Runtime has no {wanted[0]}; it has {', '.join(available)}")
    engines = str(cache_folder() / "engines")
    tensorrt: dict[str, object] = {
        "trt_fp16_enable": True,
        "trt_layer_norm_fp32_fallback": True,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": engines,
        "trt_timing_cache_enable": True,
        "trt_timing_cache_path": engines,
    }
    return [*((name, tensorrt) if name == _TENSORRT else name for name in wanted if name in available), CPU]


def _with_features(path: Path, network: Network) -> bytes:
    """The file's graph with two more outputs: the tokens that `Network.full_pass` returns as features."""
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
    *norms, last = (node for node in model.graph.node if node.op_type == "LayerNormalization")
    late_blocks = network.encoder.blocks[network.encoder.early_layer :]
    late_norms = sum(isinstance(module, torch.nn.LayerNorm) for module in late_blocks.modules())
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in (norms[-late_norms].input[0], last.output[0]))
    return model.SerializeToString()


class OnnxStep:
    def __init__(self, path: Path, network: Network, device: str, exact: bool) -> None:
        providers = choose_providers(device, available_providers())
        if isinstance(providers[0], tuple):
            # TensorRT's cache does not notice new weights, so each set gets a folder of its own.
            folder = cache_folder() / "engines" / _fingerprint(network)[:16]
            folder.mkdir(parents=True, exist_ok=True)
            providers[0][1].update(trt_fp16_enable=not exact, trt_engine_cache_path=str(folder))
        graph = _with_features(path, network)
        try:
            self._function = OnnxFunction(graph, providers, names=_INPUTS)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise WeightsError(f"ONNX Runtime cannot load {path} ({error})") from error
        self.provider = self._function.provider
        if device != "auto" and device not in self.provider.lower():
            raise InputError(f"ONNX Runtime could not start its {device} provider; its log says why")

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        maps, memory, *tokens = self._function(*inputs)
        return maps, torch.cat([part[None, :, REFERENCE_TOKENS:] for part in tokens], -1), memory
