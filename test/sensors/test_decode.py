import pickle
import struct
import subprocess
from itertools import groupby

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import clip, follow, mean_iou, raw_image, stamped

from ragtrack_core import InputError
from ragtrack_core.sensors.decode import decode_message
from ragtrack_core.sensors.rig import Rig

CV_BRIDGE = """
import pickle, sys
import cv_bridge
from sensor_msgs.msg import Image
cases = pickle.load(sys.stdin.buffer)
images = [cv_bridge.CvBridge().imgmsg_to_cv2(Image(**fields), wanted) for fields, wanted in cases]
results = [(image.dtype.name, image.shape, image.astype(image.dtype.name).tobytes()) for image in images]
pickle.dump(results, sys.stdout.buffer)
"""


def bayer(rgb, order):
    mosaic = np.empty(rgb.shape[:2], rgb.dtype)
    for position, colour in enumerate(order):
        row, column = divmod(position, 2)
        mosaic[row::2, column::2] = rgb[row::2, column::2, "rgb".index(colour)]
    return mosaic


def colour_forms(rgb):
    yield from (
        ("rgb8", rgb),
        ("bgr8", rgb[..., ::-1]),
        ("8UC3", rgb[..., ::-1]),
        ("rgb16", rgb.astype(np.uint16) * 257),
    )
    yield from (("rgba8", cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)), ("bgra8", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA)))
    yield from (
        ("8UC4", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA)),
        ("rgba16", np.dstack([rgb, rgb[..., 0]]) * np.uint16(257)),
    )
    yield "yuv422", cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_UYVY)
    yield "yuv422_yuy2", cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_YUY2)
    for order in ("rggb", "bggr", "gbrg", "grbg"):
        yield f"bayer_{order}8", bayer(rgb, order)
        yield f"bayer_{order}16", bayer(rgb, order).astype(np.uint16) * 16


def grey_forms(grey):
    counts = grey.astype(np.uint16) + 7000
    holed = np.where(np.random.default_rng(0).random(grey.shape) < 0.01, np.nan, counts / 25).astype(np.float32)
    yield from (("mono8", grey), ("8UC1", grey), ("mono16", counts), ("16UC1", counts), ("32FC1", holed))
    yield from (("16SC1", grey.astype(np.int16) - 100), ("32SC1", counts.astype(np.int32)), ("64FC1", counts / 25))


@pytest.fixture(scope="module")
def real():
    return clip("gtot_Quarreling", 8)


@pytest.mark.parametrize("layout", [{}, {"padding": 7}, {"big_endian": True}])
def test_every_encoding_shows_the_same_scene(real, layout):
    rgb, thermal, _ = real[0]
    for encoding, pixels in colour_forms(rgb):
        shown = Rig().frame(decode_message(raw_image(pixels, encoding, **layout)), None).picture("rgb")
        assert np.abs(shown.astype(int) - rgb).mean() < 5, encoding
    for encoding, pixels in grey_forms(thermal):
        shown = Rig().frame(None, decode_message(raw_image(pixels, encoding, **layout))).picture("thermal")
        assert np.corrcoef(shown[..., 0].ravel(), thermal.ravel())[0, 1] > 0.995, encoding


@pytest.mark.parametrize(("colour", "grey"), [("bayer_grbg16", "32FC1"), ("yuv422_yuy2", "16SC1")])
def test_the_furthest_encodings_give_the_same_track(tracker, real, colour, grey):
    def encoded(forms, image, encoding):
        return decode_message(raw_image(dict(forms(image))[encoding], encoding))

    plain = [real[0]] + [(None, None, result.box) for result in follow(tracker, real)]
    frames = [
        (encoded(colour_forms, rgb, colour), encoded(grey_forms, thermal, grey), box) for rgb, thermal, box in real
    ]
    assert mean_iou(follow(tracker, frames), plain) > 0.88


def test_compressed_images_keep_colour_order_and_depth(scene_frames):
    rgb, thermal, _ = scene_frames[0]
    for suffix, form, pixels in (
        (".jpg", "rgb8; jpeg compressed bgr8", rgb[..., ::-1]),
        (".png", "rgb8; png compressed rgb8", rgb),
        (".tiff", "rgb8; tiff compressed ", rgb),
        (".tiff", "bgr8; tiff compressed ", rgb[..., ::-1]),
        (".jpg", "rgb8; jpeg compressed ", rgb[..., ::-1]),
    ):
        view = decode_message(stamped(1, format=form, data=cv2.imencode(suffix, pixels)[1].tobytes()))
        assert np.abs(view.develop(view.pixels).astype(int) - rgb).mean() < 3
    deep = decode_message(stamped(1, format="mono16; png compressed", data=cv2.imencode(".png", thermal)[1].tobytes()))
    assert np.array_equal(deep.pixels, thermal)
    mosaic = stamped(
        1, format="bayer_gbrg8; png compressed ", data=cv2.imencode(".png", bayer(rgb, "gbrg"))[1].tobytes()
    )
    assert np.abs(decode_message(mosaic).pixels.astype(int) - rgb).mean() < 5


@pytest.mark.parametrize("encoding", ["nv12", "nv21", "nv24"])
@pytest.mark.parametrize("counted", ["luma", "in step", "in height"])
def test_planar_yuv_is_read_however_its_driver_counts_rows(scene_frames, encoding, counted):
    rgb = scene_frames[0][0][300:396, 40:168]
    luma, *colours = av.VideoFrame.from_ndarray(rgb.copy(), "rgb24").reformat(format="yuv444p").to_ndarray()
    colours = np.dstack(colours[:: -1 if encoding == "nv21" else 1])
    data = luma.tobytes() + (colours if encoding == "nv24" else colours[::2, ::2]).tobytes()
    sizes = {"luma": (96, 128), "in step": (96, len(data) // 96), "in height": (len(data) // 128, 128)}
    fields = dict(zip(("height", "step"), sizes[counted], strict=True), width=128, is_bigendian=0)
    assert (
        np.abs(decode_message(stamped(1, encoding=encoding, data=data, **fields)).pixels - rgb.astype(int)).mean() < 4
    )


def rvl(pixels):
    numbers, last = [], 0
    for is_set, run in groupby(pixels.ravel().tolist(), bool):
        run = list(run)
        numbers += [0] * (is_set and not numbers) + [len(run)]
        for value in run * is_set:
            numbers.append(2 * (value - last) if value >= last else 2 * (last - value) - 1)
            last = value
    digits = [f"{number:o}"[::-1] for number in numbers + [0] * (not is_set)]
    nibbles = "".join(f"{int(d) + 8 * (at < len(one) - 1):x}" for one in digits for at, d in enumerate(one))
    words = np.frombuffer(bytes.fromhex(nibbles + "0" * (-len(nibbles) % 8)), ">u4")
    return struct.pack("<II", *pixels.shape[::-1]) + words.astype("<u4").tobytes()


@given(st.integers(0, 999), st.sampled_from(["png", "rvl"]))
def test_compressed_depth_keeps_every_value(seed, codec):
    random = np.random.default_rng(seed)
    pixels = random.integers(0, 2**16, (8, 9), np.uint16) * (random.random((8, 9)) < random.random())
    data = struct.pack("<iff", 0, 500, -20) + (
        rvl(pixels) if codec == "rvl" else cv2.imencode(".png", pixels)[1].tobytes()
    )
    whole, inverse = (stamped(1, format=f"{kind}; compressedDepth {codec}", data=data) for kind in ("16UC1", "32FC1"))
    np.testing.assert_array_equal(decode_message(whole).pixels, pixels)
    np.testing.assert_allclose(decode_message(inverse).pixels, np.where(pixels, 500 / (pixels + 20.0), np.nan), 1e-6)
    with pytest.raises(InputError):
        decode_message(stamped(1, format=whole.format, data=data[: len(data) // 2]))


def test_decoding_equals_cv_bridge(scene_frames):
    if subprocess.run(["/usr/bin/python3", "-c", "import cv_bridge"], env={}, capture_output=True).returncode:
        pytest.skip("needs Debian's python3-cv-bridge")
    rgb, thermal = (image[300:400, 40:160].copy() for image in scene_frames[0][:2])
    # The ROS 1 converter that Debian ships predates yuv422_yuy2, and has no colour order for 8UC3.
    colour = [
        (raw_image(p, e), "rgb16" if "16" in e else "rgb8")
        for e, p in colour_forms(rgb)
        if e not in ("yuv422_yuy2", "8UC3", "8UC4")
    ]
    cases = colour + [
        (raw_image(p, e, big_endian=True), "passthrough") for e, p in grey_forms(thermal.astype(np.uint8))
    ]
    request = [({k: v for k, v in vars(message).items() if k != "header"}, wanted) for message, wanted in cases]
    done = subprocess.run(
        ["/usr/bin/python3", "-c", CV_BRIDGE], input=pickle.dumps(request), env={}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    for (message, _), (dtype, shape, data) in zip(cases, pickle.loads(done.stdout), strict=True):
        view = decode_message(message)
        ours, theirs = view.pixels[..., ::-1] if view.bgr else view.pixels, np.frombuffer(data, dtype).reshape(shape)
        np.testing.assert_allclose(ours, theirs, atol=1, err_msg=message.encoding)


@given(
    st.sampled_from(["rgb8", "mono16", "yuv422", "bayer_rggb16", "32FC1", "8UC4", "nv99"]),
    *[st.sampled_from([0, 7, 8, 9, 32, 2**31])] * 2,
    st.integers(0, 140),
    st.integers(0, 5000),
)
def test_any_message_gives_an_image_or_a_clear_error(encoding, width, height, step, length):
    message = stamped(1, encoding=encoding, width=width, height=height, step=step, is_bigendian=0, data=bytes(length))
    try:
        assert decode_message(message).pixels.shape[:2] == (height, width) and length >= step * height
    except InputError as error:
        assert encoding in str(error) or "limits" in str(error)


@pytest.mark.parametrize("data", [b"", b"junk", cv2.imencode(".png", np.zeros((9, 9000), np.uint8))[1].tobytes()])
def test_bad_compressed_images_are_refused(data):
    with pytest.raises(InputError):
        decode_message(stamped(1, format="png", data=data))
