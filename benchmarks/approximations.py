"""Each shortcut of the CPU engine beside a full float32 pass, on the same crops around the previous true box."""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from ragtrack_core import Box
from ragtrack_core.io.datasets import find_sequences
from ragtrack_core.model.config import SEARCH_GRID
from ragtrack_core.runtime.engine import Query
from ragtrack_core.runtime.loading import load_engine
from ragtrack_core.sensors.rig import Rig
from ragtrack_core.tracking import crops
from ragtrack_core.tracking.references import Template

CONTEXT_AGE = 6


def cases(sequence, every):
    """Frames and true boxes: the first, one that a full pass saw, and the one to answer with the box before it."""
    rig, truths = Rig(screened=False), [Box(*box) for box in sequence.truths[0].tolist()]
    frames = [rig.frame(sample.rgb, sample.thermal) for sample in sequence.footage.samples()]
    for index in range(CONTEXT_AGE + 1, len(frames), every):
        earlier = index - CONTEXT_AGE
        if min(truths[at].w for at in (earlier, index - 1, index)) > 0:
            true = [Box(*box) for box in sequence.truths[:, index].tolist()]
            yield (frames[0], truths[0]), (frames[earlier], truths[earlier]), (frames[index], truths[index - 1]), true


def ask(engine, templates, frame, around, one_stream=False, grid=SEARCH_GRID, context=()):
    region = crops.search_region(around, grid)
    pixels = crops.cut(frame, frame.views, region, grid * engine.config.patch)
    tokens = [template.embedded(engine, pixels) for template in templates]
    references = engine.join_references(engine.encode_text(""), *tokens)
    query = Query(crops.paired(pixels, pixels)[: 1 if one_stream else 2], references, engine.empty_memory(), context)
    started = time.perf_counter()
    (answer,) = engine.step([query])
    seconds = time.perf_counter() - started
    response = answer.maps[..., 0] * crops.central(crops.HANN, grid)
    return crops.box_at(answer.maps, int(response.argmax()), region), answer.context, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=Path)
    parser.add_argument("--every", type=int, default=10, help="frames between crops")
    args = parser.parse_args()
    exact, fast = load_engine("small", "cpu", "float32"), load_engine("small", "cpu", "int8")
    rows = defaultdict(list)
    for sequence in find_sequences(args.sequences):
        cameras = len(sequence.footage.cameras)
        for first, earlier, now, truths in cases(sequence, args.every):
            templates = [Template.cut(*seen, seen[0].views, exact.config.template_size) for seen in (first, earlier)]
            answers = {"float32": ask(exact, templates, *now), "int8": ask(fast, templates, *now)}
            if cameras == 1:
                answers["int8, one stream"] = ask(fast, templates, *now, True)
            context = ask(fast, templates, *earlier, cameras == 1)[1]
            for grid in (12, 10, 8):
                answers[f"int8, light {grid}"] = ask(fast, templates, *now, cameras == 1, grid, context)
            answers["int8, window 10"] = ask(fast, templates, *now, cameras == 1, 10)
            for zoom in (1, 1.3):
                again = answers["int8, light 10"][0].grown(1 / zoom)
                answers[f"then again at {zoom}x"] = ask(fast, templates, now[0], again, cameras == 1, 12, context)
            for name, (box, _, seconds) in answers.items():
                rows[cameras, name].append((max(map(box.iou, truths)), seconds))
    for (cameras, name), row in rows.items():
        overlaps, seconds = np.transpose(row)
        change = overlaps - np.array(rows[cameras, "float32"])[:, 0]
        print(
            f"{cameras} camera(s), {name:17} {len(row)} crops, IoU {overlaps.mean():.3f}, "
            f"{change.mean():+.3f} ± {change.std() / len(row) ** 0.5:.3f}, {1000 * np.median(seconds):.0f} ms"
        )


if __name__ == "__main__":
    main()
