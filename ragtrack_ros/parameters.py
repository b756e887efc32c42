"""Every parameter's type, default, bounds and description, written once. `config/tracker.yaml` is derived."""

import json
import textwrap
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor

from ragtrack_core.errors import InputError

VERSION = 1
_RELIABILITIES = ("auto", "reliable", "best_effort")


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Any
    description: str
    bounds: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()

    @property
    def limits(self) -> str:
        if self.bounds:
            return "from {:g} to {:g}".format(*self.bounds)
        return f"one of {', '.join(self.choices)}" if self.choices else ""

    def checked(self, value: Any) -> Any:
        kind = type(self.default)
        value = float(value) if kind is float and type(value) is int else value
        if type(value) is not kind:
            raise InputError(f"the parameter {self.name} must be of type {kind.__name__}, not {value!r}")
        if (self.bounds and not self.bounds[0] <= value <= self.bounds[1]) or (
            self.choices and value not in self.choices
        ):
            raise InputError(f"the parameter {self.name} must be {self.limits}, not {value!r}")
        return value

    def descriptor(self) -> ParameterDescriptor:
        # Dynamic, because people write 1 for 1.0.
        descriptor = ParameterDescriptor(description=self.description, dynamic_typing=True)
        descriptor.additional_constraints = self.limits
        if self.bounds and isinstance(self.default, float):
            low, high = map(float, self.bounds)
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
        elif self.bounds:
            descriptor.integer_range = [IntegerRange(from_value=self.bounds[0], to_value=self.bounds[1], step=1)]
        return descriptor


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
        "grounder", "auto", "The transformers zero-shot detector that finds a target from text: a hub name or a folder."
    ),
    Parameter(
        "preload_grounder",
        False,
        "Load the grounder at start-up, which costs its memory even if no text comes, and not on the first text "
        "request.",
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
        "A transformers image-text model by hub name or folder, or the model's name on the server. auto is "
        "SmolVLM-256M.",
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


def declare(node: Any, table: tuple[Parameter, ...]) -> None:
    names = {parameter.name for parameter in table}
    given = {name: override.value for name, override in node._parameter_overrides.items()}
    for parameter in table:
        parameter.checked(given.get(parameter.name, parameter.default))
        node.declare_parameter(parameter.name, parameter.default, parameter.descriptor())
    known = names | {parameter.name for parameter in (*TRACKER, *DESCRIBER)} | {"use_sim_time"}
    if unknown := sorted(name for name in given if name not in known and "." not in name):
        node.get_logger().warning(f"ignoring unknown parameters: {', '.join(unknown)}")


def read(node: Any, table: tuple[Parameter, ...]) -> SimpleNamespace:
    return SimpleNamespace(**{one.name: one.checked(node.get_parameter(one.name).value) for one in table})


def default_file() -> str:
    lines = ["# Every parameter at its default. Copy this file and keep the lines that you change."]
    for node, table in (("ragtrack", TRACKER), ("ragtrack_describer", DESCRIBER)):
        lines += [f"/**/{node}:", "  ros__parameters:"]
        for parameter in table:
            comment = f"{parameter.description} ({parameter.limits})" if parameter.limits else parameter.description
            lines += textwrap.wrap(comment, 110, initial_indent="    # ", subsequent_indent="    # ")
            lines.append(f"    {parameter.name}: {json.dumps(parameter.default)}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(default_file(), end="")
