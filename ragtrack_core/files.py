"""Writing files without losing any: no input is replaced, and a kill leaves the old file or the new one."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from ragtrack_core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path` that takes its place if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], replace: bool) -> None:
    """Before any work: these files can be written, are no inputs, and exist only if they are to be replaced."""
    outputs = list(outputs)
    if existing := [path for path in outputs if path.exists()]:
        identities = {_identity(path): path for path in existing}
        if clash := next((path for path in inputs if path.exists() and _identity(path) in identities), None):
            raise InputError(
                f"{identities[_identity(clash)]} is an input, and is never replaced; choose another output"
            )
        if folder := next(filter(Path.is_dir, existing), None):
            raise InputError(f"{folder} is a folder")
        if not replace:
            raise InputError(f"{existing[0]} exists; choose another output, or pass --force to replace it")
    for folder in {next(filter(os.path.lexists, path.absolute().parents)) for path in outputs}:
        try:
            with TemporaryFile(dir=folder, buffering=0) as probe:
                probe.write(b"\n")
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error.strerror}") from error


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def fingerprint(files: Iterable[Path], portable: bool = False) -> str:
    """Tells recordings apart by the first file's start, and every file's size and date. A `portable` one leaves out
    the dates, and so holds for copies."""
    files = list(files)
    with files[0].open("rb") as first:
        start = first.read(1 << 20)
    marks = [(status.st_size, portable or status.st_mtime_ns) for status in map(Path.stat, files)]
    return hashlib.sha256(start + repr(marks).encode()).hexdigest()[:16]


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ragtrack"
