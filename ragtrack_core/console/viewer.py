"""One open page. It asks for each picture when it has shown the last, so a slow link drops frames and never lags."""

import asyncio
import base64
import json
import struct
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from aiohttp import web

from ragtrack_core.console import feed as feeds
from ragtrack_core.console.link import Link
from ragtrack_core.errors import InputError, RagtrackError
from ragtrack_core.live.findings import Findings
from ragtrack_core.live.preview import Preview
from ragtrack_core.tracking.wish import Wish

_HEARTBEAT_SECONDS = 0.4
_PATIENCE = 60.0
_MOST_COMMANDS = 16


async def outcome(future: Future[Any], seconds: float | None) -> None:
    try:
        # Shielded, since cancelling would reach the tracker's own future.
        await asyncio.wait_for(asyncio.shield(asyncio.wrap_future(future)), seconds)
    except asyncio.TimeoutError:
        raise RagtrackError("the tracker does not answer") from None


class Viewer:
    def __init__(self, socket: web.WebSocketResponse, link: Link, feed: feeds.Feed) -> None:
        self._socket, self._link, self._feed = socket, link, feed
        self._shown: Preview | None = None
        self._unsent: tuple[int, Findings, float] | None = None
        self.cancel_search: Callable[[], object] = bool
        self._tasks: set[asyncio.Task[None]] = set()
        self.stopped_at = -1
        """The number of this page's last stop. That has a connection of its own, and may overtake commands."""

    def take(self, message: dict[str, Any]) -> None:
        if len(self._tasks) >= _MOST_COMMANDS:
            raise InputError(f"more than {_MOST_COMMANDS} commands are waiting")
        self._tasks.add(task := asyncio.create_task(self._serve(message)))
        task.add_done_callback(self._tasks.discard)

    def close(self) -> None:
        self.cancel_search()
        for task in self._tasks:
            task.cancel()

    async def _serve(self, message: dict[str, Any]) -> None:
        problem = ""
        with suppress(ConnectionError):
            try:
                if message["do"] == "next":
                    return await self._send_news(message.get("shrink", 1))
                if message["number"] < self.stopped_at:
                    raise InputError("stopped")
                await outcome(self._carry_out(message), None if message["do"] == "find" else _PATIENCE)
            except RagtrackError as error:
                problem = str(error)
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                problem = f"not a command: {error!r:.100}"
            except Exception as error:  # The operator is owed an answer.
                problem = repr(error)
            await self._send_findings()
            await self._socket.send_json({"number": message.get("number"), "problem": problem})

    def _carry_out(self, command: dict[str, Any]) -> Future[Any]:
        link, name = self._link, command["do"]
        if name == "hold":
            return link.hold(int(command["stamp"]))
        if name == "remove":
            return link.remove(str(command["id"]))
        if name not in ("start", "find", "cancel"):
            raise KeyError(name)
        self.cancel_search()
        if name == "start":
            wish = Wish(command.get("text", ""), command.get("box"), command.get("point")).checked()
            return link.set_target(wish, int(command["stamp"]), bool(command.get("add")))
        ended: Future[Any] = Future()
        if name == "find":
            ended, self.cancel_search = link.find(
                command["text"],
                lambda findings: setattr(self, "_unsent", (command["number"], findings, time.monotonic())),
            )
        else:
            ended.set_result(None)
        return ended

    async def _send_findings(self) -> None:
        unsent, self._unsent = self._unsent, None
        if unsent:
            number, (stamp, candidates, pictures), at = unsent
            shown = [
                {**one._asdict(), "picture": base64.b64encode(picture).decode()}
                for one, picture in zip(candidates, pictures, strict=True)
            ]
            age = time.monotonic() - at
            await self._socket.send_json({"number": number, "stamp": str(stamp), "age": age, "candidates": shown})

    async def _send_news(self, shrink: int) -> None:
        """The length of a JSON text, that text, and the pictures that it lists."""
        asked_at = time.monotonic()
        await self._feed.wait_past(self._shown, _HEARTBEAT_SECONDS)
        await self._send_findings()
        news: dict[str, Any] = {"problems": self._link.problems()}
        pictures: dict[str, bytes] = {}
        if (preview := self._feed.newest) is not self._shown and preview:
            self._shown, pictures = preview, feeds.pictures(preview, shrink)
            lengths = {camera: len(picture) for camera, picture in pictures.items()}
            news["frame"] = feeds.described(preview) | {
                "lengths": lengths,
                "age": time.monotonic() - self._feed.arrived_at,
            }
        text = json.dumps(news | {"waited": time.monotonic() - asked_at}).encode()
        await self._socket.send_bytes(b"".join([struct.pack(">I", len(text)), text, *pictures.values()]))
