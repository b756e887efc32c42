"""Plays a bag once to the real nodes and scores them. It also takes tracker.launch.py's arguments."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from launch import LaunchDescription

OPTIONS = {
    "ground_truth": "A Detection2D topic in the bag, or a box file.",
    "text": "The target's description.",
    "output": "The folder for the report.",
    "rate": "Playback speed.",
    "rgb_topic": "The RGB camera's topic in the bag.",
    "thermal_topic": "The thermal camera's topic in the bag.",
}


def nodes(context):
    given = context.launch_configurations
    options = [f"--{name.replace('_', '-')}={given[name]}" for name in OPTIONS if given[name]]
    # The replay node plays the bag, on the tracker's default topics.
    overrides = {
        "bag": "",
        "respawn": "false",
        "gimbal": "false",
        **{name: "none" if given[name] == "none" else "" for name in ("rgb_topic", "thermal_topic")},
    }
    source = PythonLaunchDescriptionSource(str(Path(__file__).with_name("tracker.launch.py")))
    replay = Node(
        package="ragtrack",
        executable="replay",
        namespace=given.get("namespace") or None,
        arguments=[given["bag"], "--attach", *options],
        output="screen",
        on_exit=Shutdown(),
    )
    return [GroupAction([IncludeLaunchDescription(source, launch_arguments=overrides.items())]), replay]


def generate_launch_description():
    declared = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in OPTIONS.items()]
    bag = DeclareLaunchArgument("bag", description="The bag to play.")
    return LaunchDescription([bag, *declared, OpaqueFunction(function=nodes)])
