import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zstandard
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer

from ragtrack_core import InputError
from ragtrack_core.evaluation.recordings import Timeline, read_truths
from ragtrack_core.io.bag import Bag
from ragtrack_core.io.bag_footage import BagFootage, find_cameras
from ragtrack_core.io.message_types import typestore


def copied(source, target, plugin=StoragePlugin.MCAP, mode=None, names=None, part=slice(None)):
    writer = Writer(target, version=8, storage_plugin=plugin)
    if mode:
        writer.set_compression(mode, CompressionFormat.ZSTD)
    with Reader(source) as reader, writer:
        routes = {
            old.id: [
                writer.add_connection(name, old.msgtype, typestore=typestore())
                for name in (names or {}).get(old.topic, [old.topic])
            ]
            for old in reader.connections
        }
        for old, time, data in list(reader.messages())[part]:
            for new in routes[old.id]:
                writer.write(new, time, data)
    return target


def content(path):
    bag = Bag(path)
    footage = BagFootage(bag, find_cameras(bag))
    return [
        (s.stamp, s.rgb.pixels.sum(), s.thermal and s.thermal.pixels.sum()) for s in footage.samples()
    ], bag.warnings


def as_ros1(source, target):
    converter = Path(sys.executable).with_name("rosbags-convert")
    subprocess.run([converter, "--src", source, "--dst", target, "--exclude-topic", "/ground_truth"], check=True)
    return target


@pytest.mark.parametrize("plugin", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
@pytest.mark.parametrize("mode", [None, CompressionMode.FILE, CompressionMode.MESSAGE])
def test_every_storage_reads_the_same(scene_bag, tmp_path, plugin, mode):
    assert content(copied(scene_bag, tmp_path / "copy", plugin, mode)) == content(scene_bag)


def test_ros1_reads_the_same(scene_bag, tmp_path):
    assert content(as_ros1(scene_bag, tmp_path / "old.bag")) == content(scene_bag)


def test_split_files_without_metadata_are_read_in_order(scene_bag, tmp_path):
    (split := tmp_path / "split").mkdir()
    for number, part in ((9, slice(31)), (10, slice(31, None))):
        shutil.copy(
            next(copied(scene_bag, tmp_path / str(number), part=part).glob("*.mcap")), split / f"run_{number}.mcap"
        )
    frames, warnings = content(split)
    assert frames == content(scene_bag)[0] and "no metadata.yaml" in warnings[0]


@pytest.mark.parametrize("kind", ["mcap", "db3", "bag", "mcap.zstd"])
def test_a_cut_off_bag_is_read_as_far_as_it_goes(scene_bag, tmp_path, kind):
    if kind == "bag":
        data = as_ros1(scene_bag, tmp_path / "whole.bag").read_bytes()
    else:
        whole = copied(scene_bag, tmp_path / "whole", StoragePlugin.SQLITE3 if kind == "db3" else StoragePlugin.MCAP)
        data = next(whole.glob("whole*")).read_bytes()
    data = zstandard.compress(data) if kind.endswith("zstd") else data
    (cut := tmp_path / f"cut.{kind}").write_bytes(data[: len(data) * 6 // 10])
    frames, warnings = content(cut)
    assert 9 <= len(frames) < 24 and frames[:-1] == content(scene_bag)[0][: len(frames) - 1]
    assert "as far as it goes" in warnings[0]


def test_cameras_are_found_by_name_or_listed(scene_bag, tmp_path):
    names = {
        "/rgb/image_raw": ["/camera/color/image_raw", "/camera/depth/image_rect_raw"],
        "/thermal/image_raw": ["/flir_boson/image_raw"],
    }
    bag = Bag(copied(scene_bag, tmp_path / "drivers", names=names))
    assert find_cameras(bag) == {"rgb": "/camera/color/image_raw", "thermal": "/flir_boson/image_raw"}
    stereo = Bag(copied(scene_bag, tmp_path / "stereo", names={"/rgb/image_raw": ["/left/image", "/right/image"]}))
    with pytest.raises(InputError, match="--rgb-topic.*/left/image, /right/image"):
        find_cameras(stereo)
    assert find_cameras(stereo, "/left/image", "none") == {"rgb": "/left/image"}


def test_sparse_ground_truth_lands_on_its_frames(scene_bag, tmp_path):
    footage = BagFootage(bag := Bag(scene_bag), find_cameras(bag))
    dense = read_truths(footage, timeline := Timeline.of(footage), None)[0]
    (tmp_path / "sparse.csv").write_text(
        "frame,x,y,w,h\n" + "\n".join(f"{i},{','.join(map(str, dense[i]))}" for i in (2, 23))
    )
    sparse = read_truths(footage, timeline, str(tmp_path / "sparse.csv"))[0]
    assert (
        not np.isnan(dense).any()
        and np.array_equal(sparse[[2, 23]], dense[[2, 23]])
        and np.isnan(sparse[:, 0]).sum() == 22
    )
