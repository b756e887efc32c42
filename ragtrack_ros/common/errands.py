"""Having a node's executor do what another thread wants, since most of rclpy is not safe across threads."""

from collections.abc import Callable
from queue import SimpleQueue
from typing import Any


class Errands:
    def __init__(self, node: Any) -> None:
        self._waiting: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._bell = node.create_guard_condition(self._run)

    def __call__(self, errand: Callable[[], object]) -> None:
        self._waiting.put(errand)
        self._bell.trigger()

    def _run(self) -> None:
        while not self._waiting.empty():
            self._waiting.get()()
