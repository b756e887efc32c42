"""The node that serves the operator's page: `python -m ragtrack_ros.console_node`."""

from ragtrack_ros.tools.build_interfaces import ensure_interfaces

if __name__ == "__main__":
    ensure_interfaces()  # Before the imports that need them.

from rclpy.node import Node

from ragtrack_core.console.server import Console
from ragtrack_core.live.threads import CHORE_NICENESS, yield_processor
from ragtrack_ros import parameters
from ragtrack_ros.common import process
from ragtrack_ros.console.tracker_link import TrackerLink


class ConsoleNode(Node):
    def __init__(self) -> None:
        yield_processor(CHORE_NICENESS)
        super().__init__("ragtrack_console")
        parameters.declare(self, parameters.CONSOLE)
        settings = parameters.read(self, parameters.CONSOLE)
        self._console = Console(TrackerLink(self), settings.host, settings.port)
        # Not logged, since /rosout would carry the token across the network.
        print(f"The console is at {self._console.url}", flush=True)

    def destroy_node(self) -> None:
        self._console.close()
        super().destroy_node()


def main() -> None:
    process.run(ConsoleNode)


if __name__ == "__main__":
    main()
