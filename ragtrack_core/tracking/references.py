"""What the network knows about one target: two templates, a text and its memory."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

import cv2
import numpy as np
from torch import Tensor

from ragtrack_core.result import Box
from ragtrack_core.runtime.engine import Answer, Context, Engine, Query
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.crops import TEMPLATE_FACTOR, Crops, cut, paired, square


@dataclass(eq=False)
class Template:
    crops: Crops
    size: tuple[float, float]
    """The target's share of the crop."""
    tokens: dict[tuple[Engine, frozenset[str]], Tensor] = field(default_factory=dict)

    @classmethod
    def cut(cls, frame: Frame, box: Box, cameras: Collection[str], size: int) -> "Template":
        region = square(box.centre, TEMPLATE_FACTOR * box.side)
        return cls(cut(frame, cameras, region, size), (box.w / region.w, box.h / region.h))

    def smeared(self, step: complex) -> "Template":
        """As if the target had moved by this many of its sides during the exposure."""
        side = len(next(iter(self.crops.values())))
        reach = step * side / TEMPLATE_FACTOR / 2
        reach *= min(1, side / 2 / abs(reach))
        half = math.ceil(abs(reach))
        kernel, (x, y) = np.zeros((2 * half + 1,) * 2, np.float32), (round(reach.real), round(reach.imag))
        cv2.line(kernel, (half - x, half - y), (half + x, half + y), 1)
        return Template(
            {name: cv2.filter2D(crop, -1, kernel / kernel.sum()) for name, crop in self.crops.items()}, self.size
        )

    def embedded(self, engine: Engine, cameras: Collection[str]) -> Tensor:
        key = engine, frozenset(cameras)
        if key not in self.tokens:
            self.tokens[key] = engine.embed_template(paired(self.crops, cameras), self.size)
        return self.tokens[key]


class References:
    """Tokens are computed when a template, the text or the set of cameras changes, and not on each frame."""

    engine: Engine

    def __init__(self, first: Template) -> None:
        self.first = self.latest = first
        self._text = ""
        self.reset()

    def reset(self) -> None:
        """Forget everything that was computed on a device."""
        self.memory: Tensor | None = None
        self._joined: tuple[object, Tensor] | None = None
        self._context: tuple[Collection[str], Context] = (), ()
        self.first.tokens.clear()
        self.latest.tokens.clear()

    def use(self, engine: Engine, text: str) -> None:
        if engine is not getattr(self, "engine", None):
            self.reset()
        if text != self._text:
            self._context = (), ()
        self.engine, self._text = engine, text

    def renew(self, template: Template) -> None:
        """A camera that was missing at the start also gets its first template from this one."""
        self.latest = template
        if template.crops.keys() - self.first.crops.keys():
            self.first = Template(template.crops | self.first.crops, self.first.size)

    def keep(self, answer: Answer, cameras: Collection[str]) -> None:
        """Go on from this answer's memory, and from its context in light passes."""
        self.memory, self._context = answer.memory, (cameras, answer.context)

    def has_context(self, cameras: Collection[str]) -> bool:
        return bool(self._context[1]) and set(self._context[0]) == set(cameras)

    def query(self, crops: Crops, latest: Template | None = None, light: bool = False, exact: bool = False) -> Query:
        """Unless `exact`, a single camera takes a single stream where the engine allows that."""
        latest = latest or self.latest
        if not latest.crops.keys() >= crops.keys():
            latest = self.first
        key = self._text, self.first, latest, frozenset(crops)
        if self._joined is None or self._joined[0] != key:
            templates = (template.embedded(self.engine, crops) for template in (self.first, latest))
            self._joined = key, self.engine.join_references(self.engine.encode_text(self._text), *templates)
        memory = self.engine.empty_memory() if self.memory is None else self.memory
        single = len(crops) == 1 and self.engine.has_light_pass and not exact
        pixels = next(iter(crops.values()))[None] if single else paired(crops, crops)
        return Query(pixels, self._joined[1], memory, self._context[1] if light else ())
