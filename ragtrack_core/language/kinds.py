"""Common kinds of things, so that a request for one is held against the others but not against its own synonyms."""

import re
from pathlib import Path
from typing import NamedTuple

_GROUPS = ("vehicle", "aircraft", "animal", "bike", "pet", "plant", "furniture", "luggage")
_SPOTTED_AS = {
    **{kind: (kind,) for kind in ("person", "vehicle", "bird", "animal")},
    # In thermal, a distant aircraft is a few warm pixels whatever its kind.
    **dict.fromkeys(("aircraft", "drone", "airplane", "helicopter"), ("drone", "airplane", "helicopter")),
    **dict.fromkeys(("bicycle", "bike"), ("cycle",)),
    "car": ("vehicle",),
}
_SPOTTED_AMONG = {"truck": "vehicle", "bus": "vehicle", "tractor": "vehicle", "motorcycle": "cycle"}
_MEN, _WOMEN = ("man", "guy", "gentleman", "male"), ("woman", "lady", "female")
OPPOSITES = {
    **dict.fromkeys(_MEN, "woman"),
    **dict.fromkeys(_WOMEN, "man"),
    **dict.fromkeys(("child", "kid", "toddler", "baby"), "adult"),
    **{"adult": "child", "boy": "woman", "girl": "man"},
}


def with_article(words: str) -> str:
    return f"{'an' if words[:1] in 'aeiou' else 'a'} {words}"


class _Entry(NamedTuple):
    groups: list[str]
    synonyms: list[str]
    varieties: list[str]


def _entries() -> dict[str, _Entry]:
    lines = re.findall(r"^([a-z ]+) \((.*)\):([^/\n]*)/?(.*)$", Path(__file__).with_name("kinds.txt").read_text(), re.M)
    return {name: _Entry(*(re.findall(r"[a-z]+", words) for words in rest)) for name, *rest in lines}


_ENTRIES = _entries()
SHADOWS = ("shadow of a person on the ground", "shadow")
VEILS = ("smoke", "fog")
KINDS = tuple(_ENTRIES)
THINGS = tuple(name for name, entry in _ENTRIES.items() if "scenery" not in entry.groups)
_NAMES = {word: name for name, entry in _ENTRIES.items() for word in (name, *entry.synonyms, *entry.varieties)}
_NAMES |= {group: group for group in _GROUPS} | {"men": "person", "women": "person", "children": "person"}


class Kind(NamedTuple):
    noun: str
    """As the user put it."""
    name: str
    """The common kind or group, or the noun itself if it is none."""

    @classmethod
    def of(cls, noun: str) -> "Kind":
        words = noun.split()
        # An English compound is named by its last words, except that a toy tiger is no tiger.
        heads = ["toy"] if {"toy", "stuffed", "plush", "teddy"} & set(words) else [" ".join(words[-2:]), words[-1]]
        return cls(
            noun,
            next(
                (_NAMES[one] for head in heads for one in (head, head[:-1] * (head[-1] == "s")) if one in _NAMES), noun
            ),
        )

    @property
    def is_common(self) -> bool:
        return self.name in _NAMES

    @property
    def is_variety(self) -> bool:
        """Whether the noun says more than the kind."""
        synonyms = _ENTRIES[self.name].synonyms if self.name in _ENTRIES else []
        return self.noun.removesuffix("s") != self.name.removesuffix("s") and self.noun not in synonyms

    @property
    def members(self) -> list[str]:
        """The words that count as this kind."""
        members = [name for name, entry in _ENTRIES.items() if self.name in entry.groups]
        return list(dict.fromkeys([self.name, *[self.noun] * self.is_variety, *members]))

    @property
    def rivals(self) -> list[str]:
        own = {*self.members, *(_NAMES.get(word.removesuffix("'s")) for word in self.noun.split())}
        # A person is mostly clothes and face, and some cars are fairly called trucks.
        own |= (
            {"face"} if self.name == "person" else {"truck"} if self.noun in ("van", "pickup", "ambulance") else set()
        )
        return [name for name in KINDS if name not in own]

    @property
    def spotted_as(self) -> tuple[str, ...]:
        """The thermal detector's kinds that are this one."""
        return _SPOTTED_AS.get(self.name, ())

    @property
    def spotted_among(self) -> tuple[str, ...]:
        """Its kind of which this is a rarer member."""
        is_animal = self.name in _ENTRIES and "animal" in _ENTRIES[self.name].groups and not self.spotted_as
        return ("animal",) if is_animal else (_SPOTTED_AMONG[self.name],) if self.name in _SPOTTED_AMONG else ()
