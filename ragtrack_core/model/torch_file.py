"""Tensors out of a `torch.save` file, without importing or calling anything that the file names."""

import pickle
import zipfile
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ragtrack_core.errors import WeightsError

MAX_PICKLE_BYTES = 64 << 20
_STORAGE_TYPES = {
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "DoubleStorage": torch.float64,
    "LongStorage": torch.int64,
}


class _Inert:
    """Stands in for every class and function that is not part of a tensor, and swallows their arguments."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    __call__ = __setstate__ = __setitem__ = append = extend = add = __init__


@dataclass
class _TensorRecord:
    storage: tuple[Any, ...]
    offset: int
    shape: tuple[int, ...]
    stride: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *fields: _TensorRecord(*fields[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if module == "torch" and name in _STORAGE_TYPES:
            return _STORAGE_TYPES[name]
        # A class of its own, since a pickle can set attributes on what it is given.
        return type("Inert", (_Inert,), {})

    def persistent_load(self, pid: Any) -> Any:
        return pid


def read_state_dict(path: Path) -> dict[str, torch.Tensor]:
    """The tensors under the checkpoint's `net`; the optimiser's are never read."""
    try:
        with zipfile.ZipFile(path) as archive:
            index = next(entry for entry in archive.infolist() if entry.filename.endswith("/data.pkl"))
            if index.file_size > MAX_PICKLE_BYTES:
                raise ValueError(f"its index is larger than {MAX_PICKLE_BYTES >> 20} MB")
            if sum(entry.file_size for entry in archive.infolist()) > 4 * path.stat().st_size + (1 << 20):
                raise ValueError("it unpacks to more than four times its size")
            with archive.open(index) as file:
                checkpoint = _Unpickler(file).load()
            storages: dict[str, torch.Tensor] = {}
            tensors = {}
            for name, record in checkpoint.get("net", checkpoint).items():
                if isinstance(record, _TensorRecord):
                    _, dtype, key, *_ = record.storage
                    if key not in storages:
                        data = archive.read(f"{index.filename.removesuffix('.pkl')}/{key}")
                        storages[key] = torch.frombuffer(bytearray(data), dtype=dtype)
                    if torch.Size(record.shape).numel() > storages[key].numel():
                        raise ValueError(f"{name} is larger than its data")
                    tensors[name] = storages[key].as_strided(record.shape, record.stride, record.offset)
            return tensors
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise WeightsError(f"{path} is truncated or is not a PyTorch checkpoint ({error!r})") from error
