"""How a person's clothes are worded, by the describer and in training alike."""

from ragtrack_core.language.kinds import with_article

WHOLE_BODY = 1.9
"""The least height of a box, in widths, in which a person's legs are likely to be in view."""


def outfits(top: str, trousers: str) -> list[str]:
    """From the colours that are known: the fullest phrase first, and an empty one last."""
    worn = [with_article(f"{top} top")] * bool(top) + [f"{trousers} trousers"] * bool(trousers)
    return [f"in {' and '.join(worn[:count])}" for count in range(len(worn), 0, -1)] + [""]
