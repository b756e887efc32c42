"""What the network knows about one target: two templates, a text and its memory."""

from collections.abc import Collection
from dataclasses import dataclass, field

from torch import Tensor

from ragtrack_core.runtime.engine import Engine, Query
from ragtrack_core.tracking.crops import Crops, paired


@dataclass(eq=False)
class Template:
    crops: Crops
    size: tuple[float, float]
    """The target's share of the crop."""
    tokens: dict[tuple[Engine, frozenset[str]], Tensor] = field(default_factory=dict)

    def embedded(self, engine: Engine, cameras: Collection[str]) -> Tensor:
        key = engine, frozenset(cameras)
        if key not in self.tokens:
            self.tokens[key] = engine.embed_template(paired(self.crops, cameras), self.size)
        return self.tokens[key]


class References:
    """Tokens are computed when a template, the text or the set of cameras changes, and not on each frame."""

    def __init__(self, engine: Engine, first: Template, text: str) -> None:
        self.engine = engine
        self.first = self.latest = first
        self.reset()
        self.set_text(text)

    def reset(self) -> None:
        """Forget everything that was computed on a device."""
        self.memory: Tensor | None = None
        self._joined: tuple[object, Tensor] | None = None
        self.first.tokens.clear()
        self.latest.tokens.clear()

    def set_text(self, text: str) -> None:
        self._text_token = self.engine.encode_text(text)
        self.text = text

    def renew(self, template: Template) -> None:
        """A camera that was missing at the start also gets its first template from this one."""
        self.latest = template
        if template.crops.keys() - self.first.crops.keys():
            self.first = Template(template.crops | self.first.crops, self.first.size)

    def query(self, crops: Crops, latest: Template | None = None) -> Query:
        latest = latest or self.latest
        if not latest.crops.keys() >= crops.keys():
            latest = self.first
        key = self.text, self.first, latest, frozenset(crops)
        if self._joined is None or self._joined[0] != key:
            templates = (template.embedded(self.engine, crops) for template in (self.first, latest))
            self._joined = key, self.engine.join_references(self._text_token, *templates)
        memory = self.engine.empty_memory() if self.memory is None else self.memory
        return Query(paired(crops, crops), self._joined[1], memory)
