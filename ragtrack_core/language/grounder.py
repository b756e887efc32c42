"""From a text to candidates: detectors propose, and every word is checked."""

from functools import cache

from ragtrack_core import hub
from ragtrack_core.allocator import reuse_freed_memory
from ragtrack_core.language.checks import HOPELESS, Checks
from ragtrack_core.language.models import load_models
from ragtrack_core.language.proposer import Proposer
from ragtrack_core.language.request import parse
from ragtrack_core.language.scene import Place, Scene
from ragtrack_core.result import Candidate
from ragtrack_core.sensors.frame import Frame

_load_proposer = cache(Proposer)


class Grounder:
    """`name` is `auto`, or a zero-shot detector whose boxes are judged as well."""

    def __init__(self, name: str, device: str) -> None:
        self.name = hub.DETECTOR.name if name == "auto" else name
        self.models = load_models(device)
        with self.models.busy:
            self.models.load_all()
            self._proposer = None if name == "auto" else _load_proposer(hub.HubModel(name), device)

    def candidates(self, frame: Frame, text: str) -> list[Candidate]:
        """Best first. Position words play no part."""
        found = self.candidates_in(Scene(self.models, frame), text)
        reuse_freed_memory()
        return found

    def candidates_in(self, scene: Scene, text: str) -> list[Candidate]:
        request = parse(text)
        with self.models.busy:
            boxes = self._proposer.propose(scene.pictures[scene.main], request.kind.noun) if self._proposer else []
            proposed = [Place(scene.main, box.clipped(scene.size, 2)) for box in boxes]
            found = Checks(scene, request.kind, request.claims).candidates(request.direction, proposed)
        # The best of the hopeless stays, to say which word failed.
        found = [one for one in found if one.confidence > HOPELESS] or found[:1]
        return [one._replace(box=scene.in_frame(one.box)) for one in found]
