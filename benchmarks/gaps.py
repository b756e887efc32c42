"""Lost and found: real sequences in which the target is hidden, or out of view, for 30 to 90 frames."""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from ragtrack_core import Box, Tracker
from ragtrack_core.io.datasets import find_sequences
from ragtrack_core.sensors.frame import View

KINDS = ("hidden", "far", "look-alike")
LEAD, TAIL = 20, 18


def area(box, size, grow=1.0):
    x, y, w, h = Box.around(*box.centre, box.w * grow, box.h * grow).clipped(size, 2)
    return slice(int(y), int(y + h + 1)), slice(int(x), int(x + w + 1))


def painted_out(image, box):
    """The target replaced by its surroundings' colours."""
    size, scale = image.shape[1::-1], min(1, 20 / box.side)
    around, inside = area(box, size, 2.2), area(box, size, 1.35)
    mask = np.zeros(image.shape[:2], np.uint8)
    mask[inside] = 255
    small = [cv2.resize(part[around], None, fx=scale, fy=scale) for part in (image, mask)]
    filled = cv2.resize(cv2.inpaint(*small, 3, cv2.INPAINT_TELEA), mask[around].shape[::-1])
    result = image.copy()
    result[around] = np.where(mask[around][..., None] > 0, filled, image[around])
    return result


def with_twin(image, twin, centre):
    x, y = (
        int(np.clip(c - s / 2, 0, limit - s))
        for c, s, limit in zip(centre, twin.shape[1::-1], image.shape[1::-1], strict=True)
    )
    ramps = [np.minimum(1, np.minimum(np.arange(n) + 1, n - np.arange(n)) / (0.12 * n)) for n in twin.shape[:2]]
    alpha, result = np.outer(*ramps)[..., None], image.copy()
    place = result[y : y + twin.shape[0], x : x + twin.shape[1]]
    place[:] = alpha * twin + (1 - alpha) * place
    return result


@dataclass
class Case:
    """`far` brings the target back 40% of the width away; `look-alike` keeps its mirror image in view throughout."""

    sequence: object
    kind: str
    start: int
    gap: int

    def frames(self):
        twins = {}
        for index, sample in enumerate(islice(self.sequence.footage.samples(self.start), LEAD + self.gap + TAIL)):
            box = Box(*self.sequence.truths[0, self.start + index])
            hidden, views = LEAD <= index < LEAD + self.gap, []
            for camera, view in enumerate((sample.rgb, sample.thermal)):
                if view is None:
                    views.append(None)
                    continue
                image, size = view.pixels, view.pixels.shape[1::-1]
                if camera not in twins:
                    twins[camera] = image[area(box, size, 1.2)][:, ::-1].copy()
                image = painted_out(image, box) if hidden else image
                if self.kind == "look-alike":
                    image = with_twin(image, twins[camera], self._twin_centre(size))
                shift = round(0.4 * size[0] * (1 if self._box_after().centre[0] < size[0] / 2 else -1))
                moved = shift if self.kind == "far" and index >= LEAD + self.gap else 0
                views.append(View(np.roll(image, moved, 1), bgr=True))
            yield *views, None if hidden else box._replace(x=box.x + moved)

    def has_room(self):
        """Whether the twin fits beside the target's path."""
        first = next(self.sequence.footage.samples())
        size, width = (first.rgb or first.thermal).pixels.shape[1::-1], self.sequence.truths[0, self.start, 2]
        return self.kind != "look-alike" or 0.4 * width < self._twin_centre(size)[0] < size[0] - 0.4 * width

    def _box_after(self):
        return Box(*self.sequence.truths[0, self.start + LEAD + self.gap])

    def _twin_centre(self, size):
        """Beside the target's path, on the side with more room."""
        path = self.sequence.truths[0, self.start : self.start + LEAD + self.gap + TAIL]
        left, right, width = path[:, 0].min(), (path[:, 0] + path[:, 2]).max(), path[0, 2]
        return left - 1.3 * width if left > size[0] - right else right + 1.3 * width, Box(*path[LEAD]).centre[1]

    def run(self, tracker):
        """Frames until the loss was noticed, the share of the gap reported as such, and frames until it was back."""
        frames = self.frames()
        tracker.start(*next(frames))
        steps = [(tracker.update(rgb, thermal), truth) for rgb, thermal, truth in frames]
        unseen = [not result.seen for result, truth in steps if truth is None]
        after = [result.seen and result.box.iou(truth) > 0.3 for result, truth in steps[LEAD - 1 + self.gap :]]
        return (unseen + [True]).index(True), float(np.mean(unseen)), (after + [True]).index(True)


def cases(data, seed):
    rng = np.random.default_rng(seed)
    for sequence in find_sequences(data / "sequences"):
        room = sequence.truths.shape[1] - LEAD - TAIL
        for kind in KINDS if room > 30 else ():
            gap = int(rng.integers(30, min(90, room) + 1))
            start = int(rng.integers(0, room - gap + 1))
            if (case := Case(sequence, kind, start, gap)).has_room():
                yield case


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    args = parser.parse_args()
    tracker, outcomes = Tracker.load(), defaultdict(list)
    for case in islice(cases(args.data, args.seed), 0, None, args.every):
        noticed, share, back = case.run(tracker)
        print(
            f"{case.sequence.name:20} {case.kind:11} noticed {noticed:2}, {share:4.0%} of {case.gap}, back {back}",
            flush=True,
        )
        for kind in (case.kind, "all"):
            outcomes[kind].append((noticed <= 10, share, back <= 15))
    for kind, rows in outcomes.items():
        noticed, share, back = np.mean(rows, 0)
        print(f"{kind}: {len(rows)} cases, noticed in 10 {noticed:.0%}, reported {share:.1%}, back in 15 {back:.0%}")


if __name__ == "__main__":
    main()
