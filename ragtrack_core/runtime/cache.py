"""Where engines are kept between runs."""

import hashlib
from pathlib import Path

import torch

from ragtrack_core.files import cache_folder, file_digest
from ragtrack_core.model.network import Network


def engine_path(weights: Path, network: Network) -> Path:
    """A name without a suffix, which changes with the weights, the code that builds engines, torch and the hardware."""
    device, package = network.search_position.device, Path(__file__).parents[1]
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else torch.backends.cpu.get_cpu_capability()
    code = [path.read_bytes() for folder in ("model", "runtime") for path in sorted((package / folder).glob("*.py"))]
    identity = file_digest(weights), network.config, network.search_position.dtype, torch.__version__, hardware
    return cache_folder() / "engines" / hashlib.sha256(repr((identity, code)).encode()).hexdigest()[:16]
