import threading
from contextlib import closing

import pytest

from ragtrack_core.console.playback import Playback
from ragtrack_core.io import scene
from ragtrack_core.io.footage import Sample
from ragtrack_core.sensors.frame import View


class Film:
    """The made-up scene, which rests on its first frame until it is told to move."""

    rate = scene.RATE

    def __init__(self, frames):
        self.frames, self.index, self.step = frames, 0, 0

    def samples(self):
        for count in range(10**6):
            self.index = min(self.index + self.step, len(self.frames) - 1)
            rgb, thermal, _ = self.frames[self.index]
            # Images that never change would count as a frozen camera.
            yield Sample(View(rgb ^ count % 2), View(thermal ^ count % 2), count / self.rate, 0)


@pytest.fixture
def film(scene_frames):
    return Film(scene_frames)


@pytest.fixture
def playback(tracker, film):
    with closing(Playback(tracker)) as playback:
        ended = threading.Event()
        (player := threading.Thread(target=playback.play, args=(film, ended.is_set))).start()
        yield playback
        ended.set()
        player.join()
