"""The node that rewrites targets' descriptions: `python -m ragtrack_ros.describer_node`."""

import threading
import time

from ragtrack_ros.tools.build_interfaces import ensure_interfaces

if __name__ == "__main__":
    ensure_interfaces()  # Before the imports that need them.

from ragtrack.msg import Description, Offer
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from ragtrack_core.io.message_types import box_of
from ragtrack_core.live.threads import CHORE_NICENESS, yield_processor
from ragtrack_core.sensors.decode import decode_message
from ragtrack_core.sensors.frame import Frame, size_of
from ragtrack_ros import parameters
from ragtrack_ros.common import process
from ragtrack_ros.common.diagnostics import ERROR, Finding, Reporter
from ragtrack_ros.common.messages import DESCRIPTIONS, OFFERS

_STALE_AFTER = 3.0
_RETRY_LOADING_AFTER = 60.0


class DescriberNode(Node):
    def __init__(self) -> None:
        super().__init__("ragtrack_describer")
        parameters.declare(self, parameters.DESCRIBER)
        self._settings = parameters.read(self, parameters.DESCRIBER)
        self._waiting: dict[str, tuple[float, Offer]] = {}
        self._changed = threading.Condition()
        self._health = Finding("model", "loading", {"accepted": 0, "rejected": 0})
        self._answers = self.create_publisher(Description, DESCRIPTIONS, 10)
        self._reporter = Reporter(self)
        self.create_subscription(Offer, OFFERS, self._on_offer, 16)
        self.create_timer(
            1.0, lambda: self._reporter.publish([self._health]), clock=Clock(clock_type=ClockType.STEADY_TIME)
        )
        threading.Thread(target=self._work, daemon=True).start()

    def _on_offer(self, offer: Offer) -> None:
        """A target's newer offer takes the place of its older one, so that several targets take turns."""
        now = time.monotonic()
        with self._changed:
            self._waiting = {id: entry for id, entry in self._waiting.items() if now - entry[0] < _STALE_AFTER}
            self._waiting[offer.id] = now, offer
            self._changed.notify()

    def _next_offer(self) -> Offer:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting)
            return self._waiting.pop(next(iter(self._waiting)))[1]

    def _work(self) -> None:
        # On idle time alone, a busy robot would never finish loading.
        yield_processor(min(self._settings.niceness, CHORE_NICENESS))
        while True:
            try:
                self._describe_forever()
            except Exception as error:
                self._fail(f"cannot load: {error}")
                time.sleep(_RETRY_LOADING_AFTER)

    def _describe_forever(self) -> None:
        import torch

        from ragtrack_core.language.describer import Describer

        settings = self._settings
        torch.set_num_threads(settings.threads)
        describer = Describer.load(settings.model, settings.device, settings.prompt, settings.server, settings.timeout)
        yield_processor(settings.niceness)
        counts = {"accepted": 0, "rejected": 0}
        self._health = Finding("model", None, {**counts})
        self.get_logger().info(f"describing with {describer.name}")
        while True:
            offer, started = self._next_offer(), time.monotonic()
            try:
                views = {
                    name: decode_message(getattr(offer, name))
                    for name in ("rgb", "thermal")
                    if getattr(offer, name).width
                }
                frame = Frame(views, size_of(next(iter(views.values())).pixels))
                description = describer.describe(frame, box_of(offer.box), offer.words)
            except Exception as error:  # Out of memory, or a server that is down: the next offer may do better.
                self._fail(str(error) or repr(error), offer.id)
                torch.cuda.empty_cache()
            else:
                counts["accepted" if description.accepted else "rejected"] += 1
                self._health = Finding("model", None, {**counts, "seconds": round(time.monotonic() - started, 2)})
                self._answers.publish(Description(id=offer.id, text=description.text if description.accepted else ""))
            time.sleep((time.monotonic() - started) * (1 / settings.duty_cycle - 1))

    def _fail(self, cause: str, id: str = "") -> None:
        self._health = Finding("model", cause, level=ERROR)
        self._reporter.warn("model", cause)
        self._answers.publish(Description(id=id, failure=cause))


def main() -> None:
    process.run(DescriberNode)


if __name__ == "__main__":
    main()
