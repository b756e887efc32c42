"""Fits the thermal detector on a CPU, and measures it on the flights, drives and videos that were left out."""

import argparse
import math
import random
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from stills import stills
from tqdm import trange

from ragtrack_core import hub
from ragtrack_core.language import spotter
from ragtrack_core.language.models import fitted
from ragtrack_core.language.spotter import KINDS, STRIDE, SpotterNetwork
from ragtrack_core.language.views import readable
from ragtrack_core.runtime.devices import choose_precision
from ragtrack_core.sensors.frame import grey

START = hub.HubModel("timm/resnet18.a1_in1k", "model.safetensors")
CROP, BATCH, RATE, DECAY = 192, 16, 1e-3, 0.05
SOURCES = {
    ("hit_uav", "thermal"): 38,
    ("msrs", "thermal"): 13,
    ("roadscene", "thermal"): 8,
    ("llvip", "thermal"): 5,
    ("halmstad", "thermal"): 10,
    ("halmstad", "visible"): 6,
    ("mot15", "visible"): 3,
    ("pennfudan", "visible"): 4,
    ("coco", "visible"): 9,
    ("voc", "visible"): 8,
}
KIND_OF = {
    **{kind: kind for kind in KINDS},
    **dict.fromkeys(("car", "truck", "bus", "othervehicle"), "vehicle"),
    **dict.fromkeys(("bicycle", "motorcycle", "motorbike"), "cycle"),
    **dict.fromkeys(("dog", "cat", "horse", "cow", "sheep", "bear", "elephant", "zebra", "giraffe"), "animal"),
    "aeroplane": "airplane",
}
LEAST_LABELLED = 17
"""The packs dropped smaller boxes, so finding such a thing is hardly held against the network."""
UNLABELLED_WEIGHT = 0.07
NEGATIVE_WEIGHTS = {"msrs": 0.35, "roadscene": 0.5, "llvip": 0.5}
"""These were labelled on their RGB images, which hide some of what thermal shows."""
PASTED = ("person", "drone", "airplane", "helicopter", "bird")
SIDES = 8, 110
THRESHOLD = 0.3


def kinds_in(still):
    return [(KINDS.index(KIND_OF[one.label]), one) for one in still.things if one.label in KIND_OF]


@cache
def picture(still, camera):
    pixels = still.read(camera)
    return grey(readable(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if camera == "thermal" else pixels, camera))


def as_thermal(still, rng):
    """A photo in grey, in which living things are often warm."""
    image = picture(still, "visible").astype(np.float32)
    image = 255 - image if rng.random() < (0.8 if still.set == "halmstad" else 0.4) else image
    warm = [one.mask_value for kind, one in kinds_in(still) if KINDS[kind] in ("person", "animal", "bird")]
    if "mask" in still.files and warm and rng.random() < 0.8:
        inside = cv2.GaussianBlur(np.isin(still.read("mask"), warm).astype(np.float32), (0, 0), 0.8)
        body = rng.uniform(140, 220) + rng.uniform(0.05, 0.25) * image
        image = inside * body + (1 - inside) * rng.uniform(0.2, 0.7) * image
    return image.clip(0, 255).astype(np.uint8)


def placement(still, size, rng):
    """The affine map into a crop, usually around an object, and its scale."""
    things = [one for _, one in kinds_in(still)]
    box = rng.choice(things or still.things).box
    scale = np.clip(math.exp(rng.uniform(-0.8, 0.6)), SIDES[0] / box.side, SIDES[1] / box.side)
    if rng.random() < 0.75:
        centre = np.add(box.centre, [rng.uniform(-0.42, 0.42) * CROP / scale for _ in "xy"])
    else:
        centre = np.array([rng.uniform(0.1, 0.9) * extent for extent in size])
    slack = np.abs(np.divide(size, 2) - CROP / 2 / scale)
    centre = np.clip(centre, np.divide(size, 2) - slack - 8, np.divide(size, 2) + slack + 8)
    aspect = math.exp(rng.uniform(-0.15, 0.15))
    linear = scale * np.diag([rng.choice((-1, 1)) * aspect, 1 / aspect])
    if still.set == "hit_uav" and rng.random() < 0.3:
        linear = np.linalg.matrix_power([[0, -1], [1, 0]], rng.randint(1, 3)) @ linear
    return np.column_stack([linear, CROP / 2 - linear @ centre]), scale


def recorded(crop, rng):
    """As another camera would show it."""
    crop = (crop / np.float32(255)) ** math.exp(rng.uniform(-0.5, 0.5))
    blurred = cv2.GaussianBlur(crop, (0, 0), rng.uniform(0.5, 1.4))
    crop = crop + rng.choice((0, 0, -1, -1, 1)) * (crop - blurred)
    crop = (crop - crop.mean()) * math.exp(rng.uniform(-0.6, 0.5)) + crop.mean() + rng.uniform(-0.12, 0.15)
    crop = 1 - crop if rng.random() < 0.08 else crop
    noise = np.random.default_rng(rng.getrandbits(32)).standard_normal(crop.shape, np.float32)
    return 255 * (crop + 0.035 * rng.random() ** 2 * noise).clip(0, 1)


def paste(crop, donor, rng):
    """Add the warmth of one of the donor's small objects somewhere, and return its kind and box."""
    kind, (_, box, *_) = rng.choice([(k, one) for k, one in kinds_in(donor) if KINDS[k] in PASTED])
    scale = min(rng.uniform(9, 26), 1.3 * box.side) / box.side
    size = [min(CROP // 2, max(4, round(extent * scale))) for extent in box[2:]]
    patch = cv2.getRectSubPix(picture(donor, "thermal"), (round(box.w), round(box.h)), box.centre)
    patch = cv2.resize(patch, size, interpolation=cv2.INTER_AREA)[:, :: rng.choice((-1, 1))].astype(np.float32)
    rim = np.median(np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]]))
    if patch.max() - rim < 40 or patch.mean() < rim:
        return []
    x, y = (rng.randrange(CROP - extent) for extent in size)
    area = crop[y : y + size[1], x : x + size[0]]
    if (heat := rng.uniform(190, 255)) < area.mean() + 40:
        return []
    cover = ((patch - rim) / (patch.max() - rim)).clip(0) * np.outer(
        *(np.hanning(n + 2)[1:-1] ** 0.25 for n in patch.shape)
    )
    area[:] = area + cover * (heat - area)
    return [(kind, (x, x + size[0], y, y + size[1]))]


def example(still, camera, donors, rng):
    """The crop; the wanted heat, reaches and their weights; the weights of negatives; the least labelled side."""
    image = picture(still, camera) if camera == "thermal" else as_thermal(still, rng)
    matrix, scale = placement(still, image.shape[::-1], rng)
    image = cv2.GaussianBlur(image, (0, 0), 0.4 / scale) if scale < 0.7 else image
    to_centres = np.column_stack([matrix[:, :2], matrix @ (0.5, 0.5, 1) - 0.5])
    crop = cv2.warpAffine(image, to_centres, (CROP, CROP), borderValue=float(image.mean()))
    cells = CROP // STRIDE
    y, x = STRIDE * (np.mgrid[:cells, :cells] + 0.5)
    heat, reaches = np.zeros((len(KINDS), cells, cells)), np.ones((4, cells, cells))
    weights, negatives = np.zeros((cells, cells)), np.full((cells, cells), NEGATIVE_WEIGHTS.get(still.set, 1.0))
    things = [
        (kind, np.sort(matrix @ [[box.x, box.x + box.w], [box.y, box.y + box.h], [1, 1]]).ravel())
        for kind, (_, box, *_) in sorted(kinds_in(still), key=lambda pair: -pair[1].box.side)
    ]
    # Aircraft belong in the sky, which is the top of a crop at most.
    if still.set == "hit_uav" or (still.set == "halmstad" and matrix[1, 2] > -0.3 * scale * len(image)):
        for _ in range(rng.choice((0, 0, 1, 3))):
            things += paste(crop, rng.choice(donors[still.set]), rng)
    for kind, edges in things:
        side, (left, right, top, bottom) = (
            math.sqrt((edges[1] - edges[0]) * (edges[3] - edges[2])),
            np.clip(edges, 0, CROP),
        )
        width, height = right - left, bottom - top
        inside = (x >= left - 2) & (x <= right + 2) & (y >= top - 2) & (y <= bottom + 2)
        if width * height < 0.6 * side**2 or not 6 < side < 1.2 * spotter.LARGEST_SIDE:
            negatives[inside] = 0
            continue
        across, down = (x - (left + right) / 2) / max(width / 7, 2), (y - (top + bottom) / 2) / max(height / 7, 2)
        bell = np.exp(-(across**2 + down**2) / 2)
        bell /= bell.max()
        heat[kind], near = np.maximum(heat[kind], bell), bell > 0.2
        reaches[:, near] = np.stack([x - left, y - top, right - x, bottom - y])[:, near].clip(0.25)
        weights[near] = bell[near] / bell[near].sum()
    least = LEAST_LABELLED * scale * (still.set != "halmstad")
    return recorded(crop, rng)[None], heat, reaches, weights, negatives, np.full((1, 1), least)


def loss_of(logits, reaches, heat, true_reaches, weights, negatives, least):
    """CenterNet's focal loss, and the IoU of the boxes near each centre."""
    area, true_area, shared = (
        (r[:, 0] + r[:, 2]) * (r[:, 1] + r[:, 3]) for r in (reaches, true_reaches, reaches.minimum(true_reaches))
    )
    unlabelled = (area.detach().sqrt() < least) & (heat.amax(1) < 0.05)
    negatives = (negatives * torch.where(unlabelled, UNLABELLED_WEIGHT, 1.0))[:, None]
    score = logits.sigmoid()
    focal = torch.where(
        heat == 1, (1 - score) ** 2 * F.softplus(-logits), negatives * (1 - heat) ** 4 * score**2 * F.softplus(logits)
    )
    overlap = -(shared / (area + true_area - shared)).log() * weights
    return (focal.sum() + 2 * overlap.sum()) / (heat == 1).sum().clamp(min=1)


def started():
    network, tensors = SpotterNetwork(), load_file(START.file())
    tensors["conv1.weight"] = tensors["conv1.weight"].sum(1, keepdim=True)
    network.trunk.load_state_dict({name: tensors[name] for name in network.trunk.state_dict()})
    network.head.bias.data = torch.tensor([-5.0] * len(KINDS) + [0.0] * 4)
    network.head.weight.data *= 0.1
    return network.to(memory_format=torch.channels_last)


def fit(images, steps, start, output):
    torch.manual_seed(0)
    network, rng, donors = started(), random.Random(steps), defaultdict(list)
    if start:
        network.load_state_dict(load_file(start))
    for one in images:
        if "thermal" in one.files and any(KINDS[kind] in PASTED for kind, _ in kinds_in(one)):
            donors[one.set].append(one)
    pools = [([one for one in images if one.set == name and camera in one.files], camera) for name, camera in SOURCES]
    optimizer = torch.optim.AdamW(network.parameters(), RATE, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, steps, pct_start=0.05, cycle_momentum=False)
    in_bfloat16 = choose_precision("auto", torch.device("cpu")) == torch.bfloat16
    for step in (progress := trange(steps, mininterval=30)):
        chosen = rng.choices(pools, list(SOURCES.values()), k=BATCH)
        examples = [example(rng.choice(pool), camera, donors, rng) for pool, camera in chosen]
        crops, *wanted = (torch.from_numpy(np.stack(column)).float() for column in zip(*examples, strict=True))
        with torch.autocast("cpu", enabled=in_bfloat16):
            outputs = network(crops.contiguous(memory_format=torch.channels_last))
        (loss := loss_of(*outputs, *wanted)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 10)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        progress.set_postfix(loss=loss.item(), refresh=False)
        if step % 200 == 0 or step == steps - 1:
            tensors = {name: t.half() if t.is_floating_point() else t for name, t in network.state_dict().items()}
            save_file({name: t.contiguous() for name, t in tensors.items()}, output, spotter.FORMAT)


def measure(images, path):
    """Each image is also halved, since the packs label nothing under 16 pixels."""
    detector, tally = (
        spotter.Spotter(fitted(SpotterNetwork(), path, spotter.FORMAT), torch.device("cpu")),
        defaultdict(Counter),
    )
    aircraft = [KINDS.index(kind) for kind in ("drone", "airplane", "helicopter")]
    for still in images:
        for scale in (1, 0.625):
            image = cv2.resize(picture(still, "thermal"), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            spots = [one for one in detector.spot(image) if one.scores.max() > THRESHOLD]
            things = [(kind, one.box.scaled(scale, scale)) for kind, one in kinds_in(still)]
            for kind, box in things:
                kinds = aircraft if kind in aircraft else [kind]
                overlap = max((one.box.iou(box) for one in spots if one.scores[kinds].max() > THRESHOLD), default=0)
                counts = tally[still.set, "aircraft" if kind in aircraft else KINDS[kind], scale]
                counts.update(objects=box.side >= 10, found=box.side >= 10 and overlap >= 0.5)
                counts.update(touched=box.side >= 10 and overlap >= 0.3)
            strays = [one for one in spots if all(one.box.iou(box) < 0.1 for _, box in things)]
            tally[still.set, "any", scale].update(
                images=1, strays=sum(one.box.side > LEAST_LABELLED * scale for one in strays)
            )
    for key, counts in sorted(tally.items()):
        print(*key, dict(counts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, default=5000, help="0 only measures")
    parser.add_argument("--start", type=Path, help="weights to go on from")
    parser.add_argument("--output", type=Path, default=spotter.SHIPPED)
    args = parser.parse_args()
    images = stills(args.data)
    if args.steps:
        fit([one for one in images if not one.is_left_out], args.steps, args.start, args.output)
    measure([one for one in images if one.is_left_out and "thermal" in one.files], args.output)


if __name__ == "__main__":
    main()
