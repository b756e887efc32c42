"""The console's link to a tracker node."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from ragtrack.action import FindTarget
from ragtrack.msg import Preview as PreviewMessage
from ragtrack.srv import HoldFrame, RemoveTarget, SetTarget
from rclpy.action import ActionClient
from std_srvs.srv import Trigger

from ragtrack_core.errors import RagtrackError
from ragtrack_core.io.message_types import box_of
from ragtrack_core.language.request import checked_text
from ragtrack_core.live.findings import Findings
from ragtrack_core.live.preview import Preview
from ragtrack_core.result import Box, Candidate
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_core.tracking.wish import Wish
from ragtrack_ros.common.diagnostics import OK
from ragtrack_ros.common.errands import Errands
from ragtrack_ros.common.messages import PREVIEW, box_message, header_message

_SILENT_SECONDS = 3.0
_NOT_RUNNING = "the tracker is not running"


def _findings(message: Any) -> Findings:
    candidates = tuple(Candidate(box_of(one.box), one.confidence, one.doubt) for one in message.candidates)
    return Findings(
        nanoseconds(message.stamp), candidates, tuple(bytes(one.picture.data) for one in message.candidates)
    )


def _settle(reply: Future[None], problem: str | None) -> None:
    if not reply.done():
        reply.set_result(None) if problem is None else reply.set_exception(RagtrackError(problem))


def _problem(response: Any) -> str | None:
    return None if response.success else response.message


class TrackerLink:
    def __init__(self, node: Any) -> None:
        self._node, self._later = node, Errands(node)
        services = {
            SetTarget: "set_target",
            HoldFrame: "hold_frame",
            RemoveTarget: "remove_target",
            Trigger: "clear_target",
        }
        self._clients = {kind: node.create_client(kind, name) for kind, name in services.items()}
        self._finder = ActionClient(node, FindTarget, "find_target")
        self._searches: set[Future[None]] = set()
        self._previews: Any = None
        self._prefix = f"{node.get_namespace()}/ragtrack".lstrip("/")
        self._health: dict[str, tuple[float, str | None]] = {}
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 20)

    def show_to(self, on_preview: Callable[[Preview], object] | None) -> None:
        def subscribe() -> None:
            if self._previews is not None:
                self._node.destroy_subscription(self._previews)
            self._previews = on_preview and self._node.create_subscription(
                PreviewMessage, PREVIEW, lambda message: on_preview(Preview.from_message(message)), 1
            )

        self._later(subscribe)

    def problems(self) -> list[str]:
        now = time.monotonic()
        recent = {name: problem for name, (at, problem) in dict(self._health).items() if now - at < _SILENT_SECONDS}
        problems = [f"{name.split(': ')[-1]}: {problem}" for name, problem in recent.items() if problem]
        if f"{self._prefix}: tracker" in recent:
            return problems
        self._later(self._end_orphaned_searches)
        return [f"{_NOT_RUNNING}, or is still starting.", *problems]

    def set_target(self, wish: Wish, stamp: int, add: bool) -> Future[None]:
        request = SetTarget.Request(text=wish.text, stamp=header_message(stamp, "").stamp, add=add)
        if wish.box is not None:
            request.box = box_message(Box(*map(float, wish.box)))
        if wish.point is not None:
            request.point.x, request.point.y = map(float, wish.point)
        return self._call(SetTarget, request)

    def hold(self, stamp: int) -> Future[None]:
        return self._call(HoldFrame, HoldFrame.Request(stamp=header_message(stamp, "").stamp))

    def remove(self, id: str) -> Future[None]:
        return self._call(RemoveTarget, RemoveTarget.Request(id=checked_text(id)))

    def clear(self) -> Future[None]:
        return self._call(Trigger, Trigger.Request())

    def find(self, text: str, on_findings: Callable[[Findings], object]) -> tuple[Future[None], Callable[[], object]]:
        goal = FindTarget.Goal(text=checked_text(text), start=False)
        reply: Future[None] = Future()
        accepted: Future[Any] = Future()

        def ended(done: Any) -> None:
            on_findings(_findings(result := done.result().result))
            _settle(reply, _problem(result))

        def send() -> None:
            if not self._finder.server_is_ready():
                return _settle(reply, _NOT_RUNNING)
            self._searches = {one for one in self._searches if not one.done()} | {reply}
            sending = self._finder.send_goal_async(goal, lambda news: on_findings(_findings(news.feedback)))
            sending.add_done_callback(lambda done: accepted.set_result(done.result()))

        def cancel() -> None:
            accepted.add_done_callback(lambda done: reply.done() or done.result().cancel_goal_async())

        accepted.add_done_callback(lambda done: done.result().get_result_async().add_done_callback(ended))
        self._later(send)
        return reply, partial(self._later, cancel)

    def _end_orphaned_searches(self) -> None:
        if not self._finder.server_is_ready():
            for reply in self._searches:
                _settle(reply, _NOT_RUNNING)

    def _call(self, kind: Any, request: Any) -> Future[None]:
        reply: Future[None] = Future()

        def call() -> None:
            if not self._clients[kind].service_is_ready():
                return _settle(reply, _NOT_RUNNING)
            self._clients[kind].call_async(request).add_done_callback(
                lambda done: _settle(reply, _problem(done.result()))
            )

        self._later(call)
        return reply

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in (one for one in message.status if one.name.startswith((f"{self._prefix}:", f"{self._prefix}_"))):
            self._health[status.name] = time.monotonic(), None if status.level == OK else status.message
