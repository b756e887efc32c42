"""Every parameter's type, default, bounds and description, written once. `config/tracker.yaml` is derived."""

import json
import textwrap
from types import SimpleNamespace
from typing import Any

from ragtrack_core.console.access import HOST, PORT
from ragtrack_core.geometry.locator import ACCELERATION
from ragtrack_core.geometry.pointing import Limits
from ragtrack_core.geometry.ranging import Ranging
from ragtrack_core.language.choice import LEAST_CONFIDENCE
from ragtrack_ros.common.parameter import Parameter

VERSION = 1
_RELIABILITIES = ("auto", "reliable", "best_effort")


_FORMAT = Parameter("format_version", VERSION, "The version of this file's format.", (VERSION, VERSION))
TRACKER = (
    _FORMAT,
    Parameter("autostart", True, "Configure and activate at once. Turn off under a lifecycle manager."),
    Parameter("model", "small", "small, base, a weights file, the authors' checkpoint or an exported .onnx file."),
    Parameter("device", "auto", "auto, cpu, cuda, cuda:N, or tensorrt for an .onnx model."),
    Parameter(
        "precision",
        "auto",
        "auto is int8 with light passes on a CPU, and float16 on a GPU; float32 is exact.",
        choices=("auto", "float32", "float16", "bfloat16", "int8"),
    ),
    Parameter(
        "policy",
        "robust",
        "robust reports a lost target and searches for it; paper is the authors' loop.",
        choices=("robust", "paper"),
    ),
    Parameter(
        "grounder",
        "auto",
        "A further transformers zero-shot detector to propose boxes for a text: a hub name or a folder.",
    ),
    Parameter(
        "least_confidence",
        LEAST_CONFIDENCE,
        "That a text must reach to start a target. Higher refuses more near misses, and more that is there.",
        (0.01, 1),
    ),
    Parameter(
        "preload_grounder",
        False,
        "Load the grounder at start-up, which costs its memory even if no text comes, and not on the first text "
        "request.",
    ),
    Parameter(
        "resume_folder",
        "",
        "Targets are kept here until they are cleared or the node is stopped, so that a tracker which died takes them "
        "up again. Empty is off; launch gives it a temporary folder.",
    ),
    Parameter(
        "rgb_topic",
        "rgb/image_raw",
        "A compressed or video topic under it is used when only that has a publisher. Use none for no RGB camera.",
    ),
    Parameter("thermal_topic", "thermal/image_raw", "As rgb_topic."),
    Parameter("rgb_reliability", "auto", "auto matches the publisher.", choices=_RELIABILITIES),
    Parameter("thermal_reliability", "auto", "auto matches the publisher.", choices=_RELIABILITIES),
    Parameter(
        "queue_depth",
        10,
        "Images that DDS holds for each camera while the node is busy.",
        (1, 100),
    ),
    Parameter(
        "calibration",
        "",
        "A file from `ragtrack calibrate`, or aligned for cameras that line up. Empty uses both CameraInfo topics "
        "if they exist, and checks whether the images line up.",
    ),
    Parameter(
        "estimate_offset",
        True,
        "Estimate the offset between the cameras' stamps from their images, unless thermal_offset is set.",
    ),
    Parameter(
        "thermal_offset", 0.0, "The thermal stamp minus the RGB stamp of the same moment, in seconds.", (-4e9, 4e9)
    ),
    Parameter(
        "max_wait",
        0.06,
        "Seconds that an RGB image may wait for a thermal one that is due. Less lowers latency and raises skew.",
        (0, 1),
    ),
    Parameter(
        "max_skew", 0.12, "A thermal image further than this many seconds from the RGB one is not used.", (0.001, 2)
    ),
    Parameter("use_tf", True, "Once there is CameraInfo, follow /tf to know how the camera turns."),
    Parameter("expect_describer", True, "Warn in diagnostics when no describer is running."),
    Parameter(
        "offer_period", 0.5, "The least time between two offers of a target to the describer, in seconds.", (0, 3600)
    ),
    Parameter("warn_latency", 0.25, "Diagnostics warn above this latency, in seconds.", (0.001, 60)),
    Parameter("warn_rate", 4.0, "Diagnostics warn when a camera sends fewer images a second.", (0, 1000)),
    Parameter("warn_memory", 4096.0, "Diagnostics warn when the process holds more megabytes.", (1, 1e6)),
)
DESCRIBER = (
    _FORMAT,
    Parameter(
        "model",
        "auto",
        "auto says only what is measured. A transformers image-text model by hub name or folder, or the model's "
        "name on the server, adds its own sentences where they pass the checks.",
    ),
    Parameter(
        "server",
        "",
        "The base URL of an OpenAI-compatible server, which is then sent images. Empty keeps them on this "
        "machine. A key is read from RAGTRACK_API_KEY.",
    ),
    Parameter("timeout", 60.0, "Seconds after which a description is abandoned.", (0.1, 600)),
    Parameter(
        "prompt",
        "auto",
        "crop shows the target alone; paper shows the scene and gives coordinates, which only larger models "
        "follow. auto is paper for Qwen models.",
        choices=("auto", "crop", "paper"),
    ),
    Parameter("device", "auto", "auto, cpu, cuda or cuda:N."),
    Parameter("duty_cycle", 0.5, "The share of the time spent describing; the rest is left to the tracker.", (0.01, 1)),
    Parameter("threads", 1, "CPU threads.", (1, 256)),
    Parameter(
        "niceness", 19, "How far the model yields the CPU to the tracker. At 19 it runs only on idle cores.", (0, 19)
    ),
)
_RANGING, _LIMITS = Ranging(), Limits()
LOCATOR = (
    _FORMAT,
    Parameter("rgb_topic", "rgb/image_raw", "The tracker's. Only the camera_info beside it is read."),
    Parameter("thermal_topic", "thermal/image_raw", "The same, for boxes in thermal pixels."),
    Parameter("fixed_frame", "odom", "Positions are filtered and published in this frame, whose z must point up."),
    Parameter("depth_topic", "", "A depth image that is registered to the RGB one. Empty is off."),
    Parameter("ground_height", _RANGING.ground_height, "The ground's z in fixed_frame; .nan is off.", (-1e5, 1e5)),
    Parameter("target_height", _RANGING.target_height, "Of an upright target, in metres; 0 is off.", (0, 1000)),
    Parameter(
        "attitude_error", _RANGING.attitude_error, "The standard deviation of TF's rotation, in degrees.", (0, 20)
    ),
    Parameter(
        "ground_error", _RANGING.ground_error, "The same of the height above the ground, in metres.", (0.001, 100)
    ),
    Parameter("height_error", _RANGING.height_error, "The same of target_height, as a share.", (0, 1)),
    Parameter("depth_error", _RANGING.depth_error, "The same of the depth, as a share.", (0.001, 1)),
    Parameter(
        "acceleration",
        ACCELERATION,
        "Of the target, in m/s2. More follows turns sooner; less is smoother.",
        (0.01, 100),
    ),
    Parameter("max_wait", 0.2, "Seconds that a detection may wait for TF and depth to reach its stamp.", (0, 2)),
    Parameter("fix_topic", "gps/fix", "The robot's own NavSatFix."),
    Parameter("enu_frame", "", "A frame whose x, y and z point east, north and up. Empty leaves ragtrack/fix off."),
    Parameter("goal_topic", "", "Also publish the pose here, such as on Nav2's goal_update. Empty is off."),
)
GIMBAL = (
    _FORMAT,
    Parameter("interface", "ros2_control", "What the gimbal speaks.", choices=("ros2_control", "mavros")),
    Parameter("pan_joint", "pan", "In joint_states. It turns left, as about a URDF's z."),
    Parameter("tilt_joint", "tilt", "In joint_states. It turns down, as about a URDF's y."),
    Parameter("pan_reversed", False, "The pan joint turns right."),
    Parameter("tilt_reversed", False, "The tilt joint turns up."),
    Parameter(
        "pan_min", round(_LIMITS.low[0], 3), "In radians; positive is left, however the joint turns.", (-100, 100)
    ),
    Parameter("pan_max", round(_LIMITS.high[0], 3), "The same.", (-100, 100)),
    Parameter(
        "tilt_min", round(_LIMITS.low[1], 3), "In radians; positive is down, however the joint turns.", (-3.2, 3.2)
    ),
    Parameter("tilt_max", round(_LIMITS.high[1], 3), "The same.", (-3.2, 3.2)),
    Parameter("max_rate", round(_LIMITS.rate, 3), "Of each command, in radians a second.", (0.001, 20)),
    Parameter(
        "lag", _LIMITS.lag, "Seconds by which the gimbal trails a moving command; commands lead by this.", (0, 1)
    ),
    Parameter("camera_delay", 0.0, "Seconds from an image's exposure to its stamp.", (0, 1)),
    Parameter("timeout", _LIMITS.timeout, "Seconds without a bearing, after which the gimbal is stopped.", (0.02, 2)),
    Parameter("max_age", _LIMITS.max_age, "Older bearings and joint states, in seconds, are not acted on.", (0.02, 2)),
    Parameter("command_rate", 50.0, "Commands a second.", (5, 200)),
    Parameter("mavros_plugin", "/mavros/gimbal_control", "The node of MAVROS's gimbal plugin."),
    Parameter("mavros_device", 0, "MAVLink's gimbal_device_id; 0 is every gimbal.", (0, 255)),
)
CONSOLE = (
    _FORMAT,
    Parameter(
        "host", HOST, "The address to listen on. Any but loopback needs a token, from RAGTRACK_TOKEN or made up."
    ),
    Parameter("port", PORT, "The page's port.", (1, 65535)),
)
RECORDER = (
    _FORMAT,
    Parameter("folder", "missions", "Each start makes a new bag in here, named by the time."),
    Parameter("cameras", False, "Also record the cameras' own images, for `ragtrack eval`. Those take far more room."),
    Parameter("rgb_topic", "rgb/image_raw", "The tracker's."),
    Parameter("thermal_topic", "thermal/image_raw", "The tracker's."),
    Parameter("least_free", 500.0, "Recording stops when the disk has fewer megabytes free.", (0, 1e9)),
)
NODES = {
    "ragtrack": TRACKER,
    "ragtrack_describer": DESCRIBER,
    "ragtrack_locator": LOCATOR,
    "ragtrack_gimbal": GIMBAL,
    "ragtrack_console": CONSOLE,
    "ragtrack_recorder": RECORDER,
}


def declare(node: Any, table: tuple[Parameter, ...]) -> None:
    given = {name: override.value for name, override in node._parameter_overrides.items()}
    for parameter in table:
        parameter.checked(given.get(parameter.name, parameter.default))
        node.declare_parameter(parameter.name, parameter.default, parameter.descriptor())
    known = {parameter.name for others in NODES.values() for parameter in others} | {"use_sim_time"}
    if unknown := sorted(name for name in given if name not in known and "." not in name):
        node.get_logger().warning(f"ignoring unknown parameters: {', '.join(unknown)}")


def read(node: Any, table: tuple[Parameter, ...]) -> SimpleNamespace:
    return SimpleNamespace(**{one.name: one.checked(node.get_parameter(one.name).value) for one in table})


def default_file() -> str:
    lines = ["# Every parameter at its default. Copy this file and keep the lines that you change."]
    for node, table in NODES.items():
        lines += [f"/**/{node}:", "  ros__parameters:"]
        for parameter in table:
            comment = f"{parameter.description} ({parameter.limits})" if parameter.limits else parameter.description
            lines += textwrap.wrap(comment, 110, initial_indent="    # ", subsequent_indent="    # ")
            lines.append(f"    {parameter.name}: {'.nan' if parameter.can_be_unset else json.dumps(parameter.default)}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(default_file(), end="")
