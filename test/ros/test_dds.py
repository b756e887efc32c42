import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

from ragtrack_ros.common.dds import LOCAL, OPEN, profile_variables

PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"
# A node in a network namespace of its own, whose only other interface leads nowhere. Prints the UDP packets sent on it.
LISTEN = """
import socket, subprocess, time, rclpy
subprocess.run("ip link set lo up && ip link add out type veth peer name end && ip addr add 192.0.2.1/24 dev out && "
               "ip link set out up && ip link set end up && ip route add default dev out", shell=True, check=True)
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(0x0800))
wire.bind(("end", 0))
wire.setblocking(False)
rclpy.init()
node = rclpy.create_node("quiet")
time.sleep(1)
packets = 0
try:
    while True:
        packets += b"RTPS" in wire.recv(65536)
except BlockingIOError:
    print(packets)
"""


@pytest.mark.parametrize(
    ("environment", "chosen"),
    [
        ({}, OPEN),
        ({"ROS_LOCALHOST_ONLY": "0", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}, OPEN),
        ({"ROS_LOCALHOST_ONLY": "1"}, LOCAL),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, LOCAL),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "OFF"}, LOCAL),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": "base"}, OPEN),
        ({"ROS_LOCALHOST_ONLY": "1", PROFILE: str(ROOT / "config" / OPEN)}, LOCAL),
        ({"ROS_LOCALHOST_ONLY": "1", PROFILE: "mine.xml"}, None),
        ({"FASTDDS_DEFAULT_PROFILES_FILE": "mine.xml"}, None),
        ({"FASTDDS_BUILTIN_TRANSPORTS": "SHM"}, None),
    ],
)
def test_the_profile_follows_the_users_settings(environment, chosen):
    assert [Path(path).name for path in profile_variables(environment).values()] == [chosen] * bool(chosen)


def test_the_local_profile_sends_nothing_out_even_if_ros_would():
    if subprocess.run(
        "unshare --net ip link add out type veth peer name end", shell=True, capture_output=True
    ).returncode:
        pytest.skip("needs the right to make a network namespace with a veth pair")

    def packets(profile):
        environment = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", PROFILE: str(ROOT / "config" / profile)}
        return int(subprocess.check_output(["unshare", "--net", sys.executable, "-c", LISTEN], env=environment))

    assert packets(OPEN) > 0 == packets(LOCAL)
