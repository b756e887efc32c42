"""The `find_target` action."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ragtrack.action import FindTarget
from ragtrack.msg import Candidate
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from sensor_msgs.msg import CompressedImage

from ragtrack_core.errors import RagtrackError
from ragtrack_core.live.findings import Findings
from ragtrack_core.live.session import Session
from ragtrack_core.live.watch import Watch
from ragtrack_ros.common.errands import Errands
from ragtrack_ros.common.messages import box_message, byte_array, header_message
from ragtrack_ros.tracker.services import failure_message, started_fields


def _fields(findings: Findings) -> dict[str, Any]:
    header = header_message(findings.stamp, "")
    candidates = [
        Candidate(
            box=box_message(box),
            confidence=float(confidence),
            doubt=doubt,
            picture=CompressedImage(header=header, format="jpeg", data=byte_array(picture)),
        )
        for (box, confidence, doubt), picture in zip(findings.candidates, findings.pictures, strict=True)
    ]
    return {"stamp": header.stamp, "candidates": candidates}


class FindAction:
    def __init__(self, node: Any, session: Callable[[], Session], least_confidence: Callable[[], float]) -> None:
        self._session, self._least_confidence = session, least_confidence
        self._watches: dict[bytes, Watch] = {}
        self._tell = Errands(node)
        options = {"cancel_callback": self._cancel, "callback_group": ReentrantCallbackGroup()}
        self._server = ActionServer(node, FindTarget, "find_target", self._execute, **options)

    def _cancel(self, goal: Any) -> CancelResponse:
        with suppress(KeyError, RagtrackError):
            self._session().cancel(self._watches[bytes(goal.goal_id.uuid)])
        return CancelResponse.ACCEPT

    async def _execute(self, goal: Any) -> FindTarget.Result:
        wanted, ended, key = goal.request, Future(), bytes(goal.goal_id.uuid)

        def feed_back(findings: Findings) -> None:
            self._tell(lambda: goal.publish_feedback(FindTarget.Feedback(**_fields(findings))))

        try:
            least = wanted.least_confidence or self._least_confidence()
            watch = self._watches[key] = Watch(
                wanted.text, wanted.time_limit, least, wanted.start, wanted.add, feed_back
            )
            self._session().watch(watch).add_done_callback(lambda _: self._tell(partial(ended.set_result, None)))
            if goal.is_cancel_requested:
                self._cancel(goal)
            await ended
            started = watch.reply.result()
        except Exception as error:  # The caller is owed an answer.
            goal.canceled() if goal.is_cancel_requested else goal.abort()
            findings = self._watches[key].findings if key in self._watches else Findings()
            return FindTarget.Result(message=failure_message(error), **_fields(findings))
        finally:
            self._watches.pop(key, None)
        goal.succeed()
        if started is None:
            message = "choose a candidate, and give its box and this stamp to set_target"
            return FindTarget.Result(success=True, message=message, **_fields(watch.findings))
        fields = started_fields(started) | _fields(watch.findings)
        return FindTarget.Result(success=True, message=f"following target {started.id}", **fields)
