"""Whether the packages, the GPU and the models are fit for use. Nothing here needs torch to be sound."""

import platform
import shutil
import tempfile
from collections.abc import Iterator
from importlib import import_module, metadata
from pathlib import Path

from packaging.version import Version

from ragtrack_core import __version__, hub
from ragtrack_core.checkup.verdict import Check
from ragtrack_core.errors import first_line
from ragtrack_core.files import cache_folder

FLOORS = {"torch": "2.3", "torchvision": "0.18", "numpy": "1.21", "onnxruntime": "1.18", "transformers": "4.56"}
FLOORS |= {"cv2": "4.8", "av": "14.2", "onnx": "1.14", "aiohttp": "3.9"}
TEGRA = Path("/etc/nv_tegra_release")
_NEEDED_CACHE = 500 << 20


def _reinstall() -> str:
    if TEGRA.exists():
        return "As in docs/jetson.md, install JetPack's torch and ONNX Runtime, then requirements-jetson.txt."
    return "Run pip install -r requirements.txt."


def _installed(name: str) -> bool:
    return any(True for _ in metadata.distributions(name=name))


def packages() -> Iterator[Check]:
    yield Check("ragtrack", f"{__version__} on Python {platform.python_version()}, {platform.machine()}")
    versions = {}
    for name, floor in FLOORS.items():
        try:
            versions[name] = import_module(name).__version__
        except Exception as error:  # A broken binary raises anything.
            yield Check(name, f"cannot be imported: {first_line(error)}", _reinstall())
        else:
            is_old = Version(versions[name]).release < Version(floor).release
            yield Check(name, versions[name], f"{floor} or later is needed. {_reinstall()}" * is_old)
    if {"torch", "transformers"} <= versions.keys() and not import_module("transformers").is_torch_available():
        found = f"{versions['transformers']} refuses torch {versions['torch']}"
        yield Check("transformers", found, 'Run pip install "transformers<5".')
    if _installed("onnxruntime") and _installed("onnxruntime-gpu"):
        advice = "They overwrite each other. Run pip uninstall onnxruntime onnxruntime-gpu, and install the GPU one."
        yield Check("onnxruntime", "both the CPU and the GPU build are installed", advice)


def gpu() -> Iterator[Check]:
    import torch

    from ragtrack_core.runtime import compiled, sessions

    if not torch.cuda.is_available():
        if not (TEGRA.exists() or Path("/dev/nvidia0").exists()):
            yield Check("GPU", "none; the tracker runs on the CPU")
        elif torch.version.cuda is None:
            yield Check("GPU", f"there is one, but torch {torch.__version__} is built without CUDA", _reinstall())
        else:
            advice = "Install a torch that suits the driver (on a Jetson, JetPack's), and join the video group."
            yield Check("GPU", f"there is one, but torch for CUDA {torch.version.cuda} cannot use it", advice)
        return
    try:
        free, total = torch.cuda.mem_get_info()
        ones = torch.ones(1, 1, 3, 3, device="cuda", dtype=torch.float16)
        torch.nn.functional.conv2d(ones, ones).item()
    except RuntimeError as error:
        yield Check("GPU", first_line(error), "Free its memory, or install a torch that is built for this GPU.")
        return
    yield Check(
        "GPU", f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}, {free >> 20} of {total >> 20} MB free"
    )
    yield Check("ONNX providers", ", ".join(sessions.available_providers()))
    lacking = compiled.obstacles(on_gpu=True)
    yield Check("ragtrack compile, which is optional", f"needs {' and '.join(lacking)}" if lacking else "can run")


def models() -> Iterator[Check]:
    for model in hub.DEFAULTS:
        present = model.local_folder()
        yield Check(
            model.name,
            "is here" if present else "is missing",
            "" if present else "Run ragtrack download once, with a network.",
        )
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_folder()).close()
    except OSError as error:
        yield Check(
            "cache",
            f"{cache_folder()}: {error.strerror}",
            "Every start will be slow. Set XDG_CACHE_HOME to a folder that can be written.",
        )
    else:
        free = shutil.disk_usage(cache_folder()).free
        yield Check("cache", f"{cache_folder()}, {free >> 20} MB free", "Free 500 MB there." * (free < _NEEDED_CACHE))


def checks() -> Iterator[Check]:
    yield from packages()
    try:
        yield from gpu()
    except Exception as error:  # The packages' faults are listed above.
        yield Check("GPU", f"cannot be checked: {first_line(error)}", "Mend the packages first.")
    yield from models()
