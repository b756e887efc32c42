"""The tracker's services. Calls reach the session in the order of their arrival, and are answered when it is done."""

import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from ragtrack.srv import HoldFrame, LoadTarget, RemoveTarget, SaveTarget, SetTarget
from rclpy.qos import QoSProfile
from rclpy.service import Service
from std_srvs.srv import Trigger

from ragtrack_core.errors import InputError, RagtrackError
from ragtrack_core.io.message_types import box_of
from ragtrack_core.live.session import Session
from ragtrack_core.model.text import is_cut
from ragtrack_core.result import Result
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_core.tracking.saved import SavedTarget
from ragtrack_core.tracking.wish import Wish
from ragtrack_ros.common.messages import box_message

MAX_WAITING = 1000
"""Calls to one service that DDS holds; with rclpy's default of 10, the rest of a burst would vanish."""
REPLIES_AT_ONCE, REPLY_SECONDS = 4, 0.025
Pending = tuple[Future[Any], Callable[[Any], dict[str, Any]]]
"""The session's reply, and how it becomes the response's fields."""


class _Sender:
    """Every client of a service is sent all its replies, and by default keeps only the last ten. So after a few, a
    burst goes out slowly enough for them to read."""

    def __init__(self) -> None:
        # Sending can also block until a new client has been discovered.
        self._thread = ThreadPoolExecutor(1, "responses")
        self._drained_at = 0.0

    def send(self, respond: Callable[[], None]) -> None:
        self._thread.submit(self._paced, respond)

    def _paced(self, respond: Callable[[], None]) -> None:
        now = time.monotonic()
        self._drained_at = max(self._drained_at, now) + REPLY_SECONDS
        time.sleep(max(0, self._drained_at - now - REPLIES_AT_ONCE * REPLY_SECONDS))
        respond()


class Services:
    """An executor takes one call from each service by turns, so a `clear_target` would overtake `set_target` calls
    that came before it. And it shows a call's arrival time only to `send_response`. So the callback hands the request
    straight on to that, which is replaced by a method that takes all waiting calls and sorts them."""

    def __init__(self, node: Any, session: Callable[[], Session], least_confidence: Callable[[], float]) -> None:
        self._session, self._least_confidence = session, least_confidence
        self._senders: dict[Any, _Sender] = {}
        self._handlers: dict[Any, Callable[[Any], Pending]] = {}
        for kind, name, handler in (
            (SetTarget, "set_target", self._set_target),
            (RemoveTarget, "remove_target", self._remove_target),
            (Trigger, "clear_target", self._clear_target),
            (HoldFrame, "hold_frame", self._hold_frame),
            (SaveTarget, "save_target", self._save_target),
            (LoadTarget, "load_target", self._load_target),
        ):
            qos = QoSProfile(depth=MAX_WAITING)
            service = node.create_service(kind, name, lambda request, _: request, qos_profile=qos)
            service.send_response = partial(self._serve_waiting, service)
            self._handlers[service], self._senders[service] = handler, _Sender()

    def _serve_waiting(self, service: Any, request: Any, header: Any) -> None:
        calls = [(service, request, header)]
        while len(calls) < MAX_WAITING and (more := [call for call in map(_take, self._handlers) if call[2]]):
            calls += more
        for call in sorted(calls, key=lambda call: call[2].received_timestamp):
            self._serve(*call)

    def _serve(self, service: Any, request: Any, header: Any) -> None:
        def respond(fields: Callable[[], dict[str, Any]]) -> None:
            try:
                response = service.srv_type.Response(success=True, **fields())
            except Exception as error:  # The caller is owed an answer.
                response = service.srv_type.Response(message=failure_message(error))
            Service.send_response(service, response, header)

        try:
            reply, fields = self._handlers[service](request)
        except (RagtrackError, OSError) as error:
            reply, fields = Future(), dict
            reply.set_exception(error)
        reply.add_done_callback(
            lambda done: self._senders[service].send(partial(respond, lambda: fields(done.result())))
        )

    def _set_target(self, request: SetTarget.Request) -> Pending:
        def fields(result: Any) -> dict[str, Any]:
            cut = "; the text is longer than CLIP's context, so its end was cut" if is_cut(result.text) else ""
            return started_fields(result) | {"message": f"following target {result.id}{cut}"}

        box = box_of(request.box) if request.box.size_x or request.box.size_y else None
        point = (request.point.x, request.point.y) if request.point.x or request.point.y else None
        wish = Wish(request.text, box, point, self._least_confidence())
        return self._session().set_target(wish, nanoseconds(request.stamp), request.add), fields

    def _hold_frame(self, request: HoldFrame.Request) -> Pending:
        return self._session().hold(nanoseconds(request.stamp)), lambda _: {"message": "the frame is held for 15 s"}

    def _save_target(self, request: SaveTarget.Request) -> Pending:
        def write(saved: SavedTarget) -> dict[str, Any]:
            saved.save(path)
            return {"message": f"saved target {saved.id} as {path}"}

        path = _absolute(request.path)
        return self._session().saved(request.id or None), write

    def _load_target(self, request: LoadTarget.Request) -> Pending:
        reply = self._session().resume(SavedTarget.load(_absolute(request.path)), request.add)
        return reply, lambda result: {"id": result.id, "message": f"searching for target {result.id}"}

    def _clear_target(self, request: Trigger.Request) -> Pending:
        return self._session().clear(), lambda _: {"message": "no target is followed"}

    def _remove_target(self, request: RemoveTarget.Request) -> Pending:
        return self._session().remove(request.id), lambda _: {"message": f"removed target {request.id}"}


def started_fields(result: Result) -> dict[str, Any]:
    return {"id": result.id, "box": box_message(result.box), "confidence": float(result.confidence)}


def failure_message(error: BaseException) -> str:
    return str(error) if isinstance(error, RagtrackError) else repr(error)


def _absolute(text: str) -> Path:
    """The caller cannot know the node's working folder."""
    if "\0" in text or not (path := Path(os.path.expanduser(text))).is_absolute():
        raise InputError(f"give the file's whole path on the tracker's machine, not {text!r:.200}")
    return path


def _take(service: Any) -> tuple[Any, Any, Any]:
    with service.handle:
        request, header = service.handle.service_take_request(service.srv_type.Request)
    return service, request, header
