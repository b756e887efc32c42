"""Latitude, longitude and height on the WGS 84 ellipsoid."""

import math
from typing import NamedTuple

import numpy as np

_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.694379990141e-3


def _normal_radius(latitude: float) -> float:
    return _RADIUS / math.sqrt(1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2)


class Place(NamedTuple):
    latitude: float
    longitude: float
    altitude: float
    """NaN where it is unknown."""

    def moved(self, east: float, north: float, up: float) -> "Place":
        """By metres along this place's own axes."""
        latitude, height = math.radians(self.latitude), float(np.nan_to_num(self.altitude))
        sin, cos, radius = math.sin(latitude), math.cos(latitude), _normal_radius(latitude)
        outward = (radius + height + up) * cos - north * sin
        z = (radius * (1 - _ECCENTRICITY_SQUARED) + height + up) * sin + north * cos
        axis = math.hypot(outward, east)
        for _ in range(4):
            latitude = math.atan2(z + _ECCENTRICITY_SQUARED * _normal_radius(latitude) * math.sin(latitude), axis)
        new_height = axis * math.cos(latitude) + z * math.sin(latitude) - _RADIUS**2 / _normal_radius(latitude)
        longitude = math.remainder(self.longitude + math.degrees(math.atan2(east, outward)), 360)
        return Place(math.degrees(latitude), longitude, self.altitude + new_height - height)
