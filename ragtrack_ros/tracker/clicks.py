"""Clicks on the debug image in rqt_image_view, which publishes them beside the image's topic."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from geometry_msgs.msg import Point

from ragtrack_core.errors import RagtrackError
from ragtrack_core.live.session import Session
from ragtrack_core.result import Result
from ragtrack_core.sensors.drawing import point_in_frame
from ragtrack_core.tracking.wish import Wish
from ragtrack_ros.tracker.outputs import DEBUG_IMAGE, Outputs


class Clicks:
    def __init__(self, node: Any, session: Callable[[], Session], outputs: Outputs) -> None:
        self._log, self._session, self._outputs = node.get_logger(), session, outputs
        for topic in (DEBUG_IMAGE, f"{DEBUG_IMAGE}/compressed"):
            node.create_subscription(Point, f"{topic}_mouse_left", self._on_click, 1)

    def _on_click(self, click: Point) -> None:
        try:
            if (shown := self._outputs.last_shown) is None:
                raise RagtrackError("no debug image has been published")
            stamp, size = shown
            wish = Wish(point=point_in_frame((click.x, click.y), size))
            self._session().set_target(wish, stamp).add_done_callback(self._report)
        except RagtrackError as error:
            self._log.warning(f"ignored a click: {error}")

    def _report(self, reply: Future[Result]) -> None:
        if error := reply.exception():
            self._log.warning(f"ignored a click: {error}")
        else:
            self._log.info(f"following target {reply.result().id}, from a click")
