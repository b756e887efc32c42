"""One intact file of a bag: its topics, and its records."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mcap.reader import make_reader
from rosbags import rosbag1, rosbag2


class Record(NamedTuple):
    topic: str
    type: str
    time: int
    data: bytes
    ros1: bool = False


def mcap_type(schema: Any, channel: Any) -> str:
    """ROS 1's names are spelled as ROS 2's. Other encodings are marked, so that they are never taken for ROS's."""
    name, encoding = schema.name if schema else "", channel.message_encoding
    return name.replace("/", "/msg/") if encoding == "ros1" else name if encoding == "cdr" else f"{name} in {encoding}"


def mcap_record(schema: Any, channel: Any, message: Any) -> Record:
    ros1 = channel.message_encoding == "ros1"
    return Record(channel.topic, mcap_type(schema, channel), message.log_time, message.data, ros1)


def _is_foreign_mcap(file: Path) -> bool:
    """rosbags reads only what rosbag2 writes."""
    if file.suffix != ".mcap":
        return False
    with file.open("rb") as stream:
        return make_reader(stream).get_header().profile != "ros2"


def _reader(file: Path) -> Any:
    return rosbag1.Reader(file) if file.suffix == ".bag" else rosbag2.Reader(file)


def topics_of(file: Path) -> list[tuple[str, str, int]]:
    """Each topic's name, type and number of messages."""
    if not _is_foreign_mcap(file):
        with _reader(file) as reader:
            return [(one.topic, one.msgtype, one.msgcount) for one in reader.connections]
    with file.open("rb") as stream:
        summary = make_reader(stream).get_summary()
    if not (summary and summary.statistics and summary.channels):
        return [(record.topic, record.type, 1) for record in records_of(file, None)]
    counts = summary.statistics.channel_message_counts
    return [
        (channel.topic, mcap_type(summary.schemas.get(channel.schema_id), channel), counts.get(id, 0))
        for id, channel in summary.channels.items()
    ]


def records_of(file: Path, topics: Collection[str] | None) -> Iterator[Record]:
    if _is_foreign_mcap(file):
        with file.open("rb") as stream:
            for schema, channel, message in make_reader(stream).iter_messages(topics):
                yield mcap_record(schema, channel, message)
        return
    with _reader(file) as reader:
        if wanted := [one for one in reader.connections if topics is None or one.topic in topics]:
            for connection, time, data in reader.messages(wanted):
                yield Record(connection.topic, connection.msgtype, time, data, file.suffix == ".bag")
