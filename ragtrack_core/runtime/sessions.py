"""ONNX Runtime sessions as functions of tensors."""

import os
from collections.abc import Sequence
from itertools import count
from typing import Any, Literal

import torch
from torch import Tensor

# Its official builds report to Microsoft unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

CPU, CUDA, TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
available_providers = onnxruntime.get_available_providers


class OnnxFunction:
    """The arguments are the inputs with these `names`, or by default `input0` and on. A graph may lack some.
    Keywords are further inputs."""

    def __init__(
        self,
        model: bytes | str,
        providers: Sequence[Any] = (CPU,),
        threads: int = 0,
        names: Sequence[str] = (),
        memory: Literal["arena", "block", "heap"] = "arena",
    ) -> None:
        """A pass's `memory` is from an arena that grows with each new shape and never shrinks, one block that it gives
        back, or the heap, tensor by tensor."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.enable_cpu_mem_arena, options.enable_mem_pattern = memory == "arena", memory != "heap"
        # Its threads would otherwise go on spinning while the next frame needs the cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # With its own fallback, a provider that fails would be replaced without a word.
        self._session = onnxruntime.InferenceSession(model, options, providers=list(providers), enable_fallback=False)
        self._session._model_bytes = None  # A copy that it keeps only to switch providers.
        self._session.disable_fallback()
        self._names, self._inputs = names, [tensor.name for tensor in self._session.get_inputs()]
        self.provider: str = self._session.get_providers()[0]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, *inputs: Tensor, **named: Tensor) -> tuple[Tensor, ...]:
        named |= zip(self._names or map("input{}".format, count()), inputs, strict=False)
        try:
            outputs = self._session.run(None, {name: named[name].numpy() for name in self._inputs})
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise RuntimeError(str(error)) from error
        return tuple(map(torch.from_numpy, outputs))
