"""Generates the messages and services into a Python environment whose ROS came from PyPI.

colcon does this in a ROS workspace.
"""

import hashlib
import importlib
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from ragtrack_core.io.message_types import FOREIGN_PACKAGES, is_service

_PREFIX = Path(sys.prefix)
_HERE = Path(__file__).resolve().parent
_PARTS = ("CMakeLists.txt", "package.xml", "msg", "srv", "action", "launch", "config", "scripts")
_FOREIGN_CMAKE = """cmake_minimum_required(VERSION 3.16)
project(NAME)
foreach(dependency ament_cmake rosidl_default_generators service_msgs std_msgs geometry_msgs)
  find_package(${dependency} REQUIRED)
endforeach()
include(ragtrack_ros/tools/wheel_includes.cmake)
file(GLOB interfaces RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES std_msgs geometry_msgs)
ament_package()
"""
_FOREIGN_PACKAGE = """<package format="3"><name>NAME</name><version>0.0.0</version>
<description>The types of this package that ragtrack uses.</description><license>Apache-2.0</license>
<maintainer email="maintainers@ragtrack.example">The ragtrack maintainers</maintainer>
<depend>std_msgs</depend><depend>geometry_msgs</depend>
<member_of_group>rosidl_interface_packages</member_of_group></package>
"""


def source_folder() -> Path:
    """Where `config` and `launch` are: the checkout, or the share folder of a pip or colcon install."""
    shares = (parent / "share" / "ragtrack" for parent in _HERE.parents)
    folders = [_HERE.parents[1], *(folder for share in shares for folder in (share / "source", share))]
    return next(folder for folder in folders if (folder / "config" / "fastdds_shm.xml").is_file())


def _build(folder: Path) -> None:
    (tools := folder / "ragtrack_ros" / "tools").mkdir(parents=True)
    shutil.copy(_HERE / "wheel_includes.cmake", tools)
    paths = {"AMENT_PREFIX_PATH": str(_PREFIX), "CMAKE_PREFIX_PATH": str(_PREFIX)}
    environment = os.environ | paths | {"PATH": f"{_PREFIX / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    options = [f"-DCMAKE_INSTALL_PREFIX={_PREFIX}", f"-DPython3_EXECUTABLE={sys.executable}", "-DINSTALL_PYTHON=OFF"]
    for command in (
        ["cmake", "-S", ".", "-B", "build", "-DBUILD_TESTING=OFF", *options],
        ["cmake", "--build", "build", "--target", "install", "--parallel", str(os.cpu_count())],
    ):
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(
                f"{done.stdout[-2000:]}{done.stderr[-4000:]}\nBuilding the messages needs make and a C++ compiler."
            )


def _foreign_files(package: str) -> dict[str, str]:
    kinds = {name: "srv" if is_service(text) else "msg" for name, text in FOREIGN_PACKAGES[package].items()}
    return {f"{kind}/{name}.{kind}": FOREIGN_PACKAGES[package][name] for name, kind in kinds.items()}


def _is_missing(package: str) -> bool:
    """One that was generated here may lack types that have been added since."""
    share = _PREFIX / "share" / package
    return not find_spec(package) or (
        share.is_dir() and not all((share / f).is_file() for f in _foreign_files(package))
    )


def _build_foreign(package: str, folder: Path) -> None:
    for name, definition in _foreign_files(package).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(definition + "\n")
    (folder / "CMakeLists.txt").write_text(_FOREIGN_CMAKE.replace("project(NAME)", f"project({package})"))
    (folder / "package.xml").write_text(_FOREIGN_PACKAGE.replace("NAME", package))
    _build(folder)


def _build_ragtrack(folder: Path) -> None:
    for part in _PARTS:
        source = source_folder() / part
        (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / part)
    for script in (folder / "scripts").glob("[!_]*"):
        script.chmod(0o755)
    _build(folder)
    # The generated module calls itself the distribution `ragtrack`, which would mislead pip.
    for metadata in Path(sysconfig.get_path("purelib")).glob("ragtrack-*.egg-info"):
        shutil.rmtree(metadata)


def ensure_interfaces() -> None:
    """Build what is missing or outdated. Under colcon, or on a ROS install, there is nothing to do."""
    source = source_folder()
    if find_spec("ros_wheels_bootstrapper") is None or not (source / "CMakeLists.txt").is_file():
        return
    files = sorted(path for part in _PARTS for path in (source / part, *(source / part).glob("*")) if path.is_file())
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
    built = _PREFIX / "share" / "ragtrack_interfaces.sha256"
    with FileLock(built.with_suffix(".lock")):
        builds: list[Callable[[Path], None]] = [
            partial(_build_foreign, package) for package in FOREIGN_PACKAGES if _is_missing(package)
        ]
        if not (built.is_file() and built.read_text() == digest and find_spec("ragtrack")):
            builds.append(_build_ragtrack)
        if not builds:
            return
        print("Building ragtrack's ROS messages, once; this takes about a minute.", file=sys.stderr, flush=True)
        for build in builds:
            with TemporaryDirectory() as folder:
                build(Path(folder))
        built.write_text(digest)
    importlib.invalidate_caches()


if __name__ == "__main__":
    ensure_interfaces()
