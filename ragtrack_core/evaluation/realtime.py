"""Jobs played to the real nodes, by a child process that has ROS."""

import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from multiprocessing import Pipe
from typing import Any, NamedTuple

from ragtrack_core.errors import InputError, RagtrackError
from ragtrack_core.evaluation.replay import Job, Play
from ragtrack_core.evaluation.run import Run


class Setup(NamedTuple):
    nodes: dict[str, dict[str, Any]]
    """The parameters of each node to start, by module. With none, nodes that are running are used."""
    describing: bool
    rate: float


@contextmanager
def real_nodes(setup: Setup, ros_arguments: Sequence[str] = ()) -> Iterator[Play]:
    if find_spec("rclpy") is None:
        raise InputError("--realtime needs ROS 2: source your install, or install this package's `ros` extra")
    ours, theirs = Pipe()
    command = [sys.executable, "-m", "ragtrack_ros.tools.replay", str(theirs.fileno()), "--ros-args", *ros_arguments]
    child = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdout=sys.__stderr__)
    theirs.close()

    def play(jobs: Iterable[Job], progress: Callable[[int], object]) -> Iterator[list[Run]]:
        for job in jobs:
            try:
                ours.send(job)
                outcome = ours.recv()
            except (EOFError, ConnectionError):
                raise RagtrackError("the process that plays to the nodes has ended; its messages are above") from None
            if isinstance(outcome, RagtrackError):
                raise outcome
            progress(len(outcome.boxes))
            yield [outcome]

    try:
        ours.send(setup)
        yield play
    finally:
        child.send_signal(signal.SIGINT)
        child.wait()
        ours.close()
