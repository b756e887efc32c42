"""What the console needs of a tracker, whether that is in this process or a node."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

from ragtrack_core.live.findings import Findings
from ragtrack_core.live.preview import Preview
from ragtrack_core.tracking.wish import Wish


class Link(Protocol):
    """Each call returns at once, and may call back on any thread. A refusal is a RagtrackError."""

    def show_to(self, on_preview: Callable[[Preview], object] | None) -> None:
        """None while nobody watches, so that no picture is made."""

    def problems(self) -> list[str]:
        """In plain words."""

    def set_target(self, wish: Wish, stamp: int, add: bool) -> Future[Any]: ...

    def find(self, text: str, on_findings: Callable[[Findings], object]) -> tuple[Future[Any], Callable[[], object]]:
        """Search until something fits, and start nothing. Returns the end, and a way to cancel."""

    def hold(self, stamp: int) -> Future[Any]: ...

    def remove(self, id: str) -> Future[Any]: ...

    def clear(self) -> Future[Any]: ...
