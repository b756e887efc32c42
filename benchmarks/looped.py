"""The made-up scene as endless footage, for benchmarks of the real nodes."""

from dataclasses import replace
from itertools import cycle, islice

from ragtrack_core import Box
from ragtrack_core.io import scene


class LoopedScene:
    cameras, rate = ("rgb", "thermal"), 30

    def __init__(self, size, frames):
        clip = [(sample, Box(*box)) for sample, box in islice(scene.samples(size, self.rate), 20)]
        self._clip, self._frames = clip + clip[-2:0:-1], frames

    def box(self, index):
        return self._clip[index % len(self._clip)][1]

    def samples(self, start):
        for index, (sample, _) in enumerate(islice(cycle(self._clip), self._frames)):
            yield replace(sample, time=index / self.rate, stamp=round(1e9 * index / self.rate))
