"""How probable it is that each word of a description holds for one thing in a scene."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ragtrack_core.language.claims import GREYS, Claim, Colour, Detail, analyse
from ragtrack_core.language.judging import judge
from ragtrack_core.language.kinds import OPPOSITES, VEILS, Kind
from ragtrack_core.language.prospects import FEW, MANY, UNSEEN, Prospect, prospects
from ragtrack_core.language.scene import Place, Scene
from ragtrack_core.language.views import contrast
from ragtrack_core.result import Box, Candidate

UNCHECKABLE = 0.3
"""For a colour in an image without any: enough to offer the thing as a candidate, and too little to start on it."""
HOPELESS = 0.05
_WORTH_A_LOOK = 0.25
"""A place that cannot reach this probability is not shown to the matcher, unless it is the best. Lower is slower."""
_SEEN_IN_RGB = 0.5
"""From this probability, the words are checked on RGB's own box of what thermal has found."""
_PLAIN_CONTRAST, _PLAIN_VEIL = 40, 3.0
"""The matcher takes any blur for fog. Above this contrast, fog has to lead by this many logits."""
_POSTURES = ("standing", "sitting", "lying down")
_PART_OF_ANOTHER, _SAME = 0.75, 0.4
_NEAR_SIDES = 1.0
"""The gap at which a neighbour is as likely not to be one, in the longer sides of the smaller of the two."""


def _margin(scene: Scene, place: Place, thing: str, others: Sequence[str]) -> dict[str, float]:
    own, *rest = scene.models.matcher.logits(scene.glimpse(place), [thing, *others]).tolist()
    return {"margin": own - max(rest), "likeness": own, "size": math.log(place.box.side)}


def variety_evidence(scene: Scene, prospect: Prospect, kind: Kind) -> dict[str, float]:
    return _margin(scene, prospect.place, kind.noun, [OPPOSITES.get(kind.noun, kind.name)])


def detail_evidence(scene: Scene, prospect: Prospect, kind: Kind, detail: Detail) -> dict[str, float]:
    phrase, name = f"{kind.name} {detail.words}", kind.name
    if detail.sort == "variety":
        return _margin(scene, prospect.place, phrase, [f"{name} {detail.thing}"])
    if detail.sort == "manner":
        others = [f"{name} {one}" for one in _POSTURES if one.split()[0] not in phrase]
        return _margin(scene, prospect.place, phrase, others if len(others) < len(_POSTURES) else [name])
    around, box = prospect.surroundings, prospect.place.box
    touching = around[around.shared_with(box.grown(1.2)) > 0.25 * np.minimum(around.boxes[:, 2:].prod(1), box.side**2)]
    detected = touching.logits(scene.models.detector.queries([detail.thing])).max(initial=UNSEEN)
    return _margin(scene, prospect.place, phrase, [name]) | {"detected": float(detected)}


def _colour_holds(scene: Scene, prospect: Prospect, claim: Colour) -> float | None:
    if scene.has_colour or (scene.main == "rgb" and (not claim.hues or GREYS & set(claim.hues))):
        return scene.palette(prospect.place, prospect.surroundings).holds(claim)
    return None


def _gap(one: Box, other: Box) -> float:
    apart = np.abs(np.subtract(one.centre, other.centre)) - np.add(one[2:], other[2:]) / 2
    return math.hypot(*apart.clip(0)) / min(max(one[2:]), max(other[2:]))


class Checks:
    """One description, held against one scene."""

    def __init__(self, scene: Scene, kind: Kind, claims: Sequence[Claim]) -> None:
        self._scene, self._kind, self._claims = scene, kind, claims
        self._neighbours: dict[str, list[Candidate]] = {}

    def candidates(self, direction: tuple[int, int] | None = None, proposed: Sequence[Place] = ()) -> list[Candidate]:
        """In the scene's pixels, best first."""
        most = MANY if self._claims or direction or self._kind.is_variety else FEW
        found = sorted(prospects(self._scene, self._kind, most, direction, proposed), key=lambda one: -one.ceiling)
        found[1:] = [one for one in found[1:] if one.ceiling > _WORTH_A_LOOK]
        kept: dict[Place, Candidate] = {}
        for one in sorted(found, key=lambda one: -one.probability):
            camera, box = one.place
            shares = (box.overlap(other.box) / min(box.side, other.box.side) ** 2 for other in kept)
            if one.probability > HOPELESS and max(shares, default=0) < _PART_OF_ANOTHER:
                # The other camera is a second witness.
                alike = (other for other in found if other.place.camera != camera and other.place.box.iou(box) > _SAME)
                second = max(alike, key=lambda other: other.probability, default=None)
                support = second.probability if second else 0
                shown = second if second and camera == "thermal" and support > _SEEN_IN_RGB else one
                kept[one.place] = self._judged(shown, 1 - (1 - one.probability) * (1 - support))
        return sorted(kept.values(), key=lambda one: -one.confidence)

    def _judged(self, prospect: Prospect, is_of_kind: float) -> Candidate:
        confidence = weakest = is_of_kind
        doubt = f"may be no {self._kind.name}"
        for words, probability in self.each(prospect):
            confidence *= probability
            if probability < weakest:
                weakest, doubt = probability, words
            if confidence < HOPELESS**2:
                break
        return Candidate(prospect.place.box, confidence, doubt)

    def each(self, prospect: Prospect) -> Iterator[tuple[str, float]]:
        """For each claim, the words for its failure and the probability that it holds."""
        scene, kind = self._scene, self._kind
        # Thermal shows too little to tell a man from a woman, or one make of car from another.
        if kind.is_variety and scene.main == "rgb":
            name = "variety" if kind.noun in OPPOSITES else "manner"
            yield f"may be no {kind.noun}", judge(name, variety_evidence(scene, prospect, kind))
        for claim in self._claims:
            probability = self._holds(prospect, claim)
            if probability is None:
                yield f"cannot be checked for '{claim.words}', as the image has no colour there", UNCHECKABLE
            elif claim.denied:
                yield f"seems to be {claim.words}", 1 - probability
            else:
                yield f"is not {claim.words}", probability

    def _is_veiled(self, prospect: Prospect) -> bool:
        """Where only thermal sees it, RGB may show the colour of smoke."""
        if prospect.place.camera == self._scene.main:
            return False
        box = prospect.place.box
        stands_out = contrast(self._scene.pictures["rgb"], box) > _PLAIN_CONTRAST
        return _margin(self._scene, Place("rgb", box), self._kind.name, VEILS)["margin"] < -_PLAIN_VEIL * stands_out

    def _holds(self, prospect: Prospect, claim: Claim) -> float | None:
        box = prospect.place.box
        if isinstance(claim, Colour):
            return None if self._is_veiled(prospect) else _colour_holds(self._scene, prospect, claim)
        if claim.sort != "neighbour":
            return judge(claim.sort, detail_evidence(self._scene, prospect, self._kind, claim))
        if claim.thing not in self._neighbours:
            self._neighbours[claim.thing] = Checks(self._scene, *analyse(claim.thing)).candidates()
        others = (one for one in self._neighbours[claim.thing] if one.box.iou(box) < 0.7)
        return max((one.confidence / (1 + (_gap(box, one.box) / _NEAR_SIDES) ** 4) for one in others), default=0.0)
