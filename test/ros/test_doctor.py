import subprocess
import sys

import pytest
from sensor_msgs.msg import Image
from support import ROOT

from ragtrack_ros.tools.doctor import profile_checks

OPEN = str(ROOT / "config" / "fastdds_shm.xml")


@pytest.mark.parametrize(
    ("profile", "environment", "fault"),
    [
        ("", {}, ""),
        (OPEN, {}, ""),
        (OPEN, {"ROS_LOCALHOST_ONLY": "1"}, "opens the network"),
        (str(ROOT / "package.xml"), {}, "too little shared memory"),
        (str(ROOT / "absent.xml"), {}, "cannot be read"),
    ],
)
def test_faults_of_the_dds_profile_are_named(profile, environment, fault):
    check = next(profile_checks(environment | {"FASTRTPS_DEFAULT_PROFILES_FILE": profile}, "rmw_fastrtps_cpp"))
    assert fault in check.found and ("export" in check.advice) == bool(fault)


def test_a_working_camera_passes_and_a_missing_one_fails(robot, scene_frames):
    robot.cameras["rgb"] = robot.node.create_publisher(Image, "camera", 10)
    command = [sys.executable, "-m", "ragtrack_core", "doctor", "--rgb-topic", f"{robot.namespace}/camera"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as doctor:
        robot.until(lambda: robot.publish(scene_frames[0][0]) or doctor.poll() is not None)
        printed = doctor.stdout.read()
    assert doctor.returncode == 1 and f"ok     rgb camera: {robot.namespace}/camera, 640x512 uint8" in printed
    assert "FAULT  thermal camera: /thermal/image_raw has no publisher; the image topics are: /robot" in printed
