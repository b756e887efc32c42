"""A folded network behind the few calls that tracking makes. It holds no state of any target."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ragtrack_core.errors import InferenceError
from ragtrack_core.model.network import Network
from ragtrack_core.runtime.cuda_graph import Function
from ragtrack_core.runtime.devices import urgent_stream, without_tf32

Context = tuple[Tensor, ...]


class Query(NamedTuple):
    crops: np.ndarray
    """Cameras x S x S x 3"""
    references: Tensor
    memory: Tensor
    context: Context = ()
    """From an earlier answer about the same references and cameras, to ask for a light pass."""


class Answer(NamedTuple):
    maps: np.ndarray
    """Rows x columns x 5"""
    features: np.ndarray
    """Cameras x cells x 2C"""
    memory: Tensor
    context: Context = ()


def example_inputs(network: Network, targets: int = 1) -> tuple[Tensor, Tensor, Tensor]:
    """Seeded inputs of the step's shapes, for warming up, tracing and comparing backends."""
    size, position = network.config.search_size, network.template_position
    noise = np.random.default_rng(0).integers(0, 256, (targets, 2, size, size, 3), np.uint8)
    tokens = position.expand(targets, 2, -1, -1)
    references = network.join_references(position[:1].expand(targets, -1), tokens, tokens)
    return torch.from_numpy(noise).to(position.device), references, network.empty_memory(targets)


def _joined(tensors: Sequence[Tensor]) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(list(tensors))


class Engine:
    """`step` is the network's full pass. An engine with a `light` pass also takes a single camera's crop."""

    def __init__(
        self,
        network: Network,
        step: Function,
        embed: Function,
        name: str,
        light: Function | None = None,
        join: Function | None = None,
    ) -> None:
        self.network, self.config, self.name = network, network.config, name
        self.device = network.search_position.device
        self._step, self._embed, self._light = step, embed, light
        self._join = join or (lambda *parts: (network.join_references(*parts),))
        self.language_device = str(self.device)
        """Where the grounder should run. It differs where only the step is on the GPU."""
        if self.batches:
            torch.cuda.synchronize(self.device)  # The weights came by another stream.
        self.encode_text = lru_cache(maxsize=64)(self._encode_text)

    @property
    def has_light_pass(self) -> bool:
        return self._light is not None

    @property
    def batches(self) -> bool:
        """A CPU gains nothing from a batch, and one kernel for every target keeps their boxes independent."""
        return self.device.type != "cpu"

    @contextmanager
    def _inference(self) -> Iterator[None]:
        try:
            with torch.inference_mode(), ExitStack() as on_gpu:
                if self.batches:
                    on_gpu.enter_context(torch.cuda.device(self.device))
                    on_gpu.enter_context(torch.cuda.stream(urgent_stream(self.device)))
                    on_gpu.enter_context(without_tf32())
                yield
        except RuntimeError as error:
            raise InferenceError(f"the device failed: {error}") from error

    def _encode_text(self, text: str) -> Tensor:
        with self._inference():
            return self.network.text([text])

    def embed_template(self, crops: np.ndarray, size: tuple[float, float]) -> Tensor:
        with self._inference():
            return self._embed(torch.from_numpy(crops)[None], torch.tensor([size], dtype=torch.float32))[0]

    def join_references(self, text: Tensor, first: Tensor, latest: Tensor) -> Tensor:
        with self._inference():
            return self._join(text, first, latest)[0]

    def empty_memory(self) -> Tensor:
        with self._inference():
            return self.network.empty_memory()

    def step(self, queries: Sequence[Query]) -> list[Answer]:
        with self._inference():
            batches = [queries] if self.batches else [[query] for query in queries]
            return [answer for batch in batches for answer in self._pass(batch)]

    def warm_up(self) -> None:
        """Pay for kernel selection and graph capture before a frame has to."""
        with self._inference():
            crops, references, memory = example_inputs(self.network)
            pixels = crops[0].cpu().numpy()
        size = self.config.template_size
        self.embed_template(pixels[:, :size, :size].copy(), (0.5, 0.5))
        self.encode_text("")
        self.step([Query(pixels, references, memory)])

    def _pass(self, queries: Sequence[Query]) -> list[Answer]:
        crops, references, memories, (earlier, *_) = zip(*queries, strict=True)
        search, memory = torch.from_numpy(np.stack(crops)), _joined(memories)
        if earlier and self._light:
            (maps, features), context = self._light(search, memory, *earlier), list(earlier)
        else:
            maps, features, memory, *context = self._step(search, _joined(references), memory)
        values = maps.cpu().numpy()
        if not np.isfinite(values).all():
            raise InferenceError(f"the network's output is not finite ({self.name})")
        rows = zip(values, features.float().cpu().numpy(), memory.split(1), strict=True)
        return [Answer(*row, tuple(context)) for row in rows]
