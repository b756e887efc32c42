import re
from pathlib import Path

import psutil


def own_segments(process):
    """Those that it has locked; it also maps the ones that it reads."""
    opened = (str(link.resolve()) for link in Path(f"/proc/{process.pid}/fd").iterdir())
    segments = [Path(name[:-3]) for name in opened if re.fullmatch(r"/dev/shm/fast\w+_[0-9a-f]{16}_el", name)]
    assert segments and all(segment.exists() for segment in segments)
    return segments


def test_a_tracker_that_has_worked_frees_its_shared_memory_and_leaves_the_graph(robot, tiny_weights, scene_frames):
    with robot.running("tracker_node", model=str(tiny_weights), preload_grounder=False) as tracker:
        robot.connect()
        robot.show(*scene_frames[0])
        assert robot.set_target(scene_frames[0][2]).success
        robot.show(*scene_frames[1])
        segments = own_segments(tracker)
    assert tracker.returncode == 0 and not any(segment.exists() for segment in segments)
    robot.until(lambda: not robot.node.count_publishers("ragtrack/status"))


def test_a_node_frees_what_a_dead_one_left_and_nothing_of_the_living(robot):
    with robot.running("gimbal_node") as dead:
        robot.until(lambda: robot.health)
        left = own_segments(dead)
        dead.kill()
        dead.wait()
    living = own_segments(psutil.Process())
    assert all(segment.exists() for segment in left)
    with robot.running("gimbal_node"):
        robot.until(lambda: not any(segment.exists() for segment in left))
    assert all(segment.exists() for segment in living)
