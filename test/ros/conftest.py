import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, or this package's `ros` extra")
pytest.importorskip("ragtrack_ros")  # Builds the messages if they are missing or outdated.


@pytest.fixture
def robot():
    from robot import Robot

    robot = Robot()
    yield robot
    robot.node.destroy_node()
