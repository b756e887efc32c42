"""What a user does with a running tracker: play it footage, set a target, and listen."""

import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from ragtrack.msg import TrackStatus
from ragtrack.srv import SetTarget

from ragtrack_core.errors import RagtrackError
from ragtrack_core.result import Box
from ragtrack_ros.common.diagnostics import ERROR, OK
from ragtrack_ros.common.messages import box_message
from ragtrack_ros.tools.player import Player

_SETTLING_SECONDS = 0.2


class Client(Player):
    def __init__(self) -> None:
        super().__init__()
        self._has_frame = False
        self._health: dict[str, Any] = {}
        self._set_target = self.create_client(SetTarget, "set_target")
        self._change_state = self.create_client(ChangeState, "ragtrack/change_state")
        self._used = False
        self.create_subscription(TrackStatus, "ragtrack/status", self._on_status, 100)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def wait_for_nodes(self, describer: bool) -> None:
        """Until their diagnostics show them ready, by when discovery is complete in both directions."""
        for name in ("ragtrack: tracker", "ragtrack_describer: model")[: 1 + describer]:
            key = f"{self.get_namespace()}/{name}".lstrip("/")
            self.wait_until(lambda key=key: getattr(self._health.get(key), "level", None) in (OK, ERROR), name, 600)  # type: ignore[misc]
            if self._health[key].level == ERROR:
                raise RagtrackError(self._health[key].message)

    def restart_tracker(self) -> None:
        """So that nothing of the last recording carries over to the next."""
        if self._used:
            self._call(self._change_state, ChangeState.Request(transition=Transition(label="deactivate")))
            self._call(self._change_state, ChangeState.Request(transition=Transition(label="activate")))
            self.drain(_SETTLING_SECONDS)
        self._used, self._has_frame = True, False

    def set_target(self, box: Box | None, text: str, stamp: int = 0) -> SetTarget.Response:
        """Once the tracker has dealt with what was sent."""
        self.drain(_SETTLING_SECONDS)
        self.wait_until(lambda: self._has_frame, "a first frame", 10)
        request = SetTarget.Request(text=text, box=box_message(box or Box(0, 0, 0, 0)))
        request.stamp.sec, request.stamp.nanosec = divmod(stamp, 10**9)
        if not (response := self._call(self._set_target, request)).success:
            raise RagtrackError(response.message)
        return response

    def drain(self, seconds: float = 1.0) -> None:
        end = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() > end, "the last results")

    def _call(self, client: Any, request: Any) -> Any:
        self.wait_until(client.service_is_ready, client.srv_name)
        reply = client.call_async(request)
        self.wait_until(reply.done, f"a reply from {client.srv_name}", 600)
        return reply.result()

    def _on_status(self, status: TrackStatus) -> None:
        self._has_frame |= bool(status.cameras)

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        self._health.update({status.name: status for status in message.status})
