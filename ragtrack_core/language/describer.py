"""Describes a target in one sentence, and checks the sentence against the target before anyone uses it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ragtrack_core import hub
from ragtrack_core.errors import InputError
from ragtrack_core.language import clip, colours
from ragtrack_core.language.backends import Backend, LocalModel, Prompt, ServerModel
from ragtrack_core.language.request import COLOURS, parse
from ragtrack_core.language.sentences import clean
from ragtrack_core.language.views import close_up, is_colourless, is_dark, readable, surroundings
from ragtrack_core.result import Box
from ragtrack_core.sensors.frame import Frame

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
            noun = " ".join(re.findall(r"[a-z']+", parse(words).noun)[-3:])
        return cls(
            readable(pictures[camera], camera), box, noun, camera == "rgb" and not is_colourless(pictures[camera])
        )


class Describer:
    def __init__(self, backend: Backend, judge: clip.Clip, prompt: str) -> None:
        self.name, self._backend, self._clip = backend.name, backend, judge
        self._shows_scene = prompt == "paper" or (prompt == "auto" and "qwen" in backend.name.lower())

    @classmethod
    def load(
        cls,
        model: str = "auto",
        device: str = "auto",
        prompt: str = "auto",
        server: str = "",
        timeout: float | None = None,
    ) -> "Describer":
        source = hub.DESCRIBER if model == "auto" else hub.HubModel(model)
        backend = ServerModel(server, model, timeout or 20) if server else LocalModel(source, device, timeout)
        return cls(backend, clip.load_clip(device), prompt)

    def describe(self, frame: Frame, box: Box, words: str = "") -> Description:
        """`words` is the user's own text, which says what kind of thing the target is."""
        return self.describe_all([Subject.of(frame, box, words)])[0]

    def describe_all(self, subjects: Sequence[Subject]) -> list[Description]:
        large = [subject for subject in subjects if subject.box.side >= _LEAST_SIDE]
        answers = iter(self._backend.answer([self._prompt(subject) for subject in large]) if large else ())
        return [
            self.check(subject, next(answers))
            if subject.box.side >= _LEAST_SIDE
            else Description("", "the target is too small")
            for subject in subjects
        ]

    def refine_all(self, subjects: Sequence[Subject], drafts: Sequence[Description]) -> list[Description]:
        """The paper's second step. A draft stands if its revision fails the checks or brings in new things."""
        texts = [draft.text for draft in drafts if draft.accepted]
        answers = iter(
            self._backend.answer([Prompt(None, REFINE_PROMPT.format(text)) for text in texts]) if texts else ()
        )
        results = []
        for subject, draft in zip(subjects, drafts, strict=True):
            revised = self.check(subject, next(answers)) if draft.accepted else draft
            old, new = (set(re.findall(r"[a-z]{4,}", one.text.lower())) for one in (draft, revised))
            results.append(revised if revised.accepted and len(new - old) <= 1 and 2 * len(new) > len(old) else draft)
        return results

    def check(self, subject: Subject, answer: str) -> Description:
        text = clean(answer)
        if not subject.has_colour:
            text = clean(
                re.sub(
                    rf"\b(?:{'|'.join(COLOURS)}|gray)\b(?: and|-colou?red| colou?r(?:ed)?|,)?",
                    "",
                    text,
                    flags=re.IGNORECASE,
                )
            )
        if not text:
            return Description(" ".join(answer.split())[:200], "not a usable sentence")
        target = close_up(subject.picture, subject.box, 64, 1.5)
        if absent := [
            colour
            for colour in COLOURS
            if re.search(rf"\b{colour}\b", text.lower()) and colours.share(target, colour) < 0.02
        ]:
            return Description(text, f"the target has no {absent[0]}")
        seen = self._clip.encode([close_up(subject.picture, subject.box, clip.SIZE)])
        thing = text[0].lower() + text[1:-1]
        fit, named = self._clip.logits(seen, [thing, f"a {subject.noun or 'thing'}"])[0]
        # The user's word counts for more than CLIP's idea of what the target is.
        rival = self._clip.best_rival(seen, text[:-1])[0]
        if fit < (max(rival - 1, named - 0.5) if subject.noun else rival + 1):
            return Description(text, "it does not match the target")
        return Description(text)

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
