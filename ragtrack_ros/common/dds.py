"""Choosing a Fast DDS profile that carries images, and opens nothing that the user has closed."""

from collections.abc import Mapping
from pathlib import Path

from ragtrack_ros.tools.build_interfaces import source_folder

OPEN, LOCAL = "fastdds_shm.xml", "fastdds_shm_localhost.xml"
VARIABLES = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
_WORKING_FOLDER_PROFILES = "DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml"


def profile_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """rmw_fastrtps adds its loopback transport to a profile's own, so an open one there would stay open."""
    only_here = environment.get("ROS_LOCALHOST_ONLY") == "1" or (
        environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
        and not environment.get("ROS_STATIC_PEERS")
        and not environment.get("ROS_DISCOVERY_SERVER")
    )
    profile = source_folder() / "config" / (LOCAL if only_here else OPEN)
    if given := {name: Path(environment[name]) for name in VARIABLES if environment.get(name)}:
        return {name: str(profile) for name, path in given.items() if only_here and _is_ours(path)}
    if environment.get("FASTDDS_BUILTIN_TRANSPORTS") or any(Path(name).exists() for name in _WORKING_FOLDER_PROFILES):
        return {}
    return {VARIABLES[0]: str(profile)}


def _is_ours(path: Path) -> bool:
    return (
        path.name == OPEN and path.is_file() and path.read_bytes() == (source_folder() / "config" / OPEN).read_bytes()
    )
