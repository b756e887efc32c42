"""The places in a scene where a kind of thing may be, each with the evidence that it is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ragtrack_core.language.detector import CELLS_ACROSS, Detections
from ragtrack_core.language.judging import judge
from ragtrack_core.language.kinds import SHADOWS, Kind
from ragtrack_core.language.scene import Place, Scene
from ragtrack_core.language.spotter import KINDS as SPOTTED_KINDS
from ragtrack_core.language.spotter import Spot
from ragtrack_core.language.views import cut_out
from ragtrack_core.result import Box

FEW, MANY = CELLS_ACROSS**2, 2 * CELLS_ACROSS**2
UNSEEN = -9.0
"""The detector's logit where it has no box."""
_LEVELS, _LEVELS_IF_SPOTTED = ((0.58, 300), (0.38, 800)), ((0.58, 300), (0.38, 1200))
"""Each tile's share of the picture, and the size of picture from which it is worth the time."""
_LEAST_LOGIT, _BELOW_BEST, _SURE_LOGIT = -4.6, 2.6, -2.0
_LARGE, _LARGE_IF_SPOTTED = 0.1, 0.025
"""Of the picture. A sure find of this size spares finer tiles; sooner where the spotter sees the small ones."""
_LEAST_SPOT, _SURE_SPOT = 0.15, 0.35
_SPOT_WORTH = {"rgb": 4.0, "thermal": 8.0}
"""In the detector's logits, to rank the two detectors' boxes together."""
_SAME = 0.45
_MATCHER_AT_BEST = {"likeness": math.inf, "likeness_lead": math.inf, "shadow_lead": -math.inf}


@dataclass(frozen=True)
class Prospect:
    scene: Scene
    kind: Kind
    place: Place
    first_evidence: dict[str, float]
    """All but the matcher's, which takes a pass of its own."""
    surroundings: Detections

    @cached_property
    def evidence(self) -> dict[str, float]:
        kind, glimpse = self.kind, self.scene.glimpse(self.place)
        logits = self.scene.models.matcher.logits(glimpse, [*kind.members, *kind.rivals, *SHADOWS])
        likeness, rival, shadow = (float(part.max()) for part in np.split(logits, [len(kind.members), -len(SHADOWS)]))
        seen = {"likeness": likeness, "likeness_lead": likeness - rival, "shadow_lead": shadow - likeness}
        return self.first_evidence | seen

    @cached_property
    def probability(self) -> float:
        return self._judged(self.evidence)

    @cached_property
    def ceiling(self) -> float:
        """What the probability cannot exceed, as each piece of evidence pushes the judges only one way."""
        return self._judged(self.first_evidence | _MATCHER_AT_BEST)

    def _judged(self, evidence: dict[str, float]) -> float:
        """The thermal judge has seen only the thermal detector's own kinds, so for others the RGB one has a say."""
        cameras = {self.place.camera} if self.kind.spotted_as else {self.place.camera, "rgb"}
        return max(judge(f"kind_in_{camera}", evidence) for camera in cameras)


class _Query:
    def __init__(self, scene: Scene, kind: Kind) -> None:
        self.scene, self.kind = scene, kind
        self._own, self._rivals = map(scene.models.detector.queries, (kind.members, kind.rivals))
        self._columns = [SPOTTED_KINDS.index(name) for name in (*kind.spotted_as, *kind.spotted_among)]
        self.found = {camera: self._search(camera) for camera in scene.pictures}

    def logits(self, found: Detections) -> np.ndarray:
        return found.logits(self._own).max(1)

    def spots(self, camera: str) -> list[tuple[float, Spot]]:
        spots = self.scene.spots(camera) if self._columns else []
        return [(min(1.0, float(spot.scores[self._columns].sum())), spot) for spot in spots]

    def _search(self, camera: str) -> Detections:
        """On ever finer tiles, until it has a sure find."""
        scene, longest, is_spotted = self.scene, max(self.scene.size), bool(self.kind.spotted_as)
        is_tiled = scene.tiled and (camera == "rgb" or (camera == scene.main and not is_spotted))
        shares, large = [1.0], (_LARGE_IF_SPOTTED if is_spotted else _LARGE) * longest
        found = scene.detections(camera, shares)
        if not is_tiled:
            return found
        for share, least in _LEVELS_IF_SPOTTED if is_spotted else _LEVELS:
            is_sure = (self.logits(found) > _SURE_LOGIT) & (found.boxes[:, 2:].prod(1) > large**2)
            if longest < least or is_sure.any():
                break
            shares.append(share)
            found = scene.detections(camera, shares)
        return found

    def seeds(self) -> list[Place]:
        """Likeliest first."""
        ranked: list[tuple[float, Place]] = []
        for camera, found in self.found.items():
            logits = self.logits(found)
            rows = np.flatnonzero(logits > max(_LEAST_LOGIT, logits.max(initial=UNSEEN) - _BELOW_BEST))
            ranked += [(logits[row], Place(camera, Box(*found.boxes[row].tolist()))) for row in rows]
            ranked += [
                (_LEAST_LOGIT + _SPOT_WORTH[camera] * (score - _LEAST_SPOT), Place(camera, spot.box))
                for score, spot in self.spots(camera)
                if score > _LEAST_SPOT
            ]
        kept: list[Place] = []
        for _, (camera, box) in sorted(ranked, key=lambda one: -one[0])[:200]:
            if min(box.w, box.h) >= 2 and all(box.iou(other.box) < _SAME or other.camera != camera for other in kept):
                kept.append(Place(camera, box))
        return kept

    def _best(self, found: Detections, box: Box) -> tuple[float, float, Box]:
        """Among boxes like this one: the logit, its lead over other kinds, and the box."""
        if not len((like := found.like(box, _SAME)).boxes):
            return UNSEEN, -2.0, box
        logits = self.logits(like)
        best = float(logits.max())
        return best, best - float(like.logits(self._rivals).max()), Box(*like.boxes[logits.argmax()].tolist())

    def prospect(self, place: Place, closer: Detections | None, may_move: bool) -> Prospect:
        (camera, box), found, kind = place, self.found[place.camera], self.kind
        detected, lead, _ = self._best(found, box)
        enlarged, enlarged_lead, tighter = self._best(closer, box) if closer else (detected, lead, box)
        spots = [(score, spot) for score, spot in self.spots(camera) if spot.box.iou(box) > _SAME]
        spotted = max((score for score, _ in spots), default=0.0)
        if may_move and enlarged > max(detected - 1, _LEAST_LOGIT) and (camera == "rgb" or spotted < _SURE_SPOT):
            place = Place(camera, tighter)
        inside = cut_out(self.scene.pictures[camera], place.box, 16).astype(np.float32).reshape(-1, 3)
        darker = inside[inside.sum(1) <= np.percentile(inside.sum(1), 40)]
        evidence = {
            "detected": detected,
            "detected_lead": lead,
            "beside_best": detected - float(self.logits(found).max(initial=UNSEEN)),
            "enlarged": enlarged,
            "enlarged_lead": enlarged_lead,
            "spotted": spotted * bool(kind.spotted_as),
            "spotted_among": spotted * bool(kind.spotted_among),
            "spotted_otherwise": max([spotted, *(float(spot.scores.max()) for _, spot in spots)]) - spotted,
            "unspotted": bool(self._columns) * max(0, 1 - spotted / _SURE_SPOT),
            # A shadow is one flat tone on the ground's.
            "tones": math.log(1 + darker.std(0).mean()),
            "size": math.log(place.box.side),
        }
        around = found[found.shared_with(box) > 0]
        around = Detections.joined([around, closer]) if closer else around
        return Prospect(self.scene, kind, place, evidence, around)


def prospects(
    scene: Scene, kind: Kind, most: int = FEW, direction: tuple[int, int] | None = None, proposed: Sequence[Place] = ()
) -> list[Prospect]:
    """Where there are more than `most`, half are the likeliest and half the furthest in `direction`."""
    query = _Query(scene, kind)
    seeds = query.seeds()
    if direction:
        seeds[most // 2 :] = sorted(seeds[most // 2 : 3 * most], key=lambda one: -np.dot(one.box.centre, direction))
    closer = scene.closer(seeds := [*seeds[:most], *proposed])
    return [query.prospect(place, closer.get(place), may_move=True) for place in seeds]


def prospect_at(scene: Scene, kind: Kind, place: Place) -> Prospect:
    return _Query(scene, kind).prospect(place, scene.closer([place]).get(place), may_move=False)
