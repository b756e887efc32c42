"""From a text to a box: a detector proposes, CLIP checks the kind and the attributes, and position words choose."""

import math
import threading
from dataclasses import dataclass
from functools import cache

import numpy as np

from ragtrack_core import hub
from ragtrack_core.errors import TargetNotFound
from ragtrack_core.language import clip, colours
from ragtrack_core.language.detector import Detector, Proposal
from ragtrack_core.language.request import COLOURS, SHADES, Request, parse
from ragtrack_core.language.views import close_up, is_colourless, is_dark, readable
from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame

_LONGEST = 1920
_CANDIDATES = 12
_SMALL = 1 / 7
_SURE = 1.2
# Position words choose among those whose confidence is this close to the best.
_PEERS = 1.1
_loading = threading.Lock()


@dataclass(frozen=True)
class _Match:
    box: Box
    confidence: float
    """That it is the kind of thing asked for, in log odds; zero is the threshold."""
    fit: float
    """To the attributes, in the same unit."""
    wrong_colour: bool


def _distinct(proposals: list[Proposal], count: int) -> list[Proposal]:
    kept: list[Proposal] = []
    for proposal in sorted(proposals, key=lambda one: -one.score):
        if len(kept) == count or proposal.score < max(0.3, 0.12 * kept[0].score if kept else 0):
            break
        if all(proposal.box.iou(other.box) < 0.4 for other in kept):
            kept.append(proposal)
    return kept


def _without_parts(matches: list[_Match]) -> list[_Match]:
    """Drops a box that is mostly inside, or around, a better one."""
    kept: list[_Match] = []
    for match in sorted(matches, key=lambda one: -one.confidence):
        if all(match.box.overlap(other.box) < 0.75 * min(match.box.side, other.box.side) ** 2 for other in kept):
            kept.append(match)
    return kept


class Grounder:
    def __init__(self, name: str, device: str) -> None:
        source = hub.DETECTOR if name == "auto" else hub.HubModel(name)
        self.name = source.name
        self._detector, self._clip = Detector(source, device), clip.load_clip(device)
        self._busy = threading.Lock()

    def locate(self, frame: Frame, text: str) -> Box:
        request = parse(text)
        raw = {camera: frame.picture(camera, _LONGEST) for camera in frame.views}
        has_colour = "rgb" in raw and not is_colourless(raw["rgb"]) and not (len(raw) == 2 and is_dark(raw["rgb"]))
        pictures = {camera: readable(picture, camera) for camera, picture in raw.items()}
        main = "thermal" if "rgb" not in raw or (len(raw) == 2 and is_dark(raw["rgb"])) else "rgb"
        size = frame.reduced_size(_LONGEST)
        with self._busy:
            proposals = self._detector.search(pictures, 1, request.noun)
            if max(size) >= 300:
                proposals += self._detector.search(pictures, 0.58, request.noun)
            matches = self._judge(pictures, proposals, request, has_colour)
            if max(size) >= 480 and not any(one.confidence > _SURE and not one.wrong_colour for one in matches):
                proposals += self._detector.search({main: pictures[main]}, 0.38, request.noun)
                matches = self._judge(pictures, proposals, request, has_colour)
        box = _choose(matches, request, size, has_colour)
        return box.clipped(size, 2).scaled(frame.size[0] / size[0], frame.size[1] / size[1])

    def _judge(
        self, pictures: dict[str, np.ndarray], proposals: list[Proposal], request: Request, has_colour: bool
    ) -> list[_Match]:
        candidates = _distinct(proposals, _CANDIDATES)
        if not candidates:
            return []
        longest = max(next(iter(pictures.values())).shape)
        small = [one for one in candidates if one.box.side < _SMALL * longest][:8]
        closer = (
            dict(zip(small, self._detector.look_closer(pictures, small, request.noun), strict=True)) if small else {}
        )
        boxes = [
            closer[one].box if one in closer and closer[one].score > one.score / 2 else one.box for one in candidates
        ]
        scores = np.array([(one.score + closer.get(one, one).score) / 2 for one in candidates])
        seen = self._clip.encode(
            [close_up(pictures[one.camera], box, clip.SIZE) for one, box in zip(candidates, boxes, strict=True)]
        )
        margin = self._clip.logits(seen, [f"a {request.noun}"])[:, 0] - self._clip.best_rival(seen, request.noun)
        confidence = np.log(scores) + 0.3 * margin.clip(-4, 2)
        fit, wrong = np.zeros(len(boxes)), np.zeros(len(boxes), bool)
        if request.phrase != request.noun and (has_colour or not request.colour):
            if has_colour and any(one.camera != "rgb" for one in candidates):
                seen = self._clip.encode([close_up(pictures["rgb"], box, clip.SIZE) for box in boxes])
            phrase, noun = self._clip.logits(seen, [f"a {request.phrase}", f"a {request.noun}"]).T
            fit = 0.5 * (phrase - noun)
            if request.colour:
                colour = SHADES.get(request.colour, request.colour)
                others = [f"a {request.phrase.replace(request.colour, other)}" for other in COLOURS if other != colour]
                lead = phrase - self._clip.logits(seen, others).max(1)
                present = np.array([colours.share(close_up(pictures["rgb"], box, 48, 0.9), colour) for box in boxes])
                fit, wrong = (
                    fit + 0.3 * lead,
                    (present < 0.04) | (lead < np.where((present > 0.2) & (present < 1), -4.5, -2.2)),
                )
        return [
            _Match(*values) for values in zip(boxes, confidence.tolist(), fit.tolist(), wrong.tolist(), strict=True)
        ]


def _choose(matches: list[_Match], request: Request, size: tuple[int, int], has_colour: bool) -> Box:
    matches = _without_parts([match for match in matches if match.confidence > 0])
    if not matches:
        raise TargetNotFound(f"found no {request.noun} in the image")
    best = matches[0].confidence
    matches = [match for match in matches if not match.wrong_colour and match.confidence > best - 2 * _PEERS]
    if not matches:
        raise TargetNotFound(f"no {request.noun} in the image is {request.colour}")
    matches.sort(key=lambda match: -match.confidence - match.fit)
    peers = [m.box for m in matches if m.confidence + m.fit > matches[0].confidence + matches[0].fit - _PEERS]
    if request.size:
        peers.sort(key=lambda box: -request.size * box.side)
    elif request.direction == (0, 0):
        peers.sort(key=lambda box: math.dist(box.centre, (size[0] / 2, size[1] / 2)))
    elif (direction := request.direction) is not None:
        peers.sort(key=lambda box: -np.dot(np.divide(box.centre, size), direction))
    elif request.colour and not has_colour and len(peers) > 1:
        raise TargetNotFound(
            f"the image has no colour to tell {len(peers)} of them apart; say where the {request.noun} is"
        )
    if request.rank >= len(peers):
        raise TargetNotFound(f"found only {len(peers)} matching {request.phrase}")
    return peers[request.rank]


_load_once = cache(Grounder)


def load_grounder(name: str, device: str) -> Grounder:
    with _loading:
        return _load_once(name, device)
