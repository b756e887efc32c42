"""A description taken apart into a kind of thing and claims that can each be checked."""

import re
from typing import NamedTuple

from ragtrack_core.language.kinds import THINGS, Kind

COLOURS = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white", "grey")
GREYS = {"black", "white", "grey"}
_HUES = {colour: (colour,) for colour in COLOURS} | {
    **{"gray": ("grey",), "silver": ("grey", "white"), "charcoal": ("grey", "black"), "navy": ("blue", "black")},
    **dict.fromkeys(("violet", "lilac", "lavender"), ("purple",)),
    **dict.fromkeys(("beige", "tan", "khaki", "cream"), ("brown", "white", "yellow")),
    **dict.fromkeys(("teal", "turquoise", "cyan"), ("blue", "green")),
    **dict.fromkeys(("maroon", "burgundy", "crimson", "scarlet"), ("red",)),
    **dict.fromkeys(("gold", "golden", "blond", "blonde", "amber"), ("yellow", "brown", "orange")),
    **dict.fromkeys(("hi-vis", "high-vis", "hi-viz", "high-visibility"), ("yellow", "orange", "green")),
    **{"olive": ("green", "brown"), "lime": ("green", "yellow"), "magenta": ("pink", "purple")},
}
_SHADES = {"dark": "dark", "navy": "dark", "light": "light", "pale": "light"}
_FILLER = {"a", "an", "the", "some", "his", "her", "their", "its", "is", "are", "who", "that", "which", "all"}
_FILLER |= {"bright", "colored", "coloured", "color", "colour", "clothes", "clothing", "outfit", "pair", "very"}
_PARTS = {
    "top": "shirt t-shirt tshirt tee top jacket coat sweater jumper hoodie vest jersey blouse sweatshirt raincoat "
    "parka cardigan pullover dress suit uniform overalls tracksuit wetsuit robe",
    "trousers": "trousers pants jeans shorts skirt leggings slacks bottoms",
    "hat": "hat cap helmet beanie hardhat hood",
}
_PART_OF = {word: part for part, words in _PARTS.items() for word in words.split()}
_PLAIN_GARMENTS = ("shirt", "top", "trousers", "pants", "bottoms")
_SHORT_GARMENTS = ("shorts", "skirt")
_PLAINLY_WORN = {"top": "wearing a shirt", "trousers": "wearing pants", "hat": "wearing a hat"}
_WEARING = {"in", "wearing", "wears", "dressed"}
_HAVING = {"with", "has", "having", "carrying", "carries", "holding", "holds", "riding", "rides", "pushing", "pulling"}
_NEAR = {"near", "by", "beside", "next", "behind", "front", "close", "alongside"}
_DENYING = {"without", "no", "not"}
_LINKS = _WEARING | _HAVING | _NEAR | _DENYING | {"on", "at", "under", "to", "of", "from", "is", "who", "that", "which"}
_RIDDEN = ("bicycle", "bike", "motorcycle", "horse", "skateboard", "camel")
_NOUNS_IN_ING = "building painting duckling ring king wing swing thing railing ceiling dining parking clothing string"
_RIDERS = {"cyclist": "bicycle", "bicyclist": "bicycle", "motorcyclist": "motorcycle"}
_SOMETHING = ("object", "thing", "something")


class Colour(NamedTuple):
    words: str
    part: str
    """`whole`, `top`, `trousers`, `hat` or `carried`."""
    hues: tuple[str, ...]
    """Any one of these will do."""
    shade: str = ""
    shared: bool = False
    """It is one of several colours of the part."""
    denied: bool = False


class Detail(NamedTuple):
    words: str
    sort: str
    """`thing` is worn, carried or ridden; `neighbour` is nearby; `variety` is of a garment; the rest is `manner`."""
    thing: str = ""
    """For a variety, the words that it has to beat."""
    denied: bool = False


Claim = Colour | Detail


def _is_participle(word: str) -> bool:
    return word == "parked" or word.endswith("ing") and word not in _NOUNS_IN_ING.split() and word not in _SOMETHING


def _is_colour(word: str) -> bool:
    return word in _HUES or word in _SHADES


def _clauses(phrase: str) -> list[tuple[list[str], list[str]]]:
    """Each one's linking words and the rest. The first is the head, and has no link."""
    words = re.sub(r"-(?=colou?red|and\b)|(?<=\band)-|(?<=dark)-|(?<=light)-", " ", phrase).replace(",", " , ").split()
    clauses: list[tuple[list[str], list[str]]] = [([], [])]
    for word, following in zip(words, [*words[1:], ""], strict=True):
        links, content = clauses[-1]
        has_noun = any(not (_is_colour(one) or one in _FILLER or _is_participle(one)) for one in content)
        if word in ("and", ",", "or"):
            if has_noun or (links and not _is_colour(following)):
                clauses.append(([] if following in _LINKS or _is_participle(following) else links or ["with"], []))
        elif (word in _LINKS or _is_participle(word)) and (has_noun or len(clauses) > 1):
            if content:
                clauses.append(([word], []))
            else:
                clauses[-1] = [*links, word], content
        elif word not in _FILLER:
            content.append(word)
    return clauses


def _colours(content: list[str], part: str, words: str, denied: bool) -> list[Claim]:
    named = [word for word in content if word in _HUES]
    shade = next((_SHADES[word] for word in content if word in _SHADES), "")
    if not named:
        return [Colour(words, part, (), shade, denied=denied)] if shade else []
    # "Light" before a hue is too loose a word to refuse anything for, and a dark hue often looks black.
    shade = "dark" if shade == "dark" and len(named) == 1 else ""
    hues = [(*_HUES[word], *["black"] * bool(shade)) for word in named]
    return [Colour(words, part, tuple(dict.fromkeys(one)), shade, len(named) > 1, denied) for one in hues]


def _clause_claims(links: list[str], content: list[str], kind: Kind) -> list[Claim]:
    denied = bool(_DENYING & {*links})
    links = ["with" if one == "without" else one for one in links if one not in {"no", "not"} | _FILLER]
    plain = [word for word in content if not _is_colour(word)]
    thing, linked = " ".join(plain), {*links}
    article = ["a"] if plain and not thing.endswith("s") and plain[-1] != "hair" else []
    words, uncoloured = (" ".join([*links, *article, *one]) for one in (content, plain))
    main = "top" if kind.name == "person" else "whole"
    if not plain:
        return _colours(content, main, words, denied) or [Detail(words, "manner", "", denied)] * bool(words)
    if kind.name == "person" and (part := _PART_OF.get(plain[-1])) and not linked & (_HAVING - {"with", "has"}):
        claims = _colours(content, part, words, denied)
        worn = " ".join(["wearing", *article, *plain])
        if part == "hat" and not (denied and claims):
            return [*claims, Detail(worn, "thing", thing, denied)]
        # From afar a jacket cannot be told from a shirt, so beside a colour only a pattern or a leg's length counts.
        says_more = len(plain) > 1 or thing in _SHORT_GARMENTS or not claims
        is_checked = says_more and thing not in _PLAIN_GARMENTS and not (denied and claims)
        return claims + [Detail(worn, "variety", _PLAINLY_WORN[part], denied)] * is_checked
    other = Kind.of(thing)
    if linked & (_HAVING | _WEARING - {"in"}) or ("on" in linked and other.name in _RIDDEN):
        colours = _colours(content, "carried", words, denied)
        return colours if denied and colours else [*colours, Detail(uncoloured, "thing", thing, denied)]
    if linked & (_NEAR | {"in", "on", "under"}) and other.name in THINGS:
        return [Detail(words, "neighbour", " ".join(content), denied)]
    return [Detail(words, "manner", "", denied)]


def analyse(phrase: str) -> tuple[Kind, tuple[Claim, ...]]:
    """`phrase` is in lower case, without command and position."""
    (_, head), *clauses = _clauses(phrase)
    # A last word is the noun even if it names a colour, as an orange or a traffic light does.
    before, last = head[:-1], head[-1:] or [phrase]
    kind = Kind.of(" ".join([word for word in before if not (_is_colour(word) or _is_participle(word))] + last))
    claims = _colours(before, "top" if kind.name == "person" else "whole", " ".join(filter(_is_colour, before)), False)
    claims += [Detail(word, "manner") for word in before if _is_participle(word)]
    clauses += [(["riding"], [_RIDERS[last[0]]])] if last[0] in _RIDERS else []
    for links, content in clauses:
        claims += _clause_claims(links, content, kind)
    return kind, tuple(dict.fromkeys(claims))
