"""A model's answer reduced to one plain sentence under 20 words, or to nothing."""

import re

MAX_WORDS = 19
_PREAMBLE = re.compile(
    r"^(?:(?:in )?(?:the|this) (?:\w+ ){0,3}?(?:image|picture|photo|object|crop)(?: located)?"
    r"(?: (?:in|at) (?:the|this) \w+)*"
    r"(?: is| shows| depicts| features| contains|,)(?: there is)?|(?:this|it|there) is|(?:textual )?description:)\s+",
    re.IGNORECASE,
)
_ABOUT_THE_PICTURE = re.compile(
    r"\b(?:an? |the )?(?:(?:blurry|blurred|pixelated|black and white|gr[ae]yscale|thermal|close-up|very),? )*"
    r"(?:image|picture|photo|photograph|close-up|view) of ",
    re.IGNORECASE,
)
_JUNK = re.compile(
    r"\d+\W+\d+|\d{4}|[<>\[\]{}]|\b(?:bounding|coordinates?|sorry|cannot|can't|unable|image|picture|photo|blur\w*|pixel\w*)\b",
    re.IGNORECASE,
)
_DANGLING = re.compile(
    r"(?:\s+(?:a|an|the|and|or|with|of|in|on|at|to|is|are|that|which|its|his|her|their|while|by|from|as))+$"
)


def clean(answer: str) -> str:
    text = " ".join(re.sub(r"\([^)]*\)|[*\"`]", " ", answer[:2000]).split())
    text = re.split(r"(?<=[.!?])\s", text)[0].rstrip(".!? ").replace(" ,", ",")
    text = _ABOUT_THE_PICTURE.sub("", _PREAMBLE.sub("", text))
    text = re.sub(r",? (?:in|of) (?:the|this) (?:\w+ of the )?(?:image|picture|photo)\b", "", text)
    words = text.split()
    if len(words) > MAX_WORDS:
        text = " ".join(words[:MAX_WORDS])
        text = text.rpartition(",")[0] if text.count(",") and len(text.rpartition(",")[0].split()) > 4 else text
    text = _DANGLING.sub("", text.rstrip(",;: "))
    words = text.lower().split()
    is_repetitive = len(set(words)) < 0.6 * len(words)
    if len(words) < 2 or is_repetitive or _JUNK.search(text) or not text.isascii() or not text.isprintable():
        return ""
    return f"{text[0].upper()}{text[1:]}."
