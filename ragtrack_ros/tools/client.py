"""What a user does with a running tracker: play it a bag, set a target, and listen."""

import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from ragtrack.msg import TrackStatus
from ragtrack.srv import SetTarget

from ragtrack_core.errors import RagtrackError
from ragtrack_core.io.bag_footage import BagFootage
from ragtrack_core.result import Box
from ragtrack_core.sensors.pairing import nanoseconds
from ragtrack_ros.common.diagnostics import ERROR, OK
from ragtrack_ros.common.messages import box_message
from ragtrack_ros.tools.player import Player


class Client(Player):
    def __init__(self, footage: BagFootage) -> None:
        super().__init__(footage)
        self.stamp_processed: int | None = None
        self._health: dict[str, Any] = {}
        self._set_target = self.create_client(SetTarget, "set_target")
        self.create_subscription(TrackStatus, "ragtrack/status", self._on_status, 100)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def wait_for_nodes(self, describer: bool) -> None:
        """Until their diagnostics show them ready, by when discovery is complete in both directions."""
        for name in ("ragtrack: tracker", "ragtrack_describer: model")[: 1 + describer]:
            key = f"{self.get_namespace()}/{name}".lstrip("/")
            self.wait_until(lambda key=key: getattr(self._health.get(key), "level", None) in (OK, ERROR), name, 600)  # type: ignore[misc]
            if self._health[key].level == ERROR:
                raise RagtrackError(self._health[key].message)
        self.wait_for_subscribers()
        self.wait_until(self._set_target.service_is_ready, "the set_target service")

    def set_target(self, box: Box | None, text: str, stamp: int = 0) -> SetTarget.Response:
        """Once the tracker has dealt with what was sent."""
        settled = time.monotonic() + 0.6
        self.wait_until(lambda: time.monotonic() > settled and self.stamp_processed is not None, "a first frame", 10)
        request = SetTarget.Request(text=text, box=box_message(box or Box(0, 0, 0, 0)))
        request.stamp.sec, request.stamp.nanosec = divmod(stamp, 10**9)
        reply = self._set_target.call_async(request)
        self.wait_until(reply.done, "a reply from set_target", 600)
        if not reply.result().success:
            raise RagtrackError(reply.result().message)
        return reply.result()

    def drain(self, seconds: float = 1.0) -> None:
        end = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() > end, "the last results")

    def _on_status(self, status: TrackStatus) -> None:
        if status.cameras:
            self.stamp_processed = nanoseconds(status.header.stamp)

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        self._health.update({status.name: status for status in message.status})
