import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support import shared
from torch.utils.data import default_collate

from ragtrack_core import InputError, Tracker
from ragtrack_core.io.bag import Bag
from ragtrack_core.io.bag_footage import BagFootage, find_cameras
from ragtrack_core.model.config import SMALL
from ragtrack_core.training.compose import Composer
from ragtrack_core.training.corpus import bag_track, folder_tracks
from ragtrack_core.training.recipe import BUILT_IN, Recipe
from ragtrack_core.training.sampling import Samples
from ragtrack_core.training.start import starting_network
from ragtrack_core.training.trainer import Trainer


@pytest.fixture(scope="module")
def tracks(scene_bag, tmp_path_factory):
    return [
        bag_track(BagFootage(bag := Bag(scene_bag), find_cameras(bag)), None, None, tmp_path_factory.mktemp("frames"))
    ]


@pytest.fixture
def recipe(tiny_weights):
    return Recipe(start=str(tiny_weights), batch=4, learning_rate=1e-2, backbone_factor=1, synthesis=0, frame_gap=4)


def test_a_tiny_model_learns_to_track(recipe, tracks, tmp_path, scene_frames):
    trainer = Trainer(replace(recipe, steps=80), tmp_path, "cpu", "float32")
    losses = trainer.run(tracks)
    assert np.mean(losses[-10:]) < 0.5 * np.mean(losses[:3])
    assert load_file(trainer.weights)["text.prefix"].abs().max() > 0 and list((tmp_path / "tensorboard").iterdir())
    tracker = Tracker.load(trainer.weights, policy="paper")
    tracker.start(*scene_frames[0])
    results = [tracker.update(rgb, thermal) for rgb, thermal, _ in scene_frames[2::2]]
    assert results[-1].box.iou(scene_frames[38][2]) > 0.3


def test_a_killed_run_resumes_to_the_same_weights(recipe, tracks, tmp_path):
    def killed(weights):
        raise KeyboardInterrupt

    recipe = replace(recipe, steps=6, checkpoint_every=2, validate_every=3, synthesis=1)
    Trainer(recipe, tmp_path / "whole", "cpu").run(tracks)
    with pytest.raises(KeyboardInterrupt):
        Trainer(recipe, tmp_path / "cut", "cpu").run(tracks, killed)
    assert len(Trainer(recipe, tmp_path / "cut", "cpu").run(tracks)) == 4
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("whole", "cut")))
    with pytest.raises(InputError, match="another steps"):
        Trainer(replace(recipe, steps=9), tmp_path / "cut", "cpu")


def test_two_processes_train_under_torchrun(scene_bag, tiny_weights, tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "--master-port=29617",
    ]
    train = ["-m", "ragtrack_core", "train", scene_bag, "-o", tmp_path, "--weights", tiny_weights, "--device=cpu"]
    done = subprocess.run(
        [*launch, *train, "--set=steps=3", "--set=accumulate=2", "--validate", scene_bag],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "step 3: PR" in done.stderr, done.stderr[-3000:]
    assert not torch.equal(
        *(load_file(path)["search_position"] for path in (tiny_weights, tmp_path / "model.safetensors"))
    )


def test_labels_sit_on_the_target_after_augmentation(tracks):
    torch.manual_seed(0)
    samples = Samples(tracks, Recipe(synthesis=0))
    for crop in Composer(default_collate([samples[i] for i in range(8)]), SMALL, synthesis=0).crops():
        for thermal, centre, size in zip(crop.pixels[:, 1, ..., 0], crop.centre, crop.size, strict=True):
            hot = (thermal > 0.8 * thermal.max()).nonzero().flip(1) / len(thermal)
            assert (hot.median(0).values - centre).abs().max() < 0.15 * size.min()


def test_packs_and_benchmark_layouts_give_samples(tmp_path):
    for folder in (shared("data", "train"), shared("data", "layouts", "RGBT234")):
        samples = Samples(folder_tracks(folder, tmp_path), Recipe.load("small"))
        batch = default_collate([samples[i] for i in range(12)])
        assert all(crop.pixels.isfinite().all() and (crop.size > 0).all() for crop in Composer(batch, SMALL, 1).crops())


def test_an_untrained_small_starts_from_dinov2():
    start, shipped = starting_network("dinov2"), starting_network("small")
    for name in (
        "search_position",
        "stem.layers.0.proj.weight",
        "encoder.blocks.7.qkv.bias",
        "encoder.blocks.7.reduce.gamma",
    ):
        assert (
            torch.cosine_similarity(*(network.get_parameter(name).flatten() for network in (start, shipped)), dim=0)
            > 0.95
        )


def test_recipes_load_and_mistakes_are_named():
    assert [Recipe.load(path.stem).start for path in sorted(BUILT_IN.iterdir())] == ["small", "base", "dinov2"]
    assert Recipe.load("small", {"learning_rate": "1e-5", "average_weights": "false"}).learning_rate == 1e-5
    for change in ({"step": 3}, {"steps": "many"}, {"steps": 0}, {"synthesis": 2}):
        with pytest.raises(InputError, match=next(iter(change))):
            Recipe.load("small", change)
