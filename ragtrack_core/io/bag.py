"""Messages out of rosbag2 (MCAP or SQLite; split or compressed) and ROS 1 bags, with no ROS installed."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import zstandard

from ragtrack_core.errors import InputError
from ragtrack_core.io.bag_storage import Record, records_of, topics_of
from ragtrack_core.io.footage import natural_order
from ragtrack_core.io.message_types import typestore
from ragtrack_core.io.salvage import salvage
from ragtrack_core.sensors.topics import base_topic, transport_rank

logger = logging.getLogger(__name__)
_STORAGE = re.compile(r"[^.].*\.(mcap|db3|bag)(\.zstd|\.active)?")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Message(NamedTuple):
    topic: str
    time: int
    """When it was recorded, in nanoseconds."""
    content: Any


def storage_files(path: Path) -> list[Path]:
    candidates = path.iterdir() if path.is_dir() else [path]
    files = {file for file in candidates if _STORAGE.fullmatch(file.name) and file.is_file()}
    # `ros2 bag play` leaves an unpacked copy, whole or not, beside each compressed file.
    return sorted((file for file in files if file.with_name(f"{file.name}.zstd") not in files), key=natural_order)


class Bag:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: list[str] = []
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self._damaged: set[Path] = set()
        files = storage_files(path)
        if not files:
            raise InputError(f"{path} is not a bag: expected a rosbag2 folder, or a .mcap, .db3 or .bag file")
        self._files = [self._unpacked(file) for file in files]
        if path.is_dir() and self._files[0].suffix != ".bag":
            self._check_metadata(files)
        for file in self._files:
            self._list_topics(file)
        if not self.counts.total():
            raise InputError(f"{path} holds no readable messages")

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """Another process opens it afresh."""
        return Bag, (self.path,)

    def topics(self, *types: str) -> list[str]:
        return sorted(topic for topic, kind in self.types.items() if kind in types and self.counts[topic])

    def find(self, name: str, *types: str) -> str:
        """The topic of this name, or of a transport under it."""
        topics = self.topics(*types)
        fitting = (topic for topic in topics if name.lstrip("/") in (topic.lstrip("/"), base_topic(topic).lstrip("/")))
        if (topic := min(fitting, key=transport_rank, default=None)) is None:
            raise InputError(f"{self.path} has no {name}; of that kind it has: {', '.join(topics) or 'none'}")
        return topic

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        for file in self._files:
            for topic, kind, time, data, ros1 in self._records(file, topics):
                try:
                    if data[:4] == _ZSTD_MAGIC and not ros1:
                        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
                    store = typestore(ros1)
                    content = (store.deserialize_ros1 if ros1 else store.deserialize_cdr)(data, kind)
                except Exception:  # The generated deserialisers raise whatever the bytes lead them to.
                    self.warn(f"{topic}: skipped messages that are not a valid {kind}")
                else:
                    yield Message(topic, time, content)

    def warn(self, text: str) -> None:
        if text not in self.warnings and len(self.warnings) < 20:
            self.warnings.append(text)
            logger.warning(text)

    @cached_property
    def _scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="ragtrack-")

    def _unpacked(self, file: Path) -> Path:
        if file.suffix not in (".zstd", ".active"):
            return file
        plain = Path(self._scratch.name) / file.stem
        if file.suffix == ".active":
            plain.symlink_to(file.resolve())
            return plain
        with file.open("rb") as packed, plain.open("wb") as unpacked:
            try:
                zstandard.ZstdDecompressor().copy_stream(packed, unpacked)
            except zstandard.ZstdError as error:
                self.warn(f"{file} is damaged; reading as far as it goes ({error})")
        return plain

    def _check_metadata(self, files: list[Path]) -> None:
        metadata = self.path / "metadata.yaml"
        if not metadata.is_file():
            self.warn(
                f"{self.path} has no metadata.yaml, so the recording may have been cut off; reading what is there"
            )
            return
        listed = set(re.findall(r"([^\s/'\"]+\.(?:mcap|db3))", metadata.read_text(errors="replace")))
        for name in sorted(name for name in listed if not any(name in file.name for file in files)):
            self.warn(f"{metadata} lists {name}, which is missing; reading the rest")

    def _list_topics(self, file: Path) -> None:
        try:
            for topic, kind, count in topics_of(file):
                self.types[topic] = kind
                self.counts[topic] += count
        except Exception as error:  # Each storage library has errors of its own.
            self._damaged.add(file)
            found = 0
            for found, record in enumerate(salvage(file), 1):  # noqa: B007
                self.types[record.topic] = record.type
                self.counts[record.topic] += 1
            self.warn(f"{file.name} is cut off or damaged ({error}); read as far as it goes: {found} messages")

    def _records(self, file: Path, topics: Collection[str]) -> Iterator[Record]:
        if file in self._damaged:
            yield from (record for record in salvage(file) if record.topic in topics)
            return
        try:
            yield from records_of(file, topics)
        except Exception as error:
            self.warn(f"{file.name} is damaged ({error}); read as far as it goes")
