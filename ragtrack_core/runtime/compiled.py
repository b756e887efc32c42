"""The step compiled ahead of time and kept between runs, so that no track ever waits for a compiler."""

import hashlib
import logging
from pathlib import Path

import torch
from torch import Tensor

from ragtrack_core.files import cache_folder, replacing
from ragtrack_core.model import network as network_source
from ragtrack_core.model.network import Network
from ragtrack_core.runtime.cuda_graph import Function
from ragtrack_core.runtime.engine import example_inputs

logger = logging.getLogger(__name__)


def cache_path(weights: Path, network: Network) -> Path:
    """A name that changes with the weights, the model's code, torch and the hardware."""
    device, status = network.search_position.device, weights.stat()
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else torch.backends.cpu.get_cpu_capability()
    code = [path.read_bytes() for path in sorted(Path(network_source.__file__).parent.glob("*.py"))]
    identity = weights.resolve(), status.st_size, status.st_mtime_ns, network.config, network.search_position.dtype
    digest = hashlib.sha256(repr((identity, code, torch.__version__, hardware)).encode()).hexdigest()[:16]
    return cache_folder() / "engines" / f"{digest}.pt2"


@torch.no_grad()
def build(network: Network, path: Path) -> None:
    from torch._inductor import aoti_compile_and_package

    del network.text  # It is no part of the step, and may be on another device.
    program = torch.export.export(network, example_inputs(network))
    with replacing(path) as draft:
        aoti_compile_and_package(program, package_path=str(draft), inductor_configs={"freezing": True})


@torch.inference_mode()
def load(network: Network, path: Path) -> Function | None:
    """A step that uses the compiled code for one target, provided that it agrees with the network."""
    if not path.exists():
        return None
    from torch._inductor import aoti_load_package

    inputs = example_inputs(network)
    try:
        index = inputs[0].device.index
        # Single-threaded is the mode that a CUDA graph can capture.
        compiled = aoti_load_package(str(path), run_single_threaded=True, device_index=-1 if index is None else index)
        torch.testing.assert_close(compiled(*inputs)[0], network(*inputs)[0], atol=0.1, rtol=0)
    except Exception as error:
        logger.warning("ignoring %s; run `ragtrack compile` again (%s)", path, error)
        return None

    def step(*inputs: Tensor) -> tuple[Tensor, ...]:
        return compiled(*inputs) if len(inputs[0]) == 1 else network(*inputs)

    return step
