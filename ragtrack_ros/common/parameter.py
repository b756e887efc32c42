"""One parameter: its checks, and its descriptor."""

import math
from dataclasses import dataclass
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor

from ragtrack_core.errors import InputError


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Any
    description: str
    bounds: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()

    @property
    def can_be_unset(self) -> bool:
        return isinstance(self.default, float) and math.isnan(self.default)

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
        if self.can_be_unset and math.isnan(value):
            return value
        if (self.bounds and not self.bounds[0] <= value <= self.bounds[1]) or (
            self.choices and value not in self.choices
        ):
            raise InputError(f"the parameter {self.name} must be {self.limits}, not {value!r}")
        return value

    def descriptor(self) -> ParameterDescriptor:
        # Dynamic, because people write 1 for 1.0.
        descriptor = ParameterDescriptor(description=self.description, dynamic_typing=True)
        descriptor.additional_constraints = self.limits
        if self.can_be_unset:
            return descriptor
        if self.bounds and isinstance(self.default, float):
            low, high = map(float, self.bounds)
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
        elif self.bounds:
            descriptor.integer_range = [IntegerRange(from_value=self.bounds[0], to_value=self.bounds[1], step=1)]
        return descriptor
