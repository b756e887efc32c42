"""Feeds the first target's pose to Nav2, which does the driving. It also takes tracker.launch.py's arguments."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from launch import LaunchDescription

HERE = Path(__file__).parent
MODES = {
    "server": "start Nav2's following server",
    "running_server": "use one that is running",
    "goal_update": "move the goal of Nav2's follow_point tree",
}


def nodes(context):
    given = context.launch_configurations
    if not any(given.get(name) for name in ("depth_topic", "ground_height", "target_height", "params_file")):
        raise ValueError("following needs a range: give depth_topic, ground_height or target_height")
    overrides = {"locator": "true"} | ({"goal_topic": "goal_update"} if given["mode"] == "goal_update" else {})
    source = PythonLaunchDescriptionSource(str(HERE / "tracker.launch.py"))
    actions = [GroupAction([IncludeLaunchDescription(source, launch_arguments=overrides.items())])]
    if given["mode"] == "server":
        clock = {"use_sim_time": given.get("use_sim_time", "").lower() == "true"}
        frame = {"fixed_frame": given["fixed_frame"]} if given.get("fixed_frame") else {}
        common = {"namespace": given.get("namespace") or None, "output": "screen"}
        server = {"package": "opennav_following", "executable": "opennav_following", "name": "following_server"}
        manager = {"package": "nav2_lifecycle_manager", "executable": "lifecycle_manager"}
        managed = {"autostart": True, "node_names": ["following_server"]}
        actions.append(Node(**server, **common, parameters=[given["following_params"], clock | frame]))
        actions.append(Node(**manager, **common, name="lifecycle_manager_following", parameters=[clock | managed]))
    return actions


def generate_launch_description():
    modes = "; ".join(f"{name}: {meaning}" for name, meaning in MODES.items())
    parameters = str(HERE.parent / "config" / "following.yaml")
    return LaunchDescription(
        [
            DeclareLaunchArgument("mode", default_value="server", choices=list(MODES), description=f"{modes}."),
            DeclareLaunchArgument("following_params", default_value=parameters, description="For the server."),
            OpaqueFunction(function=nodes),
        ]
    )
