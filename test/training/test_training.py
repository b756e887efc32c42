import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support import TINY, needs_native, shared
from torch.utils.data import default_collate
from torchvision.ops import generalized_box_iou_loss

from ragtrack_core import InputError, Tracker
from ragtrack_core.io.bag import Bag
from ragtrack_core.io.bag_footage import BagFootage, find_cameras
from ragtrack_core.model.config import SMALL
from ragtrack_core.model.network import Network
from ragtrack_core.training import batches
from ragtrack_core.training.captions import caption
from ragtrack_core.training.compose import Composer
from ragtrack_core.training.corpus import bag_track, folder_tracks
from ragtrack_core.training.loss import Objective, giou_loss
from ragtrack_core.training.recipe import BUILT_IN, Recipe
from ragtrack_core.training.sampling import Samples
from ragtrack_core.training.start import starting_network
from ragtrack_core.training.trainer import Trainer

ALL_KINDS = {"light_passes": 1, "one_stream": 0.5, "exits": 0.5}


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

    recipe = replace(recipe, steps=6, checkpoint_every=2, validate_every=3, synthesis=1, **ALL_KINDS)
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
        [*launch, *train, "--set=steps=3", "--set=accumulate=2", "--set=light_passes=1", "--validate", scene_bag],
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


def test_a_timed_run_fits_its_schedule_to_the_clock_and_resumes_with_what_is_left(
    recipe, tracks, tmp_path, monkeypatch
):
    def killed(weights):
        raise KeyboardInterrupt

    clock, rates, recipe = [0.0], [], replace(recipe, minutes=1, warmup_steps=100, checkpoint_every=4, validate_every=4)
    for module in ("schedule", "trainer"):
        monkeypatch.setattr(f"ragtrack_core.training.{module}.time", SimpleNamespace(monotonic=lambda: clock[0]))

    def step(optimizer, *_):
        rates.append(optimizer.param_groups[0]["lr"])
        clock[0] += 3

    def trainer():
        (made := Trainer(recipe, tmp_path, "cpu", "float32"))._optimizer.register_step_post_hook(step)
        return made

    with pytest.raises(KeyboardInterrupt):
        trainer().run(tracks, killed)
    clock[0] += 1000
    assert len(trainer().run(tracks)) == 16
    assert max(rates) > 0.5 * recipe.learning_rate and rates[-1] < 0.04 * recipe.learning_rate


def on_meta(tracks, recipe, count):
    batch = default_collate([Samples(tracks, recipe)[index] for index in range(count)])
    return batches.joined([batch], torch.device("meta"))


@pytest.mark.parametrize("one_stream", [False, True])
def test_a_step_never_reads_from_the_device(tracks, one_stream):
    """A meta tensor has no values, so anything that would make the host wait for a GPU fails here."""
    batch, network = on_meta(tracks, Recipe(), 3), Network(TINY).to("meta")
    composer = Composer(batch, TINY, 1, exits=0.5, one_stream=one_stream)
    Objective(network, 0.3, 1)(composer.crops(), batch["texts"], (composer.centred_crop(), 10))[0].backward()
    assert network.search_position.grad is not None


def test_the_giou_is_torchvisions():
    torch.manual_seed(0)
    boxes = [torch.cat([corner := torch.rand(99, 2), corner + torch.rand(99, 2)], 1) for _ in range(2)]
    torch.testing.assert_close(giou_loss(*boxes), generalized_box_iou_loss(*boxes))


def test_the_small_recipe_fits_12_gb_and_queues_little(tracks, tmp_path):
    needs_native("bfloat16")
    recipe = Recipe.load("small")
    trainer, samples = Trainer(recipe, tmp_path, "cpu", "bfloat16"), Samples(tracks, recipe)
    parts = trainer.fewest_parts(samples, 0.6 * 11 * 2**30)
    assert 4 <= parts <= 8 and trainer.fewest_parts(samples, 0.6 * 78 * 2**30) == 1
    assert 16 * batches.CHUNKS_AHEAD * batches.LARGEST_CHUNK * samples[0]["cutouts"].nbytes < 2**30


def test_at_an_edge_the_label_is_what_remains_of_the_target(tracks):
    torch.manual_seed(0)
    samples = Samples(tracks, Recipe(synthesis=0))
    crop = Composer(default_collate([samples[i] for i in range(24)]), SMALL, 0, exits=1).centred_crop()
    assert 0 < crop.present.sum() < 24
    for thermal, centre, size in zip(
        *(one[crop.present] for one in (crop.pixels[:, 1, ..., 0], *crop[1:3])), strict=True
    ):
        hot = (thermal > 0.8 * thermal.max()).nonzero().flip(1) / len(thermal)
        assert ((hot.median(0).values - centre).abs() < 0.25 * size + 0.01).all()


def test_captions_name_each_part_as_the_describer_does():
    picture = np.zeros((100, 100, 3), np.uint8)
    picture[:50], picture[50:] = (200, 20, 20), (30, 50, 170)
    assert caption("person", picture, picture[..., 0] * 0, (20, 60)) == "A person in a red top and blue trousers."
    assert caption("car", None, picture[..., 0], (20, 60)) == "A car."
