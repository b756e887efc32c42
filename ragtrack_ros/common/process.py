"""Starting and ending a node's process."""

import gc
import logging
import os
import re
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NoReturn

import cv2
import rclpy
from rclpy.action import ActionClient, ActionServer
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode
from rclpy.signals import SignalHandlerOptions

from ragtrack_core.allocator import reuse_freed_memory
from ragtrack_core.errors import InputError, RagtrackError
from ragtrack_core.live.threads import SWITCH_SECONDS
from ragtrack_ros.common import dds, segments


class _RosLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logger = rclpy.logging.get_logger("ragtrack")
        if record.levelno >= logging.WARNING:
            logger.warning(record.getMessage())
        else:
            logger.info(record.getMessage())


def on_passing_thread(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """Run torch work beside the tracking thread, on one that then ends.

    Each thread that has used torch keeps OpenMP workers. While those outnumber the cores, libgomp stops spinning
    between operations, which slows the tracker's step on a CPU by a fifth.
    """
    future: Future[Any] = Future()

    def work() -> None:
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def spare_the_collector() -> None:
    """A full collection walks every object of the libraries loaded so far, which takes several frames' time."""
    gc.freeze()


def _startup_fault(text: str) -> str:
    """rcl's message, without its places in rcl's source."""
    text = " ".join(re.sub(r",? at \S+\.c(pp)?:\d+", "", text).split())
    return f'{text}. Write an empty text as "", or remove the line' if "No value at line" in text else text


def start_ros() -> None:
    os.environ.update(dds.profile_variables(os.environ))
    segments.remove_abandoned()
    reuse_freed_memory()
    cv2.setNumThreads(1)  # On images this small, its workers only spin.
    sys.setswitchinterval(SWITCH_SECONDS)
    # rclpy's own handlers would shut the context down under the tracking thread's feet.
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(_startup_fault(str(error))) from error


class _Stop:
    """Ctrl-C or SIGTERM. It interrupts loading and tools, and lets a spinning node finish its callback."""

    def __init__(self) -> None:
        self.asked, self.interrupts = False, True
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    def _on_signal(self, *_: object) -> None:
        self.asked = True
        if self.interrupts:
            raise KeyboardInterrupt


def _destroy(node: Any) -> None:
    """rclpy leaves a node's actions and state machine, which keep it in the graph and hold its shared memory."""
    node.destroy_node()
    for waitable in list(node.waitables):
        if isinstance(waitable, ActionClient | ActionServer):
            waitable.destroy()
    if isinstance(node, LifecycleNode):
        node._state_machine.destroy_when_not_in_use()


def run(create_node: Callable[[], Any], main: Callable[[Any], None] | None = None) -> NoReturn:
    """Spin a node, or call `main` with it, until Ctrl-C."""
    node, status, stop = None, 0, _Stop()
    try:
        start_ros()
        core = logging.getLogger("ragtrack_core")
        core.addHandler(_RosLog())
        core.setLevel(logging.INFO)
        core.propagate = False
        node = create_node()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        if main:
            main(node)
        else:
            stop.interrupts = False
            while not stop.asked:
                executor.spin_once(timeout_sec=0.5)
    except RagtrackError as error:
        print(f"ragtrack: {error}", file=sys.stderr)
        status = 1
    except BaseException:
        # An interrupt that passes through rclpy's C++ comes out as another exception.
        if not stop.asked:
            raise
    # `ros2 launch` passes on the Ctrl-C that the terminal has already sent.
    stop.interrupts = False
    if node is not None:
        _destroy(node)
    rclpy.try_shutdown()
    sys.stdout.flush()
    # A model may be in mid-call on another thread, which Python's own exit would wait for or abort on.
    os._exit(status)
