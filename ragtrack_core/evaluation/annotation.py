"""The paper's two steps, describe and then refine, over a dataset. The texts are model-labelled."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from ragtrack_core.errors import InputError
from ragtrack_core.files import write_text
from ragtrack_core.io.datasets import DESCRIPTION_FILE, Sequence, presence
from ragtrack_core.io.pages import write_page
from ragtrack_core.io.tables import read_text
from ragtrack_core.language.describer import Describer, Subject
from ragtrack_core.language.views import close_up
from ragtrack_core.result import Box
from ragtrack_core.sensors.drawing import data_url
from ragtrack_core.sensors.registration import Registration
from ragtrack_core.sensors.rig import Rig

VERSION = 1
_REVIEWED_A_SEQUENCE = 6


class Journal:
    """One sequence's answers so far, a line each, so that a kill costs one batch at most."""

    def __init__(self, sequence: Sequence, folder: Path, every_frame: bool) -> None:
        self.sequence, self.output = sequence, folder / DESCRIPTION_FILE
        self._path = folder / "visible_description.model-labelled.jsonl"
        self._every_frame = every_frame
        present = presence(sequence.truths).nonzero()[0].tolist()
        self.frames = present if every_frame else present[:1]
        self.texts: dict[int, str] = {}
        # The last piece is empty, or a line that a kill cut short.
        lines = read_text(self._path).split("\n")[:-1] if self._path.is_file() else []
        try:
            for entry in map(json.loads, lines):
                if entry["version"] != VERSION:
                    raise ValueError(f"this release reads version {VERSION}")
                self.texts[entry["frame"]] = entry["text"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self._path} is not an annotation journal ({error}); delete it to start again"
            ) from error
        self._length = sum(len(line.encode()) + 1 for line in lines)

    @property
    def is_someone_elses(self) -> bool:
        """Whether the description file holds text that this journal did not write, such as a correction."""
        if not self.output.is_file():
            return False
        ours = {"", *self.texts.values(), *([self.sequence.label] if self.texts else [])}
        return any(line.strip() not in ours for line in read_text(self.output).splitlines())

    @property
    def waiting(self) -> list[int]:
        return [frame for frame in self.frames if frame not in self.texts]

    def add(self, frame: int, text: str, model: str, objection: str) -> None:
        self.texts[frame] = text
        entry = {"version": VERSION, "frame": frame, "text": text, "labelled_by_model": model, "objection": objection}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.truncate(self._length)
            self._length += file.write(f"{json.dumps(entry)}\n".encode())

    def finish(self) -> None:
        """A frame with no usable text gets the last one, or the class."""
        if not self._every_frame and self.output.is_file() and len(read_text(self.output).splitlines()) > 1:
            return
        text, lines = next(filter(None, map(self.texts.get, self.frames)), self.sequence.label), []
        for frame in range(self.sequence.truths.shape[1] if self._every_frame else 1):
            lines.append(text := self.texts.get(frame) or text)
        write_text(self.output, "\n".join(lines) + "\n")


def _subjects(sequence: Sequence, frames: list[int]) -> Iterator[tuple[int, Subject]]:
    if not frames:
        return
    if sequence.footage is None:
        raise InputError(f"{sequence.folder} has no images")
    rig, wanted = Rig(Registration.aligned(), screened=False), set(frames)
    for index, sample in enumerate(islice(sequence.footage.samples(frames[0]), frames[-1] - frames[0] + 1), frames[0]):
        if index in wanted:
            box = Box(*sequence.truths[0, index].tolist())
            yield index, Subject.of(rig.frame(sample.rgb, sample.thermal), box, sequence.label)


def annotate(describer: Describer, journals: Iterable[Journal], batch: int, progress: Callable[[int], object]) -> None:
    work = ((journal, *item) for journal in journals for item in _subjects(journal.sequence, journal.waiting))
    while items := list(islice(work, batch)):
        subjects = [subject for *_, subject in items]
        for (journal, frame, _), result in zip(items, describer.describe_all(subjects, refine=True), strict=True):
            journal.add(frame, result.text if result.accepted else "", describer.name, result.objection)
        progress(len(items))


def write_review(journals: Iterable[Journal], path: Path, model: str) -> None:
    sequences = {}
    for journal in journals:
        frames = journal.frames[:: -(-len(journal.frames) // _REVIEWED_A_SEQUENCE) or 1]
        sequences[journal.sequence.name] = [
            (frame, data_url(close_up(subject.picture, subject.box, 160, 1.6)), journal.texts.get(frame, ""))
            for frame, subject in _subjects(journal.sequence, frames)
        ]
    write_page(path, "descriptions.html", title="Model-labelled descriptions", model=model, sequences=sequences)
