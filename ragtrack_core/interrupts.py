"""Ctrl-C, SIGTERM and SIGHUP as one exception, which waits while a result is being written."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_holds: list[list[int]] = []


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.status = 128 + number


def _interrupt(number: int, frame: object = None) -> None:
    if not _holds:
        raise Interrupted(number)
    _holds[0].append(number)


@contextmanager
def interruptible() -> Iterator[None]:
    """For a command's main thread. Signals that are ignored, as under nohup, stay so."""
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, _interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    _holds.append([])
    try:
        yield
    finally:
        arrived = _holds.pop()
    if arrived:
        raise Interrupted(arrived[0])
