"""Which detection the topics for a single target are about."""

import time
from typing import Any

_STATUS_SECONDS = 1.0


class FirstTarget:
    """Detections leave out a target that is lost. The next in line must not inherit the gimbal and the robot."""

    def __init__(self) -> None:
        self._named, self._named_at = "", -_STATUS_SECONDS
        self._behind: list[str] = []

    def on_status(self, status: Any) -> None:
        self._named, self._named_at = status.id, time.monotonic()

    def among(self, ids: list[str]) -> str | None:
        """The one that the tracker names; failing that the leading one, unless it has been seen behind another."""
        self._behind = list(dict.fromkeys(ids[1:] + self._behind))[:64]
        if not ids:
            return None
        if self._named and time.monotonic() - self._named_at < _STATUS_SECONDS:
            return self._named if self._named in ids else None
        return None if ids[0] in self._behind else ids[0]
