"""Parts of pretrained models as functions of arrays: in int8 on a CPU, converted once, and in half precision on a GPU.

A converted part loads without transformers, and takes a quarter of the memory.
"""

import hashlib
import inspect
import logging
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from filelock import FileLock
from safetensors.torch import save_file
from torch import Tensor, nn

from ragtrack_core.allocator import reuse_freed_memory
from ragtrack_core.files import cache_folder, replacing
from ragtrack_core.hub import HubModel
from ragtrack_core.language.pretrained import precision_on
from ragtrack_core.model.pretrained import read_safetensors
from ragtrack_core.runtime import tracing
from ragtrack_core.runtime.sessions import OnnxFunction

logger = logging.getLogger(__name__)
_GPU_BATCH = 16
_MAPPED = "mapped.safetensors"


class Definition(nn.Module):
    """Built with no arguments. Its inputs and outputs have a batch first, and otherwise fixed shapes."""

    source: ClassVar[HubModel]
    stays_loaded: ClassVar[bool] = True
    """Otherwise, on a CPU, its weights are mapped for each call, which is slower and takes no memory in between."""

    def examples(self) -> dict[str, Tensor]:
        raise NotImplementedError


def _folder(definition: type[Definition]) -> Path:
    """It changes with the weights, and with the code that defines and converts the part."""
    code = (
        inspect.getsource(definition),
        inspect.getsource(_convert),
        inspect.getsource(tracing),
        definition.source.folder().name,
    )
    return cache_folder() / "language" / f"{definition.__name__}-{hashlib.sha256(repr(code).encode()).hexdigest()[:12]}"


def _convert(definition: type[Definition], path: Path) -> None:
    logger.info("preparing %s for this CPU, which takes a few seconds the first time", definition.source.name)
    module = definition().eval()
    for block in list(module.modules()):
        if isinstance(getattr(block, "fc2", None), nn.Linear):
            block.fc2 = tracing.RowScaled(block.fc2)  # type: ignore[arg-type]
    with torch.no_grad():
        graph = tracing.traced(module, module.examples(), {})
    tracing.quantize(graph, lambda name: "/encoder/" in name or "/backbone/" in name)
    if not definition.stays_loaded:
        with replacing(path.with_name(_MAPPED)) as draft:
            save_file(tracing.take_out_weights(graph), draft)
    with replacing(path) as draft:
        draft.write_bytes(graph.SerializeToString())


def narrowed(module: nn.Module, dtype: torch.dtype) -> nn.Module:
    """With its large weights in the precision that autocast would give them anyway."""
    for layer in module.modules():
        if isinstance(layer, (nn.Linear, nn.Embedding)):
            layer.to(dtype)
    return module


class Part:
    def __init__(self, definition: type[Definition], device: torch.device, threads: int) -> None:
        self._device, self._stays_loaded = device, definition.stays_loaded
        self.folder = _folder(definition) / ("cuda" if device.type == "cuda" else "")
        """For what is derived from this part, in its precision."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError:  # A read-only home costs only the time to convert.
            self._scratch = tempfile.TemporaryDirectory()
            self.folder = Path(self._scratch.name)
        self._function: Callable[..., Sequence[Tensor]]
        if device.type == "cuda":
            self._function = narrowed(definition(), precision_on(device)).to(device)
            return
        if not (path := self.folder / "int8.onnx").is_file():
            with FileLock(self.folder / "lock"):
                if not path.is_file():
                    _convert(definition, path)
        self._function = OnnxFunction(str(path), threads=threads, memory="block")
        reuse_freed_memory()

    @torch.inference_mode()
    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        on_gpu, outputs = self._device.type == "cuda", []
        mapped = {} if on_gpu or self._stays_loaded else read_safetensors(self.folder / _MAPPED)[0]
        with torch.autocast("cuda", precision_on(self._device)) if on_gpu else torch.no_grad():
            for batch in zip(
                *(torch.from_numpy(one).split(_GPU_BATCH if on_gpu else 1) for one in inputs), strict=True
            ):
                answer = self._function(*(one.to(self._device) for one in batch), **mapped)
                outputs.append([out.float().cpu() for out in answer])
        return [torch.cat(pieces).numpy() for pieces in zip(*outputs, strict=True)]


class Texts:
    """A text tower that remembers its answers: those for the `usual` texts on disk, and the latest others."""

    _MOST_KEPT = 512

    def __init__(self, tower: Part, tokenize: Callable[[str], list[int]], usual: Sequence[str]) -> None:
        self._tower, self._tokenize = tower, tokenize
        self._recent: dict[str, np.ndarray] = {}
        path = tower.folder / f"{hashlib.sha256(repr(list(map(tokenize, usual))).encode()).hexdigest()[:12]}.npy"
        if not path.is_file():
            with replacing(path) as draft:
                np.save(draft, self._encode(usual))
        self._usual = dict(zip(usual, np.load(path), strict=True))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """A unit vector for each."""
        if len(self._recent) > self._MOST_KEPT:
            self._recent.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self._usual and text not in self._recent]:
            self._recent |= zip(new, self._encode(new), strict=True)
        return np.array([self._usual[text] if text in self._usual else self._recent[text] for text in texts])

    def _encode(self, texts: Sequence[str]) -> np.ndarray:
        return self._tower(np.array([self._tokenize(text) for text in texts]))[0]
