"""The tracker, the describer and the locator, and optionally a gimbal, and a bag played to them in a loop."""

import atexit
import os
import re
import shutil
import tempfile

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

ON, OFF = ("true", "on", "yes", "1"), ("false", "off", "none", "no", "0")
RESPAWN_SECONDS = 1.0
# An empty argument leaves the value to the parameter file.
ARGUMENTS = {
    "rgb_topic": ("", "The RGB camera, by default rgb/image_raw; none for no such camera."),
    "thermal_topic": ("", "The thermal camera, by default thermal/image_raw; none for no such camera."),
    "model": ("", "small (the default), base, a weights file or an .onnx file."),
    "device": ("", "auto (the default), cpu, cuda, cuda:N or tensorrt."),
    "calibration": ("", "A file from `ragtrack calibrate`, or aligned."),
    "describer": ("true", "true, false, or the name of an image-text model."),
    "locator": ("true", "Publish bearings and positions. It is idle without CameraInfo."),
    "fixed_frame": ("", "The frame of positions, by default odom."),
    "depth_topic": ("", "A depth image that is registered to the RGB one."),
    "ground_height": ("", "The ground's z in the fixed frame, in metres."),
    "target_height": ("", "The height of an upright target, in metres."),
    "fix_topic": ("", "The robot's NavSatFix, by default gps/fix."),
    "enu_frame": ("", "A frame whose axes point east, north and up, for latitude and longitude."),
    "goal_topic": ("", "Also publish the target's pose on this topic."),
    "gimbal": ("false", "false, ros2_control or mavros."),
    "gimbal_commands": ("", "The position controller's topic, in place of ragtrack/gimbal/commands."),
    "console": (
        "false",
        "true serves the operator's page on this machine; an address such as 0.0.0.0 serves it there.",
    ),
    "record": ("", "A folder in which to record the mission, for `ragtrack review`."),
    "params_file": ("", "A parameter file like config/tracker.yaml."),
    "namespace": ("", "The namespace of the nodes and their topics."),
    "bag": ("", "A bag to play in a loop. The camera topics then name topics in it, and may be left out."),
    "respawn": (
        "true",
        "Restart a node that dies, with its targets. If false, a tracker that dies ends the launch with an error.",
    ),
    "use_sim_time": ("false", "Take the time from /clock."),
}


def fail_if_dead(event, context):
    """Only an exception makes launch exit with an error."""
    if not context.is_shutdown:
        raise RuntimeError(f"the tracker died with exit code {event.returncode}")


def metres(name, text):
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{name} is a number of metres, not {text!r}") from None


def sets_resume_folder(params_file):
    """Launch's own values would override the file's."""
    with open(params_file or os.devnull, "rb") as file:
        return re.search(rb"^\s*resume_folder:[ \t]*[\"']?[^\"'\s#]", file.read(), re.MULTILINE)


def nodes(context):
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    respawn = given["respawn"].lower() not in OFF
    describer = given["describer"].lower()
    describing = describer not in OFF
    topics = {name: given[name] for name in ("rgb_topic", "thermal_topic") if given[name]}
    tracker = {name: given[name] for name in ("model", "device", "calibration") if given[name]}
    tracker |= {name: topic for name, topic in topics.items() if topic == "none" or not given["bag"]}

    def node(executable, texts, arguments=(), remappings=(), **flags):
        values = {name: ParameterValue([TextSubstitution(text=text)], value_type=str) for name, text in texts.items()}
        flags["use_sim_time"] = given["use_sim_time"].lower() == "true"
        return Node(
            package="ragtrack",
            executable=executable,
            namespace=given["namespace"] or None,
            parameters=[*filter(None, [given["params_file"]]), values | flags],
            arguments=list(arguments),
            remappings=list(remappings),
            output="screen",
            respawn=respawn and executable != "player",
            respawn_delay=RESPAWN_SECONDS,
            on_exit=fail_if_dead if executable == "tracker_node" and not respawn else None,
        )

    if given["params_file"] and not os.path.isfile(given["params_file"]):
        raise FileNotFoundError(f"params_file {given['params_file']} does not exist")
    if respawn and not sets_resume_folder(given["params_file"]):
        tracker["resume_folder"] = tempfile.mkdtemp(prefix="ragtrack-")
        atexit.register(shutil.rmtree, tracker["resume_folder"], ignore_errors=True)
    actions = [node("tracker_node", tracker, expect_describer=describing)]
    if (console := given["console"].lower()) not in (*OFF, ""):
        actions.append(node("console_node", {} if console in ON else {"host": given["console"]}))
    if given["record"].lower() not in (*OFF, ""):
        cameras = {name: tracker[name] for name in topics if name in tracker}
        actions.append(
            node("recorder_node", cameras | ({} if given["record"].lower() in ON else {"folder": given["record"]}))
        )
    if describing:
        settings = {} if describer in (*ON, "auto", "") else {"model": given["describer"]}
        actions.append(node("describer_node", settings | ({"device": "cpu"} if given["device"] == "cpu" else {})))
    if given["locator"].lower() not in OFF:
        texts = ("fixed_frame", "depth_topic", "fix_topic", "enu_frame", "goal_topic")
        settings = {name: tracker[name] for name in topics if name in tracker} | {
            n: given[n] for n in texts if given[n]
        }
        heights = {name: metres(name, given[name]) for name in ("ground_height", "target_height") if given[name]}
        actions.append(node("locator_node", settings, **heights))
    if (gimbal := given["gimbal"].lower()) not in OFF:
        if gimbal not in ("ros2_control", "mavros", "true"):
            raise ValueError(f"gimbal is false, ros2_control or mavros, not {gimbal!r}")
        remappings = [("ragtrack/gimbal/commands", given["gimbal_commands"])] * bool(given["gimbal_commands"])
        actions.append(node("gimbal_node", {} if gimbal == "true" else {"interface": gimbal}, remappings=remappings))
    if given["bag"]:
        options = [f"--{name.replace('_', '-')}={topic}" for name, topic in topics.items()]
        options += [f"--also={given['depth_topic']}"] * bool(given["depth_topic"])
        actions.append(node("player", {}, [given["bag"], *options]))
    return actions


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
