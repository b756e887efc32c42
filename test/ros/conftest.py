import pytest

from ragtrack_ros.tools.build_interfaces import ensure_interfaces

pytest.importorskip("rclpy", reason="needs ROS 2, or this package's `ros` extra")
ensure_interfaces()


@pytest.fixture
def robot():
    from robot import Robot

    robot = Robot()
    yield robot
    robot.node.destroy_node()
