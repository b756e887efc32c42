"""Made-up trouble: real targets that leave the view, turn or are painted out; cuts; and scenes of look-alikes."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from cases import ABSENT, Case, Shot

from ragtrack_core import Box
from ragtrack_core.sensors.frame import View
from ragtrack_core.training.corpus import pack_tracks

LEAD = 2.0
"""Seconds of plain tracking before the trouble starts."""
SCENE = 480, 320
_LEAST_WINDOW, _FRAMES_A_PHOTO = 64, 6


def _area(box, size, grow):
    x, y, w, h = box.grown(grow).clipped(size, 2)
    return slice(int(y), int(y + h + 1)), slice(int(x), int(x + w + 1))


def _seen(box, size, visible=1.0):
    """The truth, and whether enough or none of the target shows for the frame to be scored."""
    share = visible * box.share_in(size)
    return (box.clipped(size, 1) if share > 0.05 else ABSENT,), not 0.05 < share < 0.35


def _leaving(case, seed, returns):
    random, begun, side, last = np.random.default_rng(seed), None, 0, None
    speed, away = random.uniform(0.15, 0.6), random.uniform(1, 3)
    offset = outside = 0.0
    for shot in case.shots():
        image, (truth, *_) = shot.rgb.pixels, shot.truths
        last, (height, width) = truth if truth.w else last, image.shape[:2]
        if begun is None:
            begun, side, before = shot.time, 1 if truth.centre[0] < width / 2 else -1, shot.time
        seconds, before = shot.time - before, shot.time
        needed = (last.x + last.w if side > 0 else width - last.x) + 0.5 * last.side
        outside += seconds * (offset >= needed - 0.5 * last.side)
        if returns and outside > away:
            offset = max(0.0, offset - speed * width * seconds)
        elif shot.time - begun > LEAD:
            offset = max(needed, offset) if outside else offset + speed * width * seconds
        shift = np.float32([[1, 0, -side * round(offset)], [0, 1, 0]])
        view = View(cv2.warpAffine(image, shift, (width, height)), bgr=True)
        truths, scored = _seen(truth._replace(x=truth.x - side * round(offset)), (width, height))
        yield Shot(view, None, shot.time, truths, scored and shot.scored)


def leaving(case, seed, returns=False):
    """The camera pans until the target is out of view, for good or for a few seconds."""
    return Case("returns" if returns else "exits", case.name, case.video, partial(_leaving, case, seed, returns))


def _narrowed(case, seed):
    shots = list(case.shots())
    views = [shot.rgb or shot.thermal for shot in shots]
    whole = Box(0, 0, *views[0].pixels.shape[1::-1])
    boxes = [shot.truths[0] for shot in shots]
    random = np.random.default_rng(seed)

    def window():
        """One of its edges passes through the target's centre in some frame."""
        box, axis = (
            (present := [box for box in boxes if box.w])[random.integers(len(present))],
            random.choice([0, 0, 1]),
        )
        corners = np.reshape(whole, (2, 2)).astype(int)
        corners[random.integers(2), axis] = np.clip(box.centre[axis], 0, whole[2 + axis])
        return Box(*corners[0].tolist(), *(corners[1] - corners[0]).tolist())

    def returns(region):
        shares = np.array([box.overlap(region) / (box.w * box.h) for box in boxes if box.w])
        if min(region[2:]) < _LEAST_WINDOW or shares[:5].min() < 0.9 or not (is_out := shares < 0.2).any():
            return -1
        return min((shares[is_out.argmax() :] > 0.8).sum(), 3 * is_out.sum(), 20) + random.random()

    x, y, w, h = region = max((window() for _ in range(60)), key=returns)
    for shot, view, box in zip(shots, views, boxes, strict=True) if returns(region) > 3 else ():
        view = replace(view, pixels=np.ascontiguousarray(view.pixels[y : y + h, x : x + w]))
        truths, scored = _seen(box._replace(x=box.x - x, y=box.y - y), (w, h)) if box.w else ((ABSENT,), True)
        yield Shot(*((view, None) if shot.rgb else (None, view)), shot.time, truths, scored and shot.scored)


def narrowed(case, seed):
    """A window on the footage that the target leaves and comes back into, by its own motion. Empty if there is none."""
    return Case("outings", case.name, case.video, partial(_narrowed, case, seed))


def _cutting(case, photos):
    for shot in case.shots():
        yield shot
    size = shot.rgb.pixels.shape[1::-1]
    for index in range(_FRAMES_A_PHOTO * len(photos)):
        pixels = cv2.resize(photos[index // _FRAMES_A_PHOTO].observations[0].load().rgb, size)
        yield Shot(View(np.roll(pixels, 2 * index, 1)), None, shot.time + (index + 1) / 10, (ABSENT,))


def cuts(chosen, data, seed):
    """After each case come other scenes, in which nothing is the target."""
    photos, random = list(pack_tracks(data / "train" / "photos.zip")), np.random.default_rng(seed)
    others = [[photos[index] for index in random.integers(len(photos), size=3)] for _ in chosen]
    return [
        Case("cuts", one.name, one.video, partial(_cutting, one, few)) for one, few in zip(chosen, others, strict=True)
    ]


def _rolling(case, seed):
    random, begun, pivot = np.random.default_rng(seed), None, None
    rate, last = random.choice([-1, 1]) * random.uniform(60, 400), random.uniform(60, 360)
    for shot in case.shots():
        image, (truth, *_), begun = shot.rgb.pixels, shot.truths, shot.time if begun is None else begun
        size, degrees = image.shape[1::-1], np.clip(rate * max(0, shot.time - begun - LEAD / 2), -last, last)
        pivot = pivot or truth.centre
        matrix = cv2.getRotationMatrix2D(pivot, degrees, 1)
        turned = Box.around(*matrix @ (*truth.centre, 1), *np.linalg.norm(matrix[:, :2] * truth[2:], axis=1))
        truths, scored = _seen(turned, size) if truth.w else ((ABSENT,), True)
        yield Shot(View(cv2.warpAffine(image, matrix, size), bgr=True), None, shot.time, truths, scored and shot.scored)


def rolling(case, seed):
    """The picture turns about where the target began. Its true box is taken to be an ellipse's."""
    return Case("rolls", case.name, case.video, partial(_rolling, case, seed))


def painted_out(image, box):
    """The target replaced by its surroundings' colours."""
    size, scale = image.shape[1::-1], min(1, 20 / box.side)
    around, mask = _area(box, size, 2.2), np.zeros(image.shape[:2], np.uint8)
    mask[_area(box, size, 1.35)] = 255
    small = [cv2.resize(part[around], None, fx=scale, fy=scale) for part in (image, mask)]
    filled = cv2.resize(cv2.inpaint(*small, 3, cv2.INPAINT_TELEA), mask[around].shape[::-1])
    result = image.copy()
    result[around] = np.where(mask[around][..., None] > 0, filled, image[around])
    return result


def _gap(case, seed):
    random, begun, twin = np.random.default_rng(seed), None, None
    has_twin = random.random() < 0.5
    gap, angle = random.uniform(0.7, 2.5), random.choice([0, np.pi]) + random.normal(0, 0.3)
    for shot in case.shots():
        image, (truth, *_) = shot.rgb.pixels, shot.truths
        if begun is None:
            begun, last, patch = shot.time, truth, image[_area(truth, image.shape[1::-1], 1.15)][:, ::-1]
            ramps = [
                np.minimum(1, np.minimum(np.arange(n) + 1, n - np.arange(n)) / (0.12 * n)) for n in patch.shape[:2]
            ]
            twin = np.dstack([patch, 255 * np.outer(*ramps)]).astype(np.uint8)
        seconds, last = shot.time - begun, truth if truth.w else last
        hidden = LEAD <= seconds < LEAD + gap
        image = painted_out(image, truth) if hidden and truth.w else image.copy()
        # The mirror image walks beside the target, and closes in while the target is hidden.
        reach = max(last.w, last.side) * (1.5 + 0.45 * np.cos(np.pi * seconds / (LEAD + gap / 2)))
        centre = last.centre[0] + reach * np.cos(angle), last.centre[1] + reach * np.sin(angle)
        if has_twin:
            _paste(image, twin, centre, last.h * 1.15 / len(twin), 0)
        yield Shot(View(image, bgr=True), None, shot.time, (ABSENT if hidden else truth,), shot.scored)


def gap(case, seed):
    return Case("gaps", case.name, case.video, partial(_gap, case, seed))


def _paste(image, sprite, centre, scale, degrees, stretch=1.0):
    """Draws an RGBA sprite in place, and returns its coverage of the image."""
    middle = np.array(sprite.shape[1::-1]) / 2
    linear = cv2.getRotationMatrix2D((0, 0), degrees, scale)[:, :2] * (stretch, 1 / stretch)
    layer = cv2.warpAffine(sprite, np.column_stack([linear, centre - linear @ middle]), image.shape[1::-1])
    cover = layer[..., 3].astype(np.float32) / 255
    image[:] = cv2.blendLinear(np.ascontiguousarray(layer[..., :3]), image, cover, 1 - cover)
    return cover


def _sprite(track, side):
    row = track.observations[0]
    picture = row.load()
    area = _area(row.box, picture.rgb.shape[1::-1], 1)
    sprite = np.dstack([picture.rgb[area], np.uint8(255) * (picture.mask[area] == row.mask_value)])
    return cv2.resize(sprite, None, fx=side / row.box.side, fy=side / row.box.side, interpolation=cv2.INTER_AREA)


def _wander(random, times, period):
    """A smooth random path with a standard deviation of about one."""
    periods, phases = period * np.array([1, 0.55, 0.3]), random.uniform(0, 2 * np.pi, 3)
    return np.sin(2 * np.pi * times[:, None] / periods + phases) @ [1.2, 0.6, 0.25]


def _scene(tracks, backdrop, seed):
    random = np.random.default_rng(seed)
    rate, side, period = random.choice([10, 30]), np.exp(random.uniform(np.log(12), np.log(70))), random.uniform(3, 16)
    times, room = np.arange(90 if rate == 30 else 60) / rate, min(random.uniform(1, 2.5) * side, 130)
    ground = cv2.resize(backdrop.observations[0].load().rgb, (2 * SCENE[0], 2 * SCENE[1]))
    pan = [(extent / 2 + random.uniform(0, 60) * _wander(random, times, 8)).astype(int) for extent in SCENE]
    order, spin, grey = random.permutation(len(tracks)), random.choice([4, 10, 30, 60]), random.random() < 0.2
    paths = [[_wander(random, times, length) for length in (period, period, 9, 4, 1.5)] for _ in tracks]
    sprites = [_sprite(track, side * np.exp(random.normal(0, 0.15))) for track in tracks]
    if random.random() < 0.6:  # Strangers in the target's colours are the hard ones.
        means = [cv2.mean(sprite, np.ascontiguousarray(sprite[..., 3])) for sprite in sprites]
        for sprite, mean in zip(sprites, means, strict=True):
            sprite[..., :3] = np.clip(sprite[..., :3] + 0.8 * np.subtract(means[0], mean)[:3], 0, 255)
    started = False
    for index, time in enumerate(times):
        left, top = pan[0][index], pan[1][index]
        image, cover, visible = ground[top : top + SCENE[1], left : left + SCENE[0]].copy(), None, 0
        for actor in order:
            x, y, zoom, turn, stretch = (path[index] for path in paths[actor])
            centre = np.array([SCENE[0] - left + 1.3 * room * x, SCENE[1] - top + 0.6 * room * y])
            drawn = _paste(image, sprites[actor], centre, np.exp(0.15 * zoom), spin * turn, np.exp(0.07 * stretch))
            if actor == 0:
                cover = visible = drawn
            elif cover is not None:
                visible = visible * (1 - drawn)
        share = visible.sum() / (sprites[0][..., 3].sum() / 255 * np.exp(0.3 * paths[0][2][index]) + 1e-6)
        truths, scored = _seen(Box(*cv2.boundingRect((cover > 0.5).view(np.uint8))), SCENE, min(share, 1))
        image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.4, 0.9))
        image = cv2.convertScaleAbs(image, alpha=1 + 0.15 * paths[0][3][index])
        image = cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], int(not grey))
        if started := started or (share > 0.85 and min(truths[0][2:]) > 3):
            yield Shot(*((None, View(image)) if grey else (View(image), None)), time, truths, scored)


def scenes(data, count, seed):
    """Cut-outs of one kind of object that cross, turn, hide each other and leave, over a panning photo."""
    photos, random = list(pack_tracks(data / "train" / "photos.zip")), np.random.default_rng(seed)
    by_label = defaultdict(list)
    for track in photos:
        if (row := track.observations[0]).mask_value and min(row.box[2:]) > 24 and track.set != "ecssd":
            by_label[track.label].append(track)
    pool = [track for tracks in by_label.values() if len(tracks) >= 4 for track in tracks]
    cases = []
    for number in range(count):
        alike = by_label[pool[random.integers(len(pool))].label]
        tracks = [alike[index] for index in random.choice(len(alike), 4, replace=False)]
        name = f"scene {seed}.{number}"
        shots = partial(_scene, tracks, photos[random.integers(len(photos))], [seed, number])
        cases.append(Case("scenes", name, name, shots))
    return cases
