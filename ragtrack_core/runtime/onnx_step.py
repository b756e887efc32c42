"""The step as an ONNX file, and running that file with ONNX Runtime."""

import hashlib
import logging
from pathlib import Path

import torch
from torch import Tensor

from ragtrack_core.errors import InputError, WeightsError
from ragtrack_core.files import cache_folder, replacing
from ragtrack_core.model.network import Network
from ragtrack_core.runtime.engine import example_inputs

logger = logging.getLogger(__name__)
VERSION = "1"
_INPUTS, _OUTPUTS = ["search", "references", "memory"], ["maps", "next_memory"]
_TENSORRT, _CUDA, _CPU = (f"{name}ExecutionProvider" for name in ("Tensorrt", "CUDA", "CPU"))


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
    return [*((name, tensorrt) if name == _TENSORRT else name for name in wanted if name in available), _CPU]


class OnnxStep:
    def __init__(self, path: Path, network: Network, device: str, exact: bool) -> None:
        import onnxruntime

        providers = choose_providers(device, onnxruntime.get_available_providers())
        fingerprint = _fingerprint(network)
        if isinstance(providers[0], tuple):
            # TensorRT's cache does not notice new weights, so each set gets a folder of its own.
            folder = cache_folder() / "engines" / fingerprint[:16]
            folder.mkdir(parents=True, exist_ok=True)
            providers[0][1].update(trt_fp16_enable=not exact, trt_engine_cache_path=str(folder))
        options = onnxruntime.SessionOptions()
        # Its threads would otherwise spin on the cores while torch embeds a template.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=providers)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise WeightsError(f"{path} is truncated or is not an ONNX model ({error})") from error
        metadata = self._session.get_modelmeta().custom_metadata_map
        if metadata.get("ragtrack_version") != VERSION:
            raise WeightsError(f"{path} is not a version {VERSION} file from `ragtrack export`")
        if metadata.get("ragtrack_weights") != fingerprint:
            raise WeightsError(f"{path} was exported from other weights than the .safetensors file beside it")
        self.provider: str = self._session.get_providers()[0]
        if device != "auto" and device not in self.provider.lower():
            raise InputError(f"ONNX Runtime could not start its {device} provider; its log says why")

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        try:
            rows = [
                self._session.run(
                    _OUTPUTS, {name: t[i : i + 1].numpy() for name, t in zip(_INPUTS, inputs, strict=True)}
                )
                for i in range(len(inputs[0]))
            ]
        except Exception as error:
            raise RuntimeError(str(error)) from error
        return tuple(torch.cat([torch.from_numpy(part) for part in parts]) for parts in zip(*rows, strict=True))
