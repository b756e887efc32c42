"""What an operator does with the real nodes."""

import itertools
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from action_msgs.msg import GoalStatus
from geometry_msgs.msg import Point
from pages import drag, expect, free_port, opened, screenshot, until_live
from ragtrack.action import FindTarget
from ragtrack.srv import LoadTarget, SaveTarget
from rclpy.action import ActionClient
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from vision_msgs.msg import Point2D

from ragtrack_core import Box
from ragtrack_core.io.message_types import box_of
from ragtrack_core.sensors.decode import decode_file

BLUE_BALL = Box.around(560, 280, 60, 60)


@contextmanager
def streaming(robot, frame):
    """Publishes whatever `frame` holds, ten times a second, with enough noise not to count as frozen."""
    ended = threading.Event()

    def publish():
        for count in itertools.takewhile(lambda _: not ended.wait(0.1), itertools.count()):
            robot.stamp += 66_666_667
            robot.publish(*(image ^ count % 2 for image in frame[:2]))

    (thread := threading.Thread(target=publish)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def without_ball(image):
    image = image.copy()
    image[310:390, 50:130] = image[400:480, 50:130]
    return image


def first_target(robot):
    return next(iter(robot.heard["targets"][-1].targets), None) if robot.heard["targets"] else None


def is_tracking(robot, box):
    return (target := first_target(robot)) and target.state == "tracking" and box_of(target.box).iou(box) > 0.6


def test_find_target_waits_offers_and_can_be_cancelled(robot, narrow_frames):
    (rgb, thermal, red), feedback = narrow_frames[0], []

    def send(**goal):
        sending = finder.send_goal_async(FindTarget.Goal(**goal), lambda news: feedback.append(news.feedback))
        robot.until(sending.done)
        return sending.result()

    def outcome(goal):
        ending = goal.get_result_async()
        robot.until(ending.done)
        return ending.result().status, ending.result().result

    with robot.running("tracker_node"):
        robot.connect()
        finder = ActionClient(robot.node, FindTarget, "find_target")
        robot.until(finder.server_is_ready)
        assert "names no object" in outcome(send(text="follow it"))[1].message
        with streaming(robot, frame := [without_ball(rgb), without_ball(thermal)]):
            waiting = send(text="the red ball")
            robot.until(lambda: feedback)
            assert not first_target(robot)
            frame[:] = rgb, thermal
            status, result = outcome(waiting)
            assert (
                status == GoalStatus.STATUS_SUCCEEDED and box_of(result.box).iou(red) > 0.5 and result.confidence > 0.4
            )
            assert decode_file(result.candidates[0].picture.data).pixels.shape == (96, 192, 3)

            _, offer = outcome(send(text="the blue ball", start=False))
            assert offer.success and not offer.id and first_target(robot).id == result.id
            time.sleep(3)
            assert robot.set_target(box_of(offer.candidates[0].box), stamp=offer.stamp).success
            robot.until(lambda: is_tracking(robot, BLUE_BALL))

            status, late = outcome(send(text="a horse", time_limit=0.5))
            assert status == GoalStatus.STATUS_ABORTED and late.message.startswith("after 0.5 s")
            (endless := send(text="a horse")).cancel_goal_async()
            assert outcome(endless)[0] == GoalStatus.STATUS_CANCELED
        finder.destroy()
    assert "Traceback" not in robot.log


def test_clicks_saving_and_a_respawn(robot, scene_frames, tmp_path):
    red, folder, path = scene_frames[0][2], tmp_path / "resume", str(tmp_path / "ball.target")
    with robot.running("tracker_node", resume_folder=str(folder)) as node:
        robot.connect()
        with streaming(robot, scene_frames[0]):
            robot.listen(Image, "debug_image")
            robot.until(lambda: robot.heard["debug_image"])
            # In the thermal half of the debug image.
            robot.outlet(Point, "ragtrack/debug_image_mouse_left").publish(Point(x=640 + 90.0, y=350.0))
            robot.until(lambda: is_tracking(robot, red))
            assert "whole path" in robot.call(SaveTarget, "save_target", path="ball.target").message
            assert robot.call(SaveTarget, "save_target", path=path).success
            blue = robot.set_target(point=Point2D(x=560.0, y=280.0), text="blue")
            assert box_of(blue.box).iou(BLUE_BALL) > 0.6
            robot.until(lambda: [one.name for one in folder.glob("*.target")] == [f"resume-{blue.id}.target"])
        node.kill()
    robot.clients.clear()
    with robot.running("tracker_node", resume_folder=str(folder)), streaming(robot, scene_frames[0]):
        robot.heard.clear()
        robot.until(lambda: first_target(robot) and first_target(robot).state == "lost")
        robot.until(lambda: is_tracking(robot, BLUE_BALL))
        assert (first_target(robot).id, first_target(robot).text) == (blue.id, "blue")
        assert int(robot.call(LoadTarget, "load_target", path=path).id) > int(blue.id)
        robot.until(lambda: is_tracking(robot, red))
        assert robot.call(Trigger, "clear_target").success and not list(folder.glob("*.target"))


def test_a_mission_from_the_console_to_its_review(robot, narrow_frames, browser, ragtrack, tmp_path):
    (rgb, thermal, red), port = narrow_frames[0], free_port()
    with robot.running("console_node", port=port), robot.running("recorder_node", folder=str(tmp_path / "missions")):
        robot.until(lambda: robot.diagnosis("recording"))
        with robot.running("tracker_node", expect_describer=False) as tracker:
            robot.connect()
            robot.until(lambda: robot.diagnosis("tracker"))
            with streaming(robot, frame := [rgb, thermal]), opened(browser, f"http://127.0.0.1:{port}") as page:
                until_live(page)
                page.fill("#text", "the blue ball")
                page.press("#text", "Enter")
                expect(page.locator("#message")).to_contain_text("Tap the one")
                page.locator("#candidates button").first.click()
                expect(page.locator("#targets")).to_contain_text("Target 1: tracking")
                drag(page, red)
                expect(page.locator("#targets")).to_contain_text("Target 2: tracking")
                frame[:] = (without_ball(image) for image in (rgb, thermal))
                expect(page.locator("#targets")).to_contain_text("lost")
                frame[:] = rgb * 0, thermal
                expect(page.locator("#health")).to_contain_text("shows nothing")
                frame[0] = rgb
                expect(page.locator("#targets")).to_contain_text("tracking")
                page.click("#stop")
                expect(page.locator("#message")).to_contain_text("Stopped.")
                tracker.kill()
                expect(page.locator("#health")).to_contain_text("not running")
    assert "Traceback" not in robot.log
    ragtrack("review", "missions", "-o", "out")
    with opened(browser, Path("out/review.html").absolute().as_uri()) as page:
        for words in ("Lost target 2", "Found target 2", "the blue ball", "blank", "p99"):
            expect(page.locator("body")).to_contain_text(words)
        assert page.locator("figure img").count() >= 4
        page.evaluate("document.querySelector('video').play()")
        screenshot(page, "review")
