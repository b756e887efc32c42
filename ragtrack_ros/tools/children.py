"""Running the nodes as child processes where there is no `ros2 launch`."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def isolate() -> None:
    """Keep this process and its children on this machine, and off the domains that robots usually use."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ["ROS_DOMAIN_ID"] = str(50 + os.getpid() % 50)


@contextmanager
def child_node(
    module: str,
    parameters: dict[str, Any],
    namespace: str = "/",
    log_level: str = "info",
    arguments: Sequence[object] = (),
    **options: Any,
) -> Iterator[subprocess.Popen[bytes]]:
    command = [
        sys.executable,
        "-m",
        f"ragtrack_ros.{module}",
        *map(str, arguments),
        "--ros-args",
        "-r",
        f"__ns:={namespace}",
    ]
    command += ["--log-level", log_level]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    child = subprocess.Popen(command, **options)
    try:
        yield child
    finally:
        child.send_signal(signal.SIGINT)
        try:
            child.wait(15)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
