"""The console's web server, on a thread of its own."""

import asyncio
import json
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any
from urllib.parse import quote

from aiohttp import WSMsgType, web

from ragtrack_core.console.access import HOST, PORT, Access
from ragtrack_core.console.feed import Feed
from ragtrack_core.console.link import Link
from ragtrack_core.console.viewer import Viewer, outcome
from ragtrack_core.errors import InputError, RagtrackError

MAX_VIEWERS, MAX_MESSAGE_BYTES = 16, 8192
_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_WRONG_TOKEN, _TOO_MANY = 4401, 4429
_GREETING_SECONDS, _STOP_SECONDS, _PING_SECONDS = 10.0, 2.0, 20.0


def _object(text: Any) -> dict[str, Any]:
    with suppress(ValueError, TypeError, RecursionError):
        if isinstance(message := json.loads(text), dict):
            return message
    raise InputError("a message is a JSON object")


class Console:
    def __init__(self, link: Link, host: str = HOST, port: int = PORT) -> None:
        self._link, self._access, self._host = link, Access.on(host), host
        self._viewers: dict[Viewer, tuple[object, web.WebSocketResponse]] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, name="console", daemon=True)
        self._thread.start()
        try:
            asyncio.run_coroutine_threadsafe(self._start(port), self._loop).result()
        except OSError as error:
            self.close()
            raise InputError(f"the console cannot listen on {host}:{port}: {error.strerror or error}") from error

    @property
    def url(self) -> str:
        """With the token, in the part that a browser keeps to itself."""
        host = socket.gethostname() if self._host in ("", "0.0.0.0", "::") else self._host
        fragment = f"#{quote(self._access.token, safe='')}" * bool(self._access.token)
        return f"http://{f'[{host}]' if ':' in host else host}:{self._runner.addresses[0][1]}/{fragment}"

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._stop_serving(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    async def _start(self, port: int) -> None:
        @web.middleware
        async def guard(request: web.Request, handler: Callable[..., Any]) -> web.StreamResponse:
            if not self._access.admits_site(request.headers):
                raise web.HTTPForbidden(text="Open the console by the address that it printed.")
            return await handler(request)

        app, self._feed = web.Application(middlewares=[guard], client_max_size=MAX_MESSAGE_BYTES), Feed(self._link)
        app.add_routes([web.get("/live", self._live), web.post("/stop", self._stop), web.get("/{name:.*}", self._file)])
        self._files = {path.name: path for path in _PAGE.iterdir() if path.suffix in _TYPES}
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, self._host, port).start()

    async def _stop_serving(self) -> None:
        await asyncio.gather(*(one.close() for _, one in self._viewers.values()))
        await self._runner.cleanup()

    async def _file(self, request: web.Request) -> web.Response:
        if (path := self._files.get(request.match_info["name"] or "index.html")) is None:
            raise web.HTTPNotFound()
        return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8", headers=_HEADERS)

    async def _stop(self, request: web.Request) -> web.Response:
        try:
            message = _object(await request.read())
        except InputError as error:
            raise web.HTTPBadRequest(text=str(error)) from error
        if not self._access.admits_token(message.get("token")):
            raise web.HTTPForbidden(text="the token is wrong")
        for viewer, (page, _) in self._viewers.items():
            viewer.cancel_search()
            if page == message.get("page") and isinstance(message.get("number"), int):
                viewer.stopped_at = message["number"]
        try:
            await outcome(self._link.clear(), _STOP_SECONDS)
        except RagtrackError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from error
        return web.Response()

    async def _live(self, request: web.Request) -> web.WebSocketResponse:
        live = web.WebSocketResponse(timeout=1, heartbeat=_PING_SECONDS, compress=False, max_msg_size=MAX_MESSAGE_BYTES)
        await live.prepare(request)
        with suppress(InputError, asyncio.TimeoutError):
            greeting = _object((await live.receive(_GREETING_SECONDS)).data)
            if not self._access.admits_token(greeting.get("token")):
                await live.close(code=_WRONG_TOKEN)
            elif len(self._viewers) >= MAX_VIEWERS:
                await live.close(code=_TOO_MANY)
            else:
                await self._serve(live, greeting.get("page"))
        return live

    async def _serve(self, live: web.WebSocketResponse, page: object) -> None:
        self._viewers[viewer := Viewer(live, self._link, self._feed)] = page, live
        try:
            with self._feed:
                async for message in live:
                    if message.type == WSMsgType.TEXT:
                        viewer.take(_object(message.data))
        finally:
            viewer.close()
            del self._viewers[viewer]
