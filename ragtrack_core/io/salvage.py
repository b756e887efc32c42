"""Reading a bag's file front to back, for when its index is missing because the recording was cut off."""

import bz2
import io
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

import lz4.frame
from mcap import records
from mcap.stream_reader import StreamReader

from ragtrack_core.io.bag_storage import Record, mcap_record


def salvage(path: Path) -> Iterator[Record]:
    read = {".mcap": _mcap, ".db3": _sqlite, ".bag": _ros1}[path.suffix]
    # Whatever a parser raises at the cut, the records before it are good.
    with suppress(Exception):
        yield from read(path)


def _mcap(path: Path) -> Iterator[Record]:
    schemas: dict[int, records.Schema] = {}
    channels: dict[int, records.Channel] = {}
    with path.open("rb") as file:
        for record in StreamReader(file).records:
            if isinstance(record, records.Schema):
                schemas[record.id] = record
            elif isinstance(record, records.Channel):
                channels[record.id] = record
            elif isinstance(record, records.Message):
                channel = channels[record.channel_id]
                yield mcap_record(schemas.get(channel.schema_id), channel, record)


def _sqlite(path: Path) -> Iterator[Record]:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, check_same_thread=False)) as database:
        # Otherwise SQLite refuses a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        topics = {id: (name, type) for id, name, type in database.execute("SELECT id, name, type FROM topics")}
        query = "SELECT id, topic_id, timestamp, data FROM messages WHERE id >= ? ORDER BY id LIMIT 1"
        # One row at a time, by its key: a scan has to pass through index pages that may lie beyond the cut.
        next_id = 0
        while row := database.execute(query, (next_id,)).fetchone():
            next_id = row[0] + 1
            yield Record(*topics[row[1]], row[2], row[3])


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    while len(prefix := stream.read(4)) == 4:
        length = int.from_bytes(prefix, "little")
        if len(block := stream.read(length)) < length:
            return
        yield block


def _fields(header: bytes) -> dict[bytes, bytes]:
    return dict(field.split(b"=", 1) for field in _blocks(io.BytesIO(header)))


def _ros1_records(stream: BinaryIO) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    blocks = _blocks(stream)
    for header, data in zip(blocks, blocks, strict=False):
        fields = _fields(header)
        if b"compression" in fields:
            unpack = {b"none": bytes, b"bz2": bz2.decompress, b"lz4": lz4.frame.decompress}[fields[b"compression"]]
            yield from _ros1_records(io.BytesIO(unpack(data) if data else b""))
        else:
            yield fields, data


def _ros1(path: Path) -> Iterator[Record]:
    connections: dict[bytes, tuple[str, str]] = {}
    with path.open("rb") as file:
        file.readline(16)
        for fields, data in _ros1_records(file):
            if fields[b"op"] == b"\x07":
                message_type = _fields(data)[b"type"].decode().replace("/", "/msg/")
                connections[fields[b"conn"]] = fields[b"topic"].decode(), message_type
            elif fields[b"op"] == b"\x02":
                seconds, nanoseconds = struct.unpack("<II", fields[b"time"])
                yield Record(*connections[fields[b"conn"]], seconds * 1_000_000_000 + nanoseconds, data, True)
