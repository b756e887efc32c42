"""Choosing a device and a precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from ragtrack_core.errors import InputError

PRECISIONS = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (index or "0").isdigit()):
        raise InputError(f"the device is auto, cpu, cuda, cuda:N or tensorrt, not {name!r}")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"there is no device {name}: torch {torch.__version__} sees {torch.cuda.device_count()} GPUs")
    return torch.device(kind, int(index or 0)) if kind == "cuda" else torch.device("cpu")


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    if name in PRECISIONS:
        return PRECISIONS[name]
    if name == "int8":
        if device.type != "cpu":
            raise InputError("int8 runs on the CPU; a GPU is faster in float16")
        return torch.float32  # Of what it is made from, and of the parts that stay in torch.
    if name != "auto":
        raise InputError(f"the precision is auto, int8 or one of {', '.join(PRECISIONS)}, not {name!r}")
    if device.type == "cuda":
        return torch.float16
    # Without these instructions bfloat16 is emulated, and slower than float32.
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return torch.bfloat16 if native and native() else torch.float32


@cache
def urgent_stream(device: torch.device) -> Any:
    """The GPU starts this stream's kernels ahead of those that wait on others, such as a text search's."""
    return torch.cuda.Stream(device, priority=-1)


@contextmanager
def without_tf32() -> Iterator[None]:
    """cuDNN by default, and cuBLAS where a program has asked, would round float32 to ten bits."""
    convolutions, products = torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()
    torch.backends.cudnn.allow_tf32 = False
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = convolutions
        torch.set_float32_matmul_precision(products)
