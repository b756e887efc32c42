"""What a user's text asks for: a kind of object, its attributes, and where it is."""

import re
from dataclasses import dataclass

from ragtrack_core.errors import InputError
from ragtrack_core.language.claims import Claim, analyse
from ragtrack_core.language.kinds import Kind

MAX_TEXT_LENGTH = 1000
_COMMAND = re.compile(
    r"^(?:(?:hey|ok|okay|(?:robot|drone)(?=[,:])|please|now|just|start|go and"
    r"|(?:can|could|would) you|i want(?: you)? to)\b\W*)*"
    r"(?:(?:follow|track|find|locate|watch|chase|select|pursue|show me|look (?:at|for)|search for|go after|focus on"
    r"|lock on(?: ?to)?|stay (?:with|on|behind)|keep (?:an eye on|track of|following|tracking))(?:ing)?\b[\s:,]*)?"
)
_PLACE = r"(?:left|right|top|bottom|upper|lower|middle|cent(?:er|re)|central)(?: ?-?most|[ -]hand)?"
_PLACES = rf"{_PLACE}(?:[ -]{_PLACE})?"
_PICTURE = r"(?: (?:side|edge|corner|part|half))?(?: of the (?:image|frame|picture|screen|view|scene))?"
_TOWARDS = (
    r"(?:(?:that is|who is|which is) )?(?:on|at|in|to|towards?|near|(?:nearest|closest|furthest|farthest)(?: to| on)?)"
)
_POSITION = re.compile(rf"\b{_TOWARDS} (?:the |my |your )?(?:far |very )?({_PLACES}){_PICTURE}\b(?! of| lane)")
_LEADING_POSITION = re.compile(rf"^(?:far )?({_PLACES}) (?=\w)")
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_COUNTED = re.compile(rf"\b({'|'.join(_ORDINALS)}) (.*?) ?from the (left|right|top|bottom)\b")
_SIZE = re.compile(r"\b(largest|biggest|nearest|closest|smallest|furthest|farthest)\b(?: to (?:the camera|me|us))?")
_ARTICLES = re.compile(r"^(?:(?:the|a|an|that|this|my|our|some)\s+)+")
_DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "top": (0, -1), "upper": (0, -1), "bottom": (0, 1), "lower": (0, 1)}


def checked_text(text: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"the text must be a string, not {type(text).__name__}")
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"the text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


@dataclass(frozen=True)
class Request:
    phrase: str
    """The whole description, without command, article and position."""
    kind: Kind
    claims: tuple[Claim, ...] = ()
    direction: tuple[int, int] | None = None
    """Towards which side of the image; (0, 0) is its centre."""
    size: int = 0
    """1 for the largest, -1 for the smallest."""
    rank: int = 0
    """How many to pass over in that direction."""


def _direction(places: str) -> tuple[int, int]:
    steps = [step for word, step in _DIRECTIONS.items() if word in places]
    return sum(x for x, _ in steps), sum(y for _, y in steps)


def parse(text: str) -> Request:
    phrase = _COMMAND.sub("", checked_text(text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").lstrip("\"' "))
    phrase = " ".join(re.sub(r"[^\w', -]|\bplease\b|\bfor me\b", " ", phrase).split()).strip("', ")
    phrase = _ARTICLES.sub("", phrase)
    direction, size, rank = None, 0, 0
    if counted := _COUNTED.search(phrase):
        direction, rank = _direction(counted[3]), _ORDINALS.index(counted[1])
        phrase = _COUNTED.sub(r"\2", phrase)
    elif place := _POSITION.search(phrase) or _LEADING_POSITION.search(phrase):
        direction, phrase = _direction(place[1]), phrase[: place.start()] + phrase[place.end() :]
    elif (extreme := _SIZE.search(phrase)) and not re.match(r" (?:to|from|the)\b", phrase[extreme.end() :]):
        size = -1 if extreme[1] in ("smallest", "furthest", "farthest") else 1
        phrase = phrase[: extreme.start()] + phrase[extreme.end() :]
    phrase = " ".join(phrase.split()).strip(", ")
    if not re.search(r"[^\W\d_]", phrase) or phrase in ("it", "the", "that", "this", "one", "him", "her", "them"):
        raise InputError(f"{text[:60]!r} names no object; say what to follow, as in 'the man in red'")
    return Request(phrase, *analyse(phrase), direction, size, rank)
