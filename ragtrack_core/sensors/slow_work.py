"""Checks that take milliseconds are handed to a runner: a live session's is another thread."""

from collections.abc import Callable
from typing import Any

Runner = Callable[..., object]


def at_once(function: Callable[..., object], *arguments: Any) -> None:
    function(*arguments)
