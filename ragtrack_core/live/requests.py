"""Numbered requests for targets. However long their searches take, they end as if each had waited for the last."""

from concurrent.futures import Future
from dataclasses import dataclass
from itertools import count
from typing import Any

from ragtrack_core.errors import InputError
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.loop import Loop, check_room
from ragtrack_core.tracking.target import Target

MAX_SEARCHES = 8


@dataclass(eq=False)
class Request:
    number: int
    frame: Frame
    """The one that is being searched."""
    add: bool
    reply: Future[Any]


class Requests:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._numbers = count()
        self._number_of: dict[str, int] = {}
        self.searching: list[Request] = []

    def new(self, frame: Frame, add: bool, reply: Future[Any], searches: bool) -> Request:
        if searches and len(self.searching) >= MAX_SEARCHES:
            raise InputError(f"{MAX_SEARCHES} searches are in progress already")
        request = Request(next(self._numbers), frame, add, reply)
        self.searching += [request] * searches
        return request

    def end_search(self, request: Request) -> bool:
        """Whether it still counts."""
        counts = request in self.searching
        self.searching = [other for other in self.searching if other is not request]
        return counts

    def admit(self, request: Request, target: Target) -> None:
        later = [id for id in self._loop.targets if self._number_of[id] > request.number]
        check_room(len(self._loop.targets if request.add else later))
        if not request.add:
            self.clear(request.number)
        targets = self._loop.targets | {target.id: target}
        self._number_of = {id: self._number_of.get(id, request.number) for id in targets}
        self._loop.targets = {id: targets[id] for id in sorted(targets, key=self._number_of.__getitem__)}

    def clear(
        self, before: float = float("inf"), cause: str = "a later request replaced or cleared the target"
    ) -> None:
        """Undo every request before this number, and answer those that are still searching."""
        self._loop.targets = {id: one for id, one in self._loop.targets.items() if self._number_of[id] > before}
        for request in [request for request in self.searching if request.number < before]:
            self.end_search(request)
            request.reply.set_exception(InputError(f"{cause} during the search"))
