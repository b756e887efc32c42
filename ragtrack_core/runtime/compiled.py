"""The step compiled ahead of time and kept between runs, so that no track ever waits for a compiler."""

import logging
from pathlib import Path

import torch
from torch import Tensor

from ragtrack_core.files import replacing
from ragtrack_core.model.network import Network
from ragtrack_core.runtime.cuda_graph import Function
from ragtrack_core.runtime.engine import example_inputs
from ragtrack_core.runtime.fold import Method

logger = logging.getLogger(__name__)
SUFFIX = ".pt2"


@torch.no_grad()
def build(network: Network, path: Path) -> None:
    from torch._inductor import aoti_compile_and_package

    del network.text  # It is no part of the step, and may be on another device.
    program = torch.export.export(Method(network, "step"), example_inputs(network))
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
        return compiled(*inputs) if len(inputs[0]) == 1 else network.step(*inputs)

    return step
