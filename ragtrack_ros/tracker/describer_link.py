"""The tracker's side of the describer: offers out, descriptions in, and never a wait."""

import time
from collections.abc import Callable
from typing import Any

from ragtrack.msg import Description, Offer

from ragtrack_core.language.views import surroundings
from ragtrack_core.live.updates import Update
from ragtrack_ros.common.messages import DESCRIPTIONS, OFFERS, box_message, header_message, image_message

_SLOW_AFTER = 30.0


class DescriberLink:
    def __init__(self, node: Any, on_description: Callable[[str, str], object]) -> None:
        self.answers = 0
        self._on_description = on_description
        self._offers = node.create_publisher(Offer, OFFERS, 16)
        self._offered_at: dict[str, float] = {}
        self._unanswered_since: float | None = None
        self._failure = ""
        node.create_subscription(Description, DESCRIPTIONS, self._on_answer, 10)

    def offer(self, update: Update, period: float) -> None:
        if not self._offers.get_subscription_count():
            self._unanswered_since = None
            return
        now = time.monotonic()
        self._offered_at = {result.id: self._offered_at.get(result.id, -period) for result in update.results}
        for result in update.results:
            if result.renewed and now - self._offered_at[result.id] >= period:
                pictures, box = surroundings(update.frame, result.box)
                header = header_message(update.pair.stamp, update.pair.frame_id)
                images = {camera: image_message(picture, header) for camera, picture in pictures.items()}
                self._offers.publish(Offer(id=result.id, words=update.words[result.id], box=box_message(box), **images))
                self._offered_at[result.id] = now
                self._unanswered_since = self._unanswered_since or now

    def problem(self, expected: bool) -> str | None:
        if not self._offers.get_subscription_count():
            return "no describer is running; tracking goes on with the last text" if expected else None
        if self._unanswered_since and (waited := time.monotonic() - self._unanswered_since) > _SLOW_AFTER:
            return f"the describer is slow: no answer for {waited:.0f} s"
        return f"the describer failed: {self._failure}" if self._failure else None

    def _on_answer(self, answer: Description) -> None:
        self.answers += 1
        self._unanswered_since, self._failure = None, answer.failure
        if answer.text:
            self._on_description(answer.id, answer.text)
