"""Describes a target in one sentence that holds up as a request, and that finds this target and no other."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ragtrack_core import hub
from ragtrack_core.errors import InputError, TargetNotFound
from ragtrack_core.language.attributes import measured_sentences, recognised
from ragtrack_core.language.backends import Backend, LocalModel, Prompt, ServerModel
from ragtrack_core.language.checks import Checks
from ragtrack_core.language.choice import choose
from ragtrack_core.language.claims import Colour
from ragtrack_core.language.kinds import Kind
from ragtrack_core.language.models import Models, load_models
from ragtrack_core.language.prospects import Prospect, prospect_at
from ragtrack_core.language.request import parse
from ragtrack_core.language.scene import Place, Scene
from ragtrack_core.language.sentences import clean
from ragtrack_core.language.views import close_up, is_colourless, is_dark, readable, surroundings
from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame, View, size_of

# The paper's two prompts, word for word (Li et al. 2026, supplement A).
PAPER_PROMPT = (
    "Describe the object located in the image at <box>({},{},{},{})</box>. Focus on distinctive visual features, "
    "motion patterns, and key identifiers to distinguish it from background elements and distractors. Keep the "
    "description in a continuous sentence under 20 words. Avoid mentioning bounding boxes or coordinates. Do not use "
    "parentheses for explanations."
)
REFINE_PROMPT = (
    "Correcting the textual description of the tracking object. Ensure the final output is a continuous sentence "
    "under 20 words, logically coherent, does not mention bounding boxes, or coordinates terms, and does not use "
    "parentheses for explanations. Do not introduce new details. Output only the integrated description without any "
    "additional text. Textual description: {}"
)
_LEAST_SIDE = 12
_SAME_TARGET = 0.4
_LEAST_KIND, _LEAST_COLOUR, _LEAST_DETAIL = 0.4, 0.8, 0.85
"""For each claim in a model's sentence. Nobody vouches for it as a user does for a request, so the bar is higher."""


@dataclass(frozen=True)
class Description:
    text: str
    objection: str = ""
    """Why the text must not be used."""

    @property
    def accepted(self) -> bool:
        return not self.objection


@dataclass(frozen=True)
class Subject:
    """A target in the camera that shows it best."""

    picture: np.ndarray
    box: Box
    noun: str
    camera: str
    has_colour: bool

    @classmethod
    def of(cls, frame: Frame, box: Box, words: str) -> "Subject":
        pictures, box = surroundings(frame, box)
        if not pictures:
            raise InputError("no camera sees the target")
        dark = "rgb" not in pictures or is_dark(close_up(pictures["rgb"], box, 64, 2.5))
        camera = "thermal" if dark and "thermal" in pictures else "rgb"
        noun = ""
        with suppress(InputError):
            # Only letters reach the prompt, so that a user's text cannot spell a model's control tokens.
            noun = " ".join(re.findall(r"[a-z']+", parse(words).kind.noun)[-3:])
        has_colour = camera == "rgb" and not is_colourless(pictures[camera])
        return cls(readable(pictures[camera], camera), box, noun, camera, has_colour)


class _Study:
    """What is measured of one subject."""

    def __init__(self, models: Models, subject: Subject) -> None:
        frame = Frame({subject.camera: View(subject.picture)}, size_of(subject.picture))
        self._scene, self._subject = Scene(models, frame, tiled=False), subject
        self._place = Place(subject.camera, subject.box)

    @cached_property
    def _kind(self) -> Kind | None:
        """The user's word counts for more than any model's."""
        return Kind.of(self._subject.noun) if self._subject.noun else recognised(self._scene, self._place)

    def _prospect(self, kind: Kind) -> Prospect:
        return prospect_at(self._scene, kind, self._place)

    def checked(self, answer: str) -> Description:
        try:
            request = parse(text := clean(answer))
        except InputError:
            return Description(" ".join(answer.split())[:200], "not a usable sentence")
        kind, prospect = request.kind, self._prospect(request.kind)
        if not (self._kind and kind.name == self._kind.name) and prospect.probability < _LEAST_KIND:
            return Description(text, f"the target may be no {kind.name}")
        kind = Kind.of(kind.name) if kind == self._kind else kind
        chances = list(Checks(self._scene, kind, request.claims).each(prospect))
        bars = [_LEAST_COLOUR if isinstance(claim, Colour) else _LEAST_DETAIL for claim in request.claims]
        bars = [_LEAST_DETAIL] * (len(chances) - len(bars)) + bars
        failures = (words for (words, chance), bar in zip(chances, bars, strict=True) if chance < bar)
        return Description(text, next((f"the target {words}" for words in failures), ""))

    def best(self, guess: Description | None) -> Description:
        """The first sentence that finds the target again, or else the one that says most."""
        measured = measured_sentences(self._scene, self._kind, self._prospect(self._kind)) if self._kind else []
        if not (texts := [*([guess.text] if guess and guess.accepted else []), *measured]):
            return guess or Description("", "nothing can be said of the target for sure")
        finding = (text for text in texts if len(texts) > 1 and self._finds(text))
        return Description(next(finding, texts[0]))

    def _finds(self, text: str) -> bool:
        request = parse(text)
        candidates = Checks(self._scene, request.kind, request.claims).candidates(request.direction)
        try:
            return choose(candidates, request, self._scene.size).box.iou(self._place.box) > _SAME_TARGET
        except TargetNotFound:
            return False


class Describer:
    """Without a `backend`, it says only what it measures."""

    def __init__(self, backend: Backend | None, models: Models, prompt: str) -> None:
        self.name, self._backend, self._models = backend.name if backend else "measured attributes", backend, models
        self._shows_scene = prompt == "paper" or (prompt == "auto" and "qwen" in self.name.lower())

    @classmethod
    def load(
        cls,
        model: str = "auto",
        device: str = "auto",
        prompt: str = "auto",
        server: str = "",
        timeout: float | None = None,
    ) -> "Describer":
        backend: Backend | None = None
        if server:
            backend = ServerModel(server, model, timeout or 20)
        elif model != "auto":
            backend = LocalModel(hub.HubModel(model), device, timeout)
        (models := load_models(device)).load_all()
        return cls(backend, models, prompt)

    def describe(self, frame: Frame, box: Box, words: str = "") -> Description:
        """`words` is the user's own text, which says what kind of thing the target is."""
        return self.describe_all([Subject.of(frame, box, words)])[0]

    def describe_all(self, subjects: Sequence[Subject], refine: bool = False) -> list[Description]:
        """`refine` adds the paper's second step to a model's sentences."""
        large = [subject for subject in subjects if subject.box.side >= _LEAST_SIDE]
        studies = [_Study(self._models, subject) for subject in large]
        guesses = self._guesses(studies, list(map(self._prompt, large)))
        guesses = self._refined(studies, guesses) if refine else guesses
        with self._models.busy:
            best = iter([study.best(guess) for study, guess in zip(studies, guesses, strict=True)])
        too_small = Description("", "the target is too small")
        return [next(best) if subject.box.side >= _LEAST_SIDE else too_small for subject in subjects]

    def _guesses(self, studies: Sequence[_Study], prompts: Sequence[Prompt]) -> list[Description | None]:
        if not (self._backend and prompts):
            return [None] * len(prompts)
        answers = self._backend.answer(prompts)
        with self._models.busy:
            return [study.checked(answer) for study, answer in zip(studies, answers, strict=True)]

    def _refined(self, studies: Sequence[_Study], drafts: list[Description | None]) -> list[Description | None]:
        """A draft stands if its revision fails the checks or brings in new things."""
        sound = {row: draft for row, draft in enumerate(drafts) if draft and draft.accepted}
        prompts = [Prompt(None, REFINE_PROMPT.format(draft.text)) for draft in sound.values()]
        results = list(drafts)
        for (row, draft), revised in zip(
            sound.items(), self._guesses([studies[row] for row in sound], prompts), strict=True
        ):
            assert revised is not None
            old, new = (set(re.findall(r"[a-z]{4,}", one.text.lower())) for one in (draft, revised))
            results[row] = revised if revised.accepted and len(new - old) <= 1 and 2 * len(new) > len(old) else draft
        return results

    def _prompt(self, subject: Subject) -> Prompt:
        x, y, w, h = subject.box
        if self._shows_scene:
            return Prompt(subject.picture, PAPER_PROMPT.format(*map(round, (x, y, x + w, y + h))))
        # A small model echoes coordinates, and names the wrong thing unless it is told what it is looking at.
        picture, noun = close_up(subject.picture, subject.box, 512, 1.4), subject.noun
        if not noun:
            return Prompt(picture, "Write a short caption for this image.")
        if subject.has_colour:
            return Prompt(picture, f"Describe the {noun} in one sentence, including its color.", f"The {noun} is")
        return Prompt(picture, f"What does the {noun} look like?", "The image shows a")
