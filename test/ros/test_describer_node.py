from itertools import cycle

from ragtrack.msg import Description

from ragtrack_ros.common.messages import DESCRIPTIONS


def test_descriptions_arrive_and_a_killed_describer_stops_nothing(robot, scene_frames):
    with robot.running("tracker_node"), robot.running("describer_node") as describer:
        robot.connect()
        robot.until(lambda: robot.diagnosis("model") == robot.diagnosis("describer") == "ok")
        robot.show(*scene_frames[0])
        old = robot.set_target(scene_frames[0][2], text="a toy")
        new = robot.set_target(scene_frames[0][2], text="my favourite ball")
        for frame in scene_frames[1:24]:
            robot.show(*frame)
        rocking = cycle(scene_frames[22:24])

        def described():
            robot.show(*next(rocking))
            return robot.heard["description"][-1].data.partition("my favourite ball; ")[2]

        text = robot.until(described)
        # Timing decides which frame is described, and with it the wording.
        assert "red" in text or "ball" in text

        answers = robot.node.create_publisher(Description, DESCRIPTIONS, 10)
        robot.until(answers.get_subscription_count)
        answers.publish(Description(id=old.id, text="A toy of the past."))

        def failure_shows():
            answers.publish(Description(id=new.id, failure="CUDA out of memory"))
            return "out of memory" in robot.diagnosis("describer")

        robot.until(failure_shows)
        describer.kill()
        assert "tracking" in [robot.show(*frame)[0].state for frame in scene_frames[24:30]]
        assert not any("past" in message.data for message in robot.heard["description"])


def test_a_model_that_cannot_load_shows_in_diagnostics(robot, tmp_path):
    with robot.running("describer_node", model=str(tmp_path)) as describer:
        robot.until(lambda: "cannot load" in robot.diagnosis("model"))
        assert describer.poll() is None
