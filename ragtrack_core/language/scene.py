"""One frame as the language models see it. Nothing here depends on a text, so each look serves every text."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ragtrack_core.language import colours, matcher
from ragtrack_core.language.detector import Detections
from ragtrack_core.language.garments import garment_maps
from ragtrack_core.language.matcher import Glimpse
from ragtrack_core.language.models import Models
from ragtrack_core.language.spotter import Spot
from ragtrack_core.language.views import (
    blue_cast,
    close_region,
    cut_out,
    is_colourless,
    is_dark,
    readable,
    roomy_square,
)
from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, grey

_LONGEST = 1920
_CONTEXT = 1.15
_SMALL = 1 / 7
"""Of the picture: smaller things get a closer look."""


class Place(NamedTuple):
    camera: str
    box: Box
    """In the scene's pixels."""


class Scene:
    def __init__(self, models: Models, frame: Frame, tiled: bool = True) -> None:
        """Unless `tiled`, the detector sees each picture only whole, which misses small things."""
        self.tiled = tiled
        self.models, self.size, self._frame_size = models, frame.reduced_size(_LONGEST), frame.size
        raw = {camera: frame.picture(camera, _LONGEST) for camera in frame.views}
        if len(raw) == 2 and is_dark(raw["rgb"]):
            del raw["rgb"]
        self.has_colour = "rgb" in raw and not is_colourless(raw["rgb"])
        self.pictures = {camera: readable(picture, camera) for camera, picture in raw.items()}
        self.main = "rgb" if "rgb" in raw else "thermal"
        self._levels: dict[tuple[str, float], list[Detections]] = {}
        self._spots: dict[str, list[Spot]] = {}
        self._closer: dict[Place, Detections] = {}
        self._glimpses: dict[Place, Glimpse] = {}
        self._palettes: dict[tuple[Place, bytes], colours.Palette] = {}

    @cached_property
    def blue_cast(self) -> np.ndarray | None:
        return blue_cast(self.pictures["rgb"])

    def in_frame(self, box: Box) -> Box:
        return box.clipped(self.size, 1).scaled(self._frame_size[0] / self.size[0], self._frame_size[1] / self.size[1])

    def from_frame(self, box: Box) -> Box:
        return box.scaled(self.size[0] / self._frame_size[0], self.size[1] / self._frame_size[1])

    def detections(self, camera: str, shares: Iterable[float]) -> Detections:
        """On tiles of each of these shares of the picture."""
        for share in (shares := list(shares)):
            if (camera, share) not in self._levels:
                self._levels[camera, share] = self.models.detector.search(self.pictures[camera], share)
        return Detections.joined([tile for share in shares for tile in self._levels[camera, share]])

    def spots(self, camera: str) -> list[Spot]:
        if camera not in self._spots:
            self._spots[camera] = self.models.spotter.spot(grey(self.pictures[camera]))
        return self._spots[camera]

    def closer(self, places: Iterable[Place]) -> dict[Place, Detections]:
        """Around those of these places that are small."""
        small = [place for place in places if place.box.side < _SMALL * max(self.size)]
        if new := [place for place in small if place not in self._closer]:
            found = self.models.detector.look_at([(self.pictures[camera], roomy_square(box)) for camera, box in new])
            self._closer |= zip(new, found, strict=True)
        return {place: self._closer[place] for place in small}

    def glimpse(self, place: Place) -> Glimpse:
        if place not in self._glimpses:
            crop = cut_out(self.pictures[place.camera], close_region(place.box, _CONTEXT), matcher.SIZE)
            self._glimpses[place] = self.models.matcher.see([crop])[0]
        return self._glimpses[place]

    def colour_sample(self, box: Box, around: Detections | None) -> colours.Sample:
        """`around` is what the detector has seen there in RGB, if it has looked."""
        picture, glimpse, region = self.pictures["rgb"], self.glimpse(Place("rgb", box)), close_region(box, _CONTEXT)
        outline = self.models.outliner.in_box(picture, box)
        garments = garment_maps(self.models.detector, around, box, region, colours.SIDE)
        opinions = self.models.matcher.logits(glimpse, colours.PROMPTS)
        return colours.Sample.of(picture, region, box, outline, garments, glimpse.tokens, opinions)

    def palette(self, place: Place, around: Detections) -> colours.Palette:
        # Another text may have had the detector look closer, and so see other garments.
        if (key := (place, around.boxes.tobytes())) not in self._palettes:
            sample = self.colour_sample(place.box, around if place.camera == "rgb" else None)
            self._palettes[key] = colours.Palette(self.models.colours, sample, self.blue_cast)
        return self._palettes[key]
