"""The tracker's services. Their work runs on other threads, so that images keep flowing meanwhile."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ragtrack.srv import RemoveTarget, SetTarget
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_srvs.srv import Trigger

from ragtrack_core.errors import RagtrackError
from ragtrack_core.io.message_types import box_of
from ragtrack_core.live.session import Session
from ragtrack_core.model.text import is_cut
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_ros.common.messages import box_message
from ragtrack_ros.common.process import on_passing_thread

MAX_REQUESTS = 8


class Services:
    def __init__(self, node: Any, session: Callable[[], Session], on_change: Callable[[], None]) -> None:
        self._node, self._session, self._on_change = node, session, on_change
        self._in_progress = 0
        group = ReentrantCallbackGroup()
        for kind, name, handler in (
            (SetTarget, "set_target", self._set_target),
            (Trigger, "clear_target", self._clear_target),
            (RemoveTarget, "remove_target", self._remove_target),
        ):
            node.create_service(kind, name, self._served(handler), callback_group=group)

    def _served(self, handler: Callable[[Any, Any], str]) -> Callable[[Any, Any], Any]:
        async def serve(request: Any, response: Any) -> Any:
            if self._in_progress >= MAX_REQUESTS:
                response.message = f"{MAX_REQUESTS} requests are in progress already"
                return response
            self._in_progress += 1
            done = Future(executor=self._node.executor)
            on_passing_thread(self._work, partial(handler, request, response), response, done)
            await done
            self._in_progress -= 1
            self._on_change()
            return response

        return serve

    def _work(self, handle: Callable[[], str], response: Any, done: Future) -> None:
        try:
            response.message, response.success = handle(), True
        except Exception as error:  # The caller is owed an answer, and the present track must go on.
            response.message = str(error) if isinstance(error, RagtrackError) else repr(error)
        done.set_result(None)
        self._node.executor.wake()

    def _set_target(self, request: SetTarget.Request, response: SetTarget.Response) -> str:
        box = box_of(request.box) if request.box.size_x or request.box.size_y else None
        result = self._session().set_target(request.text, box, nanoseconds(request.stamp), request.add)
        response.id, response.box = result.id, box_message(result.box)
        cut = "; the text is longer than CLIP's context, so its end was cut" if is_cut(result.text) else ""
        return f"following target {result.id}{cut}"

    def _clear_target(self, request: Trigger.Request, response: Trigger.Response) -> str:
        self._session().clear()
        return "no target is followed"

    def _remove_target(self, request: RemoveTarget.Request, response: RemoveTarget.Response) -> str:
        self._session().remove(request.id)
        return f"removed target {request.id}"
