"""Paths as CSV and as GeoJSON."""

import csv
import io
import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ragtrack_core.evaluation.paths import Waypoint

FORMAT, VERSION = "ragtrack-path", 1
_COLUMNS = "stamp frame id bearing_x bearing_y bearing_z source x y z vx vy vz sigma_x sigma_y sigma_z"
_COLUMNS += " latitude longitude altitude version"
_LONGEST_GAP = 1.0
"""Seconds without a place, after which the line is broken."""


def _seconds(stamp: int) -> str:
    return "{}.{:09}".format(*divmod(stamp, 10**9))


def as_csv(waypoints: Sequence[Waypoint]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(_COLUMNS.split())
    for stamp, frame, id, bearing, located, place in waypoints:
        position, degrees = [""] * 10, [""] * 3
        if located:
            values = *located.position, *located.velocity, *np.sqrt(located.covariance.diagonal()[:3])
            position = [located.source, *(f"{value:.3f}" for value in values)]
        if place:
            degrees = [f"{place.latitude:.8f}", f"{place.longitude:.8f}", f"{place.altitude:.3f}".replace("nan", "")]
        writer.writerow([_seconds(stamp), frame, id, *(f"{v:.6f}" for v in bearing), *position, *degrees, VERSION])
    return text.getvalue()


def as_geojson(waypoints: Sequence[Waypoint]) -> str:
    """A feature for each unbroken stretch of each target. A line is also broken at the antimeridian."""
    stretches: list[tuple[str, list[int], list[list[float]]]] = []
    latest: dict[str, int] = {}
    for stamp, _, id, _, _, place in waypoints:
        if place is None:
            continue
        _, stamps, points = stretches[latest[id]] if id in latest else (id, [], [])
        if not (stamps and 0 <= stamp - stamps[-1] < _LONGEST_GAP * 1e9 and abs(place.longitude - points[-1][0]) < 180):
            latest[id] = len(stretches)
            stretches.append((id, stamps := [], points := []))
        stamps.append(stamp)
        height = [round(place.altitude, 3)] if math.isfinite(place.altitude) else []
        points.append([round(place.longitude, 8), round(place.latitude, 8), *height])
    features = [_feature(*stretch) for stretch in stretches]
    return json.dumps({"type": "FeatureCollection", "format": FORMAT, "version": VERSION, "features": features}) + "\n"


def _feature(id: str, stamps: list[int], points: list[list[float]]) -> dict[str, Any]:
    kind, coordinates = ("LineString", points) if len(points) > 1 else ("Point", points[0])
    properties = {"id": id, "stamps": list(map(_seconds, stamps))}
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}, "properties": properties}
