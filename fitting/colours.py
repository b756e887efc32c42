"""Fits the colour network on the model-labelled people and objects, and calibrates it across folds of images."""

import argparse
import pickle
from pathlib import Path

import cv2
import monotonic
import numpy as np
import torch
import torch.nn.functional as F
from labelled import FOLDS, from_afar, ground, labelled
from safetensors.torch import save_file
from tqdm import tqdm

from ragtrack_core.language import colours
from ragtrack_core.language.claims import COLOURS
from ragtrack_core.language.colours import PARTS, ColourNetwork
from ragtrack_core.language.detector import CELLS_ACROSS
from ragtrack_core.language.judging import JUDGES
from ragtrack_core.language.models import load_models
from ragtrack_core.language.scene import Scene
from ragtrack_core.language.views import roomy_square
from ragtrack_core.sensors.frame import scaling
from ragtrack_core.sensors.rig import Rig
from ragtrack_core.training.captions import colour_names

VIEWS, STEPS, BATCH = 3, 500, 48
MAPS, STRIDE = 4, 2
"""A sample's first fields are by pixel, and a step sees every second row and column of them."""
WITHOUT_GARMENTS = 0.15
"""As for someone whom only thermal has found."""
RULE_WEIGHT, BAND_WEIGHT, CONTENT_DECAY, LEANING_DECAY = 0.3, 0.5, 0.3, 0.03
BANDS = {"top": (-0.32, -0.05), "trousers": (0.05, 0.33), "hat": (-0.5, -0.42)}
"""Where the parts are in the box of someone who stands. With the garments' boxes, this guides the fit."""
SHADE = 0.35, 0.28, 0.08
"""The most of red, green and blue that it takes."""
TRUE_SHARE = 0.3
"""Of the claims that a candidate is held to, before looking."""
MISPLACED_WEIGHT = 4
"""A false colour that is on another part counts this many times, as the likelier near miss."""
ARGUABLE_WEIGHT = 0.1
"""That of a second colour, such as a logo's, beside the main one's."""
AGAINST, EITHER_WAY = ("elsewhere", "share_elsewhere"), ("is_small",)


def on_ground(scene, picture, box, rng):
    """Cut out, so that the background says nothing, and often in the blue light of shade."""
    logits, region, _ = scene.models.outliner.in_box(picture, box)
    matrix = scaling(logits.shape, region[2:])[:2] + [[0, 0, region.x], [0, 0, region.y]]
    cover = cv2.warpAffine(logits, matrix, picture.shape[1::-1], borderValue=-9).clip(0, 1)[..., None]
    light = 1 - rng.choice((0, 1)) * rng.random() * np.array(SHADE)
    return (cover * picture * light + (1 - cover) * ground(picture.shape[1::-1], rng)).clip(0, 255).astype(np.uint8)


def views(one, seed):
    def scene_of(picture):
        return Scene(load_models("auto"), Rig(screened=False).frame(picture, None))

    rng, picture, box = np.random.default_rng(seed), one.still.read("visible"), one.thing.box
    cut = on_ground(scene_of(picture), picture, box, rng)
    shown = (picture, box), from_afar(picture, box, rng), from_afar(cut, box, rng)
    return [(scene_of(picture), box, "who" in one.labels) for picture, box in shown]


def samples(things):
    """A few things at a time, whose views share a pass of the detector."""
    for first in tqdm(range(0, len(things), CELLS_ACROSS)):
        shown = [
            view for seed, one in enumerate(things[first : first + CELLS_ACROSS], first) for view in views(one, seed)
        ]
        squares = [(scene.pictures["rgb"], roomy_square(box)) for scene, box, _ in shown]
        found = load_models("auto").detector.look_at(squares) if any(one[2] for one in shown) else [None] * len(shown)
        for (scene, box, is_person), around in zip(shown, found, strict=True):
            sample = scene.colour_sample(box, around if is_person else None)
            yield sample._replace(tokens=sample.tokens.astype(np.float16))


def targets(things):
    """Samples x parts x colours: 1 for the main colour, and 0.5 for the arguable ones."""
    wanted = torch.zeros(len(things), len(PARTS), len(COLOURS))
    for row, one in enumerate(things):
        for column, part in enumerate(PARTS):
            for rank, colour in reversed(list(enumerate(one.colours(part)))):
                wanted[row, column, COLOURS.index(colour)] = 0.5 if rank else 1
    return wanted.repeat_interleave(VIEWS, 0)


def fit(inputs, wanted, standing):
    torch.manual_seed(0)
    network, rng = ColourNetwork(), np.random.default_rng(0)
    for layer in (network.by_content, network.content_colour):
        layer.weight.data.zero_()
    network.usual_opinions[:] = inputs[-1].mean(0).view_as(network.leaning)
    swatches = rng.random((20000, 3), np.float32)
    swatches += rng.random((len(swatches), 1), np.float32) * (rng.random((len(swatches), 1), np.float32) - swatches)
    # Plain names by hue and brightness hold the network to sense where labels are few.
    names, swatches = torch.tensor(list(map(COLOURS.index, colour_names(swatches)))), torch.from_numpy(swatches)
    rates = [{"params": [one], "lr": 0.002 if "content" in name else 0.03} for name, one in network.named_parameters()]
    optimizer = torch.optim.Adam(rates)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for step in range(STEPS):
        rows, some = torch.randint(len(wanted), (BATCH,)), torch.randint(len(swatches), (1000,))
        top, left = rng.integers(STRIDE, size=2)
        batch = [one[rows, top::STRIDE, left::STRIDE].float() for one in inputs[:MAPS]]
        batch += [one[rows].float() for one in inputs[MAPS:]]
        batch[MAPS - 1] *= torch.rand(BATCH, 1, 1, 1) > WITHOUT_GARMENTS
        logs, *_, where = network(*batch)
        known = wanted[rows].amax(-1) > 0
        loss = -(logs + wanted[rows].square().clamp(min=1e-6).log()).logsumexp(-1)[known].mean()
        loss = loss * (step > STEPS // 10) + RULE_WEIGHT * F.cross_entropy(network.names(swatches[some]), names[some])
        down, worn = batch[2][..., 1].flatten(1), batch[3].flatten(1, 2)
        for part, (top, bottom) in BANDS.items():
            column = PARTS.index(part)
            own, rest = worn[..., column - 1], worn.sum(-1) - worn[..., column - 1]
            band = ((down > top) & (down < bottom)) * standing[rows, None]
            expected = (band + own * (1 - rest).clamp(min=0) * known[:, column, None]) * batch[1].flatten(1).sigmoid()
            spread = -(expected / (expected.sum(1, True) + 1) * (where[:, column] + 1e-7).log()).sum(1)
            loss += BAND_WEIGHT / len(BANDS) * spread.mean()
        loss += (
            CONTENT_DECAY * network.by_content.weight.square().sum() + LEANING_DECAY * network.leaning.square().sum()
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return network.eval().requires_grad_(False)


def fit_judge(logs, shares, wanted, folds):
    """From the outputs on images left out to the probability of a claim."""
    rows, columns, hues = (wanted.amax(-1, True) > 0).expand_as(wanted).nonzero().numpy().T
    outputs = logs.exp().numpy(), shares.numpy()
    table = [
        colours.colour_evidence(*(one[row] for one in outputs), PARTS[column], [COLOURS[hue]])
        for row, column, hue in zip(rows, columns, hues, strict=True)
    ]
    evidence, truths = np.array([list(row.values()) for row in table], np.float32), wanted.numpy()[rows, columns, hues]
    misplaced = (truths == 0) & (wanted.numpy()[rows, :, hues].max(1) == 1)
    false = np.where(misplaced, MISPLACED_WEIGHT, truths == 0)
    true = np.where(truths == 0.5, ARGUABLE_WEIGHT, truths)
    weights = true * TRUE_SHARE / true.mean() + false * (1 - TRUE_SHARE) / false.mean()
    weights, claims = weights.astype(np.float32), np.ceil(truths)
    kept = folds.numpy()[rows] != 0
    judge = monotonic.fit(list(table[0]), evidence[kept], claims[kept], weights[kept], AGAINST, EITHER_WAY, 6)
    holds = np.array([judge.probability(row) > 0.5 for row in table])
    for column, part in enumerate(PARTS):
        known, own = wanted[:, column].amax(-1) > 0, columns == column
        named = (wanted[known, column].gather(1, logs[known, column].argmax(1, True)) > 0).float().mean()
        passed, failed = holds[own & (truths == 1)].mean(), 1 - holds[own & (truths == 0)].mean()
        print(f"{part}: {known.sum() // VIEWS} seen, {named:.1%} named; {passed:.1%} pass, {failed:.1%} fail")
    print(f"{1 - holds[misplaced].mean():.1%} of colours that are on another part fail")
    return judge


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path, help="a file for the samples")
    args = parser.parse_args()
    things = labelled(args.data)
    if not args.cache.exists():
        args.cache.write_bytes(pickle.dumps(list(samples(things))))
    inputs = [torch.from_numpy(np.stack(column)) for column in zip(*pickle.loads(args.cache.read_bytes()), strict=True)]
    wanted, folds = targets(things), torch.tensor([one.fold for one in things]).repeat_interleave(VIEWS)
    standing = [
        one.thing.box.h > 2.2 * one.thing.box.w and one.labels.get("doing") == "" and bool(one.colours("trousers"))
        for one in things
    ]
    standing, logs, shares = torch.tensor(standing).repeat_interleave(VIEWS), *torch.zeros(2, *wanted.shape)
    for fold in (*range(1, FOLDS), 0):
        rows = (folds != fold) & (folds != 0)
        network = fit([one[rows] for one in inputs], wanted[rows], standing[rows])
        logs[folds == fold], shares[folds == fold], *_ = network(*(one[folds == fold].float() for one in inputs))
    fit_judge(logs, shares, wanted, folds).save(JUDGES / "colour.json")
    save_file(network.state_dict(), colours.SHIPPED, colours.FORMAT)


if __name__ == "__main__":
    main()
