"""Threads that leave the processor to the camera's frames."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

logger = logging.getLogger(__name__)
NETWORK_NICENESS, CHORE_NICENESS, SEARCH_NICENESS, IDLE_NICENESS = 2, 5, 5, 19
SWITCH_SECONDS = 0.0002
"""A frame takes the interpreter lock dozens of times, and by default waits up to 5 ms for it each time."""
_MOST_NETWORK_THREADS = 6


def yield_processor(niceness: int) -> None:
    """On Linux this lowers the calling thread and those that it starts. At 19 they run only on idle cores."""
    os.setpriority(os.PRIO_PROCESS, 0, max(niceness, os.getpriority(os.PRIO_PROCESS, 0)))
    if niceness >= IDLE_NICENESS:
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def worker(name: str, niceness: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, name, yield_processor, (niceness,))


def network_threads() -> int:
    """All cores but the one for frames: a pass waits for its slowest thread, and that would be the interrupted one."""
    return min(max(1, len(os.sched_getaffinity(0)) - 1), _MOST_NETWORK_THREADS)


class Chores:
    """Work that no frame should wait for, in order, on one thread."""

    def __init__(self) -> None:
        self._worker = worker("chores", CHORE_NICENESS)
        self._last: dict[Callable[..., object], Future[None]] = {}

    def __call__(self, function: Callable[..., object], *arguments: Any) -> Future[None]:
        def run() -> None:
            try:
                function(*arguments)
            except Exception as error:  # Nobody waits for the result, so it would pass unnoticed.
                logger.warning("%s failed: %r", function.__name__, error)

        return self._worker.submit(run)

    def unless_busy(self, function: Callable[..., object], *arguments: Any) -> None:
        """Skip this call if the function's last one has not ended."""
        if function not in self._last or self._last[function].done():
            self._last[function] = self(function, *arguments)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
