import struct

import av
import numpy as np
import pytest
from PIL import Image, ImageOps
from videos import number_of, numbered, packets, write_video

from ragtrack_core import InputError
from ragtrack_core.io.footage import Footage, read_image
from ragtrack_core.io.video_writer import video_writer


def test_variable_rates_pair_by_their_own_times(tmp_path):
    ticks = {"rgb": [*range(10), 30, 31], "thermal": [0, 2, 4, 6, 8, *range(25, 32)]}
    paths = [
        write_video(tmp_path / f"{name}.mp4", list(map(numbered, t)), np.divide(t, 20)) for name, t in ticks.items()
    ]
    samples = list(Footage(*paths).samples())
    assert [sample.time for sample in samples] == pytest.approx(np.divide(ticks["rgb"], 20))
    assert all(abs(number_of(s.rgb) - number_of(s.thermal)) <= 1 for s in samples)
    assert [number_of(sample.thermal) for sample in Footage(*paths).samples(10)] == [30, 31]
    assert [number_of(sample.thermal) for sample in Footage(*paths, in_step=True).samples()] == ticks["thermal"]


def test_rgb_goes_on_alone_after_a_shorter_thermal_video(tmp_path):
    paths = [write_video(tmp_path / f"{n}.mkv", [numbered(0)] * n, np.arange(n) / 10) for n in (9, 4)]
    assert [bool(sample.thermal) for sample in Footage(*paths).samples()] == [True] * 5 + [False] * 4


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [((0, 1, -1, 0), lambda p: np.rot90(p, -1)), ((0, -1, 1, 0), np.rot90), ((-1, 0, 0, -1), lambda p: p[::-1, ::-1])],
)
def test_a_phones_video_is_upright(tmp_path, matrix, shown):
    data = (path := write_video(tmp_path / "phone.mp4", [numbered(3)] * 2, [0, 0.1])).read_bytes()
    at, (a, b, c, d) = data.rindex(b"tkhd") + 44, (value << 16 for value in matrix)
    path.write_bytes(data[:at] + struct.pack(">5i", a, b, 0, c, d) + data[at + 20 :])
    pixels = next(Footage(path, None).samples()).rgb.pixels
    assert np.abs(pixels[..., ::-1].astype(int) - shown(numbered(3))).mean() < 3


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
@pytest.mark.parametrize("orientation", [3, 5, 6, 8])
def test_a_photo_is_read_as_viewers_show_it(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(numbered(3)).save(path := tmp_path / f"photo.{suffix}", exif=exif, quality=95)
    shown = np.array(ImageOps.exif_transpose(Image.open(path)))
    view = read_image(path)
    assert np.abs(view.develop(view.pixels).astype(int) - shown).mean() < 2


def test_a_recording_that_joins_a_stream_counts_from_its_first_key_frame(tmp_path):
    sent = packets(list(map(numbered, range(12))))
    (path := tmp_path / "joined.h264").write_bytes(b"".join(data for _, data in sent[2:]))
    footage = Footage(path, None)
    assert len(footage) == 8 and [number_of(sample.rgb) for sample in footage.samples()] == list(range(4, 12))


def test_raw_thermal_video_keeps_every_bit(tmp_path):
    frames = list(np.random.default_rng(0).integers(7000, 7100, (2, 48, 64), np.uint16))
    path = write_video(tmp_path / "raw.mkv", frames, [0, 0.1], "ffv1", "gray16le")
    np.testing.assert_array_equal([sample.thermal.pixels for sample in Footage(None, path).samples()], frames)


def test_written_video_is_h264_of_any_size_with_its_times(tmp_path):
    with video_writer(tmp_path / "out.mp4", 10) as write:
        for index, time in enumerate((5.0, 5.1, 5.6)):
            write(numbered(index, (65, 49)), time)
    with av.open(str(tmp_path / "out.mp4")) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    samples = list(Footage(tmp_path / "out.mp4", None).samples())
    assert [(round(s.time, 3), number_of(s.rgb)) for s in samples] == [(0, 0), (0.1, 1), (0.6, 2)]


def test_what_is_no_video_is_named(tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    with pytest.raises(InputError, match="notes.mp4"):
        len(Footage(tmp_path / "notes.mp4", None))
