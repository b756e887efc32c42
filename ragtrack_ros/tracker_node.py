"""The lifecycle node that tracks: `python -m ragtrack_ros.tracker_node`."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ragtrack_ros.tools.build_interfaces import ensure_interfaces

if __name__ == "__main__":
    ensure_interfaces()  # Before the imports that need them.

from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from ragtrack_core.errors import InputError, RagtrackError
from ragtrack_core.language.request import checked_text
from ragtrack_core.live import threads
from ragtrack_core.live.session import Session
from ragtrack_core.live.updates import Update
from ragtrack_core.result import Result
from ragtrack_core.sensors.stream import CameraStream
from ragtrack_core.sensors.topics import is_rectified
from ragtrack_core.sensors.transforms import TransformTree
from ragtrack_core.tracking.tracker import Tracker
from ragtrack_ros import parameters
from ragtrack_ros.common import process
from ragtrack_ros.common.camera import Camera
from ragtrack_ros.common.diagnostics import ERROR, WARN, Finding, Reporter
from ragtrack_ros.common.listening import listen_to_tf
from ragtrack_ros.tracker.clicks import Clicks
from ragtrack_ros.tracker.describer_link import DescriberLink
from ragtrack_ros.tracker.finding import FindAction
from ragtrack_ros.tracker.monitor import Monitor
from ragtrack_ros.tracker.outputs import Outputs
from ragtrack_ros.tracker.resumption import SAVE_SECONDS, Resumption
from ragtrack_ros.tracker.services import Services

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class TrackerNode(LifecycleNode):
    """Configuring loads the network; activating subscribes to the cameras; deactivating drops the targets."""

    def __init__(self, **options: Any) -> None:
        super().__init__("ragtrack", **options)
        parameters.declare(self, parameters.TRACKER)
        self.add_on_set_parameters_callback(self._check_parameters)
        self._settings = parameters.read(self, parameters.TRACKER)
        self._tracker: Tracker | None = None
        self._session: Session | None = None
        self._monitor: Monitor | None = None
        self._resumption: Resumption | None = None
        self._cameras: dict[str, Camera] = {}
        self._tree = TransformTree()
        self._tf_subscriptions: list[Any] = []
        self._failure = ""
        self._outputs, self._reporter = Outputs(self), Reporter(self)
        self._describer = DescriberLink(self, self._describe)
        self._chores = threads.Chores()
        self._refuse_impossible_transitions()
        # On the steady clock, so that they run under use_sim_time with no /clock.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(0.2, self._match_cameras, clock=steady)
        self.create_timer(1.0, partial(self._chores.unless_busy, self._report), clock=steady)
        self.create_timer(SAVE_SECONDS, self._save_targets, clock=steady)
        if self._settings.autostart and self.trigger_configure() == SUCCESS:
            self.trigger_activate()
        for interface in (Services, FindAction):
            interface(self, self._active_session, lambda: self._settings.least_confidence)
        Clicks(self, self._active_session, self._outputs)

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        try:
            settings = self._settings = parameters.read(self, parameters.TRACKER)
            self._tracker = process.on_passing_thread(self._load, settings).result()
        except Exception as error:  # rclpy would swallow it without a word.
            return self._failed("configure", error)
        if settings.preload_grounder:
            process.on_passing_thread(self._preload_grounder, self._tracker)
        process.spare_the_collector()
        self._failure = ""
        return SUCCESS

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        assert self._tracker is not None
        settings = self._settings
        estimated = settings.estimate_offset and not settings.thermal_offset
        pairing = {"max_wait": settings.max_wait, "max_skew": settings.max_skew}
        offset = None if estimated else settings.thermal_offset
        session = self._session = Session(self._tracker, self, self._chores, offset=offset, **pairing)
        self._monitor = Monitor(session, self._cameras, settings)
        if settings.resume_folder and settings.policy != "paper":
            self._resumption = Resumption(Path(settings.resume_folder).expanduser(), session)
            self._resumption.restore(self.get_logger())
        try:
            for name in ("rgb", "thermal"):
                if (topic := getattr(settings, f"{name}_topic")) not in ("", "none"):
                    reliability, on_image = getattr(settings, f"{name}_reliability"), partial(session.add_image, name)
                    stream = CameraStream(name == "thermal", is_rectified(self.resolve_topic_name(topic)), self._tree)
                    self._cameras[name] = Camera(self, topic, stream, reliability, settings.queue_depth, on_image)
        except Exception as error:
            self.on_deactivate(state)
            return self._failed("activate", error)
        self.get_logger().info(f"active, on {' and '.join(camera.topic for camera in self._cameras.values())}")
        return SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        if self._session is not None:
            self._session.close()
        if self._resumption is not None:
            self._resumption.keep_only([])
        while self._cameras:
            self._cameras.popitem()[1].close()
        while self._tf_subscriptions:
            self.destroy_subscription(self._tf_subscriptions.pop())
        self._session, self._monitor, self._resumption, self._tree = None, None, None, TransformTree()
        self._outputs.publish_description([])
        return SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        self._tracker = None
        return SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        self.on_cleanup(None)
        self._chores.close()
        super().destroy_node()

    @staticmethod
    def _load(settings: Any) -> Tracker:
        threads.yield_processor(threads.NETWORK_NICENESS)  # The network's own threads inherit it.
        choices = settings.model, settings.device, settings.precision, settings.policy
        options = {"calibration": settings.calibration, "grounder": settings.grounder}
        return Tracker.load(*choices, **options, threads=threads.network_threads())

    def _failed(self, transition: str, error: Exception) -> TransitionCallbackReturn:
        self._failure = f"cannot {transition}: {error}"
        self.get_logger().error(self._failure)
        return FAILURE

    def _refuse_impossible_transitions(self) -> None:
        """rclpy raises on a transition that the present state lacks, which would end the process."""
        service = next(service for service in self.services if service.srv_type is ChangeState)
        change_state = service.callback

        def guarded(request: Any, response: Any) -> Any:
            try:
                return change_state(request, response)
            except RuntimeError as error:
                self.get_logger().warning(f"refused a lifecycle transition: {str(error).split(', at ')[0]}")
                return ChangeState.Response(success=False)

        service.callback = guarded

    def _check_parameters(self, changes: list[Any]) -> SetParametersResult:
        table = {parameter.name: parameter for parameter in parameters.TRACKER}
        try:
            for change in (change for change in changes if change.name in table):
                table[change.name].checked(change.value)
                if self._tracker is not None:
                    raise InputError(f"{change.name} is read when configuring; deactivate and clean up first")
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _active_session(self) -> Session:
        if (session := self._session) is None:
            raise InputError(f"the tracker is not active. {self._failure}".strip())
        return session

    def _preload_grounder(self, tracker: Tracker) -> None:
        try:
            self.get_logger().info(f"the grounder {tracker.grounder.name} is ready")
            process.spare_the_collector()
        except RagtrackError as error:
            self.get_logger().warning(str(error))

    def _describe(self, id: str, text: str) -> None:
        with suppress(InputError):
            self._active_session().describe(id, checked_text(text))

    def on_frame(self, update: Update) -> None:
        self._outputs.publish(update)
        if monitor := self._monitor:
            monitor.record(update)
        if any(result.renewed for result in update.results):
            self._chores.unless_busy(self._describer.offer, update, self._settings.offer_period)
        if self._outputs.wants_debug_image():
            self._chores.unless_busy(self._outputs.publish_debug_image, update)
        if self._outputs.wants_preview():
            self._chores.unless_busy(self._outputs.publish_preview, update)

    def on_silence(self, results: list[Result]) -> None:
        self._outputs.publish_silence(results, self.get_clock().now().to_msg())

    def on_change(self, results: list[Result]) -> None:
        self._outputs.publish_description(results)
        if resumption := self._resumption:
            resumption.keep_only(results)
            self._save_targets()

    def _save_targets(self) -> None:
        if (resumption := self._resumption) and self._session and self._session.results:
            self._chores.unless_busy(resumption.save)

    def on_fault(self, source: str, cause: str) -> None:
        camera = self._cameras.get(source)
        text = f"dropped an image from {camera.topic}: {cause}" if camera else f"a frame failed: {cause}"
        self._reporter.warn(f"{source} error", text)
        if monitor := self._monitor:
            monitor.record_error(source, text)

    def _match_cameras(self) -> None:
        for camera in self._cameras.values():
            camera.match_publishers()
            if self._settings.use_tf and camera.stream.is_calibrated and not self._tf_subscriptions:
                self._tf_subscriptions = listen_to_tf(self, self._tree)

    def _report(self) -> None:
        if (monitor := self._monitor) is None:
            level = ERROR if self._failure else WARN
            self._reporter.publish([Finding("tracker", self._failure or "not active", level=level)])
            return
        describer = self._describer.problem(self._settings.expect_describer)
        unlogged = Finding("describer", describer, {"answers": self._describer.answers}, logged=True)
        self._reporter.publish([*monitor.findings(), unlogged], log=True)


def main() -> None:
    process.run(TrackerNode)


if __name__ == "__main__":
    main()
