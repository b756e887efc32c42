import subprocess
import sys

import pytest

# rclpy builds each message that it takes by calling its class from C++, which turns any exception into another.
SIGNALLED_WHILE_TAKING_A_MESSAGE = """
import signal, sys
from rclpy.node import Node
from std_msgs.msg import String
from ragtrack_ros.common import process

class Listener(Node):
    def __init__(self):
        super().__init__("listener")
        self.create_subscription(String, "chatter", lambda message: None, 1)
        publisher, message = self.create_publisher(String, "chatter", 1), String()
        self.create_timer(0.05, lambda: publisher.publish(message))
        build = String.__init__
        String.__init__ = lambda message: (signal.raise_signal(signal.Signals[sys.argv[1]]), build(message))[1]

    def destroy_node(self):
        print("ended in order")

def tool(node):
    while True:
        node.executor.spin_once()

process.run(Listener, tool if sys.argv[2] == "tool" else None)
"""


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("kind", ["node", "tool"])
def test_a_signal_while_a_message_is_taken_ends_the_process_in_order(name, kind):
    command = [sys.executable, "-c", SIGNALLED_WHILE_TAKING_A_MESSAGE, name, kind]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "ended in order\n", "")
