"""The `finetune` recipe on a poor camera: trained on one person's bag, scored on other people and other moments."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from ragtrack_core import Tracker
from ragtrack_core.cli.main import main as ragtrack
from ragtrack_core.evaluation import metrics
from ragtrack_core.evaluation.run import Run
from ragtrack_core.io.bag_writer import bag_writer
from ragtrack_core.io.footage import Sample
from ragtrack_core.sensors.frame import View
from ragtrack_core.training.corpus import pack_tracks

SHRINK = 4


def poor_camera(track, random):
    """A quarter of the resolution, inverted grey, with noise and the column stripes of an uncorrected sensor."""
    for observation in track.observations:
        grey = cv2.cvtColor(observation.load().rgb, cv2.COLOR_RGB2GRAY)
        small = 200 - 0.6 * cv2.resize(grey, None, fx=1 / SHRINK, fy=1 / SHRINK, interpolation=cv2.INTER_AREA)
        noisy = small + random.normal(0, 10, small.shape) + random.normal(0, 14, small.shape[1])
        yield noisy.clip(0, 255).astype(np.uint8), np.divide(observation.box, SHRINK)


def score(model, clips):
    tracker, measured, protocol = Tracker.load(model), [], metrics.Protocol()
    for name, frames in enumerate(clips):
        boxes = [tracker.start(None, *frames[0]).box, *(tracker.update(None, image).box for image, _ in frames[1:])]
        measured.append(metrics.measure(Run(str(name), boxes=boxes), np.array([[box for _, box in frames]]), protocol))
    return metrics.scores(measured, protocol)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    pack, random = parser.parse_args().data / "train" / "thermal_and_video.zip", np.random.default_rng(0)
    people = [track for track in pack_tracks(pack) if track.set == "mot15" and len(track.observations) >= 30]
    people = [track for track in people if track.observations[0].load().rgb.shape[1] == 768]
    taught = people.pop(0)
    seen = {observation.load for observation in taught.observations}
    for track in people:
        track.observations = [one for one in track.observations if one.load not in seen][:30]
    clips = [list(poor_camera(track, random)) for track in people if len(track.observations) >= 20]
    with TemporaryDirectory() as folder:
        with bag_writer(Path(folder) / "recording") as writer:
            for index, (image, box) in enumerate(poor_camera(taught, random)):
                writer.write_sample(Sample(None, View(image), index / 7, round(index / 7 * 1e9)), box)
        ragtrack(["train", f"{folder}/recording", "--output", f"{folder}/run"])
        print(
            f"{len(taught.observations)} frames to train on; {len(clips)} clips, {sum(map(len, clips))} frames to score"
        )
        print("before", score("small", clips), "after", score(f"{folder}/run/model.safetensors", clips))


if __name__ == "__main__":
    main()
