"""Sentences made only of what has been measured of a target."""

from itertools import product

import numpy as np

from ragtrack_core.language.checks import Checks
from ragtrack_core.language.claims import Colour, analyse
from ragtrack_core.language.kinds import THINGS, Kind, with_article
from ragtrack_core.language.outfits import WHOLE_BODY, outfits
from ragtrack_core.language.prospects import Prospect, prospect_at
from ragtrack_core.language.scene import Place, Scene

_SURE_KIND, _SURE_COLOUR, _SURE_SHADE, _SURE_THING = 0.5, 0.92, 0.9, 0.96
"""Lower says more, and more that is false."""
_FAINT_PERSON, _CLEAR_LEAD = 0.12, 5
"""The judge doubts that a place holds anything. A target does, so less will do if no other kind comes close."""
_KINDS_TRIED = 3
_LIKE_BARE_LEGS = ("brown", "white", "orange")
_THINGS = ("riding a bicycle", "riding a horse", "with a backpack")


def recognised(scene: Scene, place: Place) -> Kind | None:
    """What kind of thing this is, if any is probable."""
    logits = scene.models.matcher.logits(scene.glimpse(place), THINGS)
    names = dict.fromkeys(["person", *(THINGS[row] for row in np.argsort(-logits)[:_KINDS_TRIED])])
    chances = {name: prospect_at(scene, Kind.of(name), place).probability for name in names}
    # Someone on a bicycle is both, and the person is what is followed.
    person = chances.pop("person")
    other = max(chances, key=chances.__getitem__)
    if person > min(_SURE_KIND, max(_FAINT_PERSON, _CLEAR_LEAD * chances[other])):
        return Kind.of("person")
    return Kind.of(other) if chances[other] > _SURE_KIND else None


def _colour(scene: Scene, prospect: Prospect, part: str) -> str:
    if not scene.has_colour:
        return ""
    palette = scene.palette(prospect.place, prospect.surroundings)
    colour = palette.likeliest(part)
    is_misleading = colour == "blue" and scene.blue_cast is not None
    if is_misleading or (part == "trousers" and colour in _LIKE_BARE_LEGS):
        return ""
    if palette.holds(Colour("", part, (colour,))) > _SURE_COLOUR:
        return colour
    return "dark" if palette.holds(Colour("", part, (), "dark")) > _SURE_SHADE else ""


def measured_sentences(scene: Scene, kind: Kind, prospect: Prospect) -> list[str]:
    """Those that say most come first."""
    if kind.name != "person":
        colour = _colour(scene, prospect, "whole") if kind.name not in ("face", "hand") else ""
        phrases = [f"{colour} {kind.noun}"] * bool(colour) + [kind.noun]
    else:
        box, top = prospect.place.box, _colour(scene, prospect, "top")
        trousers = _colour(scene, prospect, "trousers") if box.h > WHOLE_BODY * box.w else ""
        details = [analyse(f"person {words}")[1][0] for words in _THINGS] if scene.main == "rgb" else []
        chances = Checks(scene, Kind.of("person"), details).each(prospect)
        things = [one.words for one, (_, chance) in zip(details, chances, strict=True) if chance > _SURE_THING]
        endings = product(outfits(top, trousers), [*things[:1], ""])
        phrases = [" ".join(filter(None, [kind.noun, *ending])) for ending in endings]
    return [f"{with_article(phrase).capitalize()}." for phrase in phrases]
