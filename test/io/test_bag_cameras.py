import shutil

import numpy as np
import pytest
import zstandard
from mcap.writer import Writer
from recorded import at, camera_info, footage_of, image, new, record
from rosbags.typesys import get_types_from_msg
from support import shared
from videos import number_of, numbered, packets

from ragtrack_core.io.bag import Bag
from ragtrack_core.io.bag_writer import header
from ragtrack_core.io.message_types import COMPRESSED_IMAGE, COMPRESSED_VIDEO, FFMPEG_PACKET, IMAGE, typestore

WRAPPERS = {
    "ffmpeg": lambda head, name, data: new(FFMPEG_PACKET, head, 64, 48, name, 0, 0, False, data),
    "foxglove": lambda head, name, data: new(COMPRESSED_VIDEO, head.stamp, head.frame_id, data, name),
    "compressed": lambda head, name, data: new(COMPRESSED_IMAGE, head, name, data),
}
THERMAL = [("/thermal/image_raw", at(index), image(at(index), numbered(index)[..., 1].copy())) for index in range(12)]


def video_topic(transport, name, sent, topic="/rgb/image_raw"):
    wrap = WRAPPERS[transport]
    return [
        (f"{topic}/{transport}", at(n), wrap(header(at(i), "lens"), name, data)) for n, (i, data) in enumerate(sent)
    ]


@pytest.mark.parametrize(
    ("transport", "name", "codec", "b_frames"),
    [
        ("ffmpeg", "libx264", "libx264", 0),
        ("ffmpeg", "h264;yuv420p;bgr8;rgb8", "libx264", 2),
        ("ffmpeg", "hevc_nvenc", "libx265", 2),
        ("foxglove", "h265", "libx265", 0),
        ("compressed", "h264", "libx264", 0),
    ],
)
def test_video_topics_give_each_picture_with_its_own_stamp(tmp_path, transport, name, codec, b_frames):
    sent = packets(list(map(numbered, range(12))), codec, b_frames)
    for label, first, part in (("whole", 0, sent), ("joined_late", 4, sent[1:])):
        samples = list(footage_of(record(tmp_path / label, video_topic(transport, name, part) + THERMAL)).samples())
        assert [(s.stamp, number_of(s.rgb), s.frame_id) for s in samples] == [
            (at(i), i, "lens") for i in range(first, 12)
        ]


@pytest.mark.parametrize(("name", "cause"), [("h264", "no key frame"), ("prores", "'prores' is not H.264")])
def test_a_camera_that_cannot_be_decoded_is_named(tmp_path, name, cause):
    rgb = [("/rgb/image_raw", *row[1:]) for row in THERMAL]
    noise = video_topic("ffmpeg", name, [(index, bytes(40)) for index in range(12)], "/thermal/image_raw")
    footage = footage_of(record(tmp_path / "bag", rgb + noise))
    assert [sample.thermal for sample in footage.samples()] == [None] * 12
    assert "/thermal/image_raw/ffmpeg" in footage.bag.warnings[0] and cause in footage.bag.warnings[0]


def test_a_camera_of_an_unknown_type_is_named(tmp_path):
    typestore().register(get_types_from_msg("uint8[] data", kind := "theora_image_transport/msg/Packet"))
    footage = footage_of(record(tmp_path / "bag", [("/rgb/image_raw/theora", at(0), new(kind, b"x")), *THERMAL]))
    assert footage.cameras == ("thermal",) and "/rgb/image_raw/theora is left out" in footage.bag.warnings[0]


def test_each_image_has_the_camera_info_of_its_time(tmp_path):
    infos = [
        ("/thermal/camera_info", at(i) + 1000, camera_info((64, 48), focal, at(i))) for i, focal in ((2, 50), (7, 90))
    ]
    rgb = [("/rgb/image_raw", time + 2000, message) for _, time, message in THERMAL]
    samples = footage_of(record(tmp_path / "bag", THERMAL + infos + rgb)).samples()
    assert [sample.thermal.lens.intrinsics[0] for sample in samples] == [50] * 7 + [90] * 5


def test_a_compressed_bag_that_was_played_is_read_once(scene_bag, tmp_path):
    plain = next(shutil.copytree(scene_bag, tmp_path / "played").glob("*.mcap"))
    plain.with_suffix(".mcap.zstd").write_bytes(zstandard.compress(plain.read_bytes()))
    assert Bag(plain.parent).counts == Bag(scene_bag).counts


def test_a_ros1_mcap_is_read_whole_or_as_far_as_it_goes(tmp_path):
    old = typestore(ros1=True)
    with (path := tmp_path / "old.mcap").open("wb") as file:
        (writer := Writer(file, chunk_size=1)).start("ros1")
        channel = writer.register_channel(
            "/rgb/image", "ros1", writer.register_schema("sensor_msgs/Image", "ros1msg", b"")
        )
        for index in range(6):
            head = old.types["std_msgs/msg/Header"](index, header(at(index), "").stamp, "camera")
            message = old.types[IMAGE](head, 48, 64, "rgb8", 0, 192, numbered(index).ravel())
            writer.add_message(channel, at(index), bytes(old.serialize_ros1(message, IMAGE)), at(index))
        whole = file.tell()
        writer.finish()
    for size, warnings in ((None, 0), (whole + 5, 1)):
        path.write_bytes(path.read_bytes()[:size])
        footage = footage_of(path)
        assert [number_of(sample.rgb) for sample in footage.samples()] == list(range(6))
        assert len(footage.bag.warnings) == warnings


def test_other_peoples_recordings_are_read_without_complaint():
    for path in shared("data", "bags").iterdir():
        bag = Bag(path)
        known = [topic for topic, kind in bag.types.items() if kind in typestore(ros1=True).types]
        assert len(list(bag.messages(known))) == np.sum([bag.counts[topic] for topic in known]) > 0
        assert not bag.warnings
