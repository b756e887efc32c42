"""The newest preview, for viewers who each take one when they are ready for it."""

import asyncio
import time
from contextlib import suppress
from typing import Any

import cv2
import numpy as np

from ragtrack_core.console.link import Link
from ragtrack_core.live.preview import Preview
from ragtrack_core.sensors.drawing import jpeg

SHRINKS = {1: cv2.IMREAD_COLOR, 2: cv2.IMREAD_REDUCED_COLOR_2, 4: cv2.IMREAD_REDUCED_COLOR_4}
_SHRUNK_QUALITY = 45


def described(preview: Preview) -> dict[str, Any]:
    targets = [
        {"id": one.id, "state": str(one.state), "score": float(one.score), "text": one.text, "edge": one.edge}
        | {"box": list(map(float, one.box))}
        for one in preview.results
    ]
    # JavaScript's numbers cannot hold a stamp.
    return {"stamp": str(preview.stamp), "size": preview.size, "cameras": preview.camera_status, "targets": targets}


def pictures(preview: Preview, shrink: int) -> dict[str, bytes]:
    if shrink == 1:
        return preview.pictures
    decoded = {
        name: cv2.imdecode(np.frombuffer(one, np.uint8), SHRINKS[shrink]) for name, one in preview.pictures.items()
    }
    return {name: jpeg(pixels[..., ::-1], _SHRUNK_QUALITY) for name, pixels in decoded.items() if pixels is not None}


class Feed:
    """Belongs to the server's thread."""

    def __init__(self, link: Link) -> None:
        self._link, self._loop, self._changed = link, asyncio.get_running_loop(), asyncio.Event()
        self.viewers = 0
        self.newest: Preview | None = None
        self.arrived_at = 0.0

    def __enter__(self) -> None:
        self.viewers += 1
        if self.viewers == 1:
            self._link.show_to(lambda preview: self._loop.call_soon_threadsafe(self._take, preview))

    def __exit__(self, *_: object) -> None:
        self.viewers -= 1
        if not self.viewers:
            self._link.show_to(None)
            self.newest = None

    async def wait_past(self, shown: Preview | None, seconds: float) -> None:
        if self.newest is shown:
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._changed.wait(), seconds)

    def _take(self, preview: Preview) -> None:
        self.newest, self.arrived_at = preview, time.monotonic()
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()
