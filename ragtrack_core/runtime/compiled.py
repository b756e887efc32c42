"""The step compiled ahead of time and kept between runs, so that no track ever waits for a compiler."""

import logging
import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import torch
from packaging.version import Version
from torch import Tensor

from ragtrack_core.files import cache_folder, replacing
from ragtrack_core.model.network import Network
from ragtrack_core.runtime.cuda_graph import Function
from ragtrack_core.runtime.devices import without_tf32
from ragtrack_core.runtime.engine import example_inputs
from ragtrack_core.runtime.fold import Method

logger = logging.getLogger(__name__)
SUFFIX, LEAST_TORCH = ".pt2", "2.8"


def obstacles(on_gpu: bool) -> list[str]:
    """What compiling needs and this machine lacks."""
    toolkit = Path(os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda")
    needs = {
        f"torch {LEAST_TORCH} or later (this is {torch.__version__})": Version(torch.__version__).release
        >= Version(LEAST_TORCH).release,
        "a C++ compiler (apt install g++)": shutil.which(os.environ.get("CXX", "g++")),
        "Triton, of the version that this torch was built for": not on_gpu or find_spec("triton"),
        "the CUDA toolkit (set CUDA_HOME)": not on_gpu or shutil.which("nvcc") or (toolkit / "bin" / "nvcc").is_file(),
    }
    return [need for need, is_met in needs.items() if not is_met]


def any_kept() -> bool:
    """Spares loading the network only to learn that it was never compiled."""
    return any((cache_folder() / "engines").glob(f"*{SUFFIX}"))


@torch.no_grad()
@without_tf32()
def build(network: Network, path: Path) -> None:
    from torch._inductor import aoti_compile_and_package

    del network.text  # It is no part of the step, and may be on another device.
    program = torch.export.export(Method(network, "step"), example_inputs(network))
    with replacing(path) as draft:
        aoti_compile_and_package(program, package_path=str(draft), inductor_configs={"freezing": True})


@torch.inference_mode()
@without_tf32()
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
