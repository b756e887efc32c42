"""Fast DDS's shared memory. A process that dies leaves its 64 MB behind until the computer restarts."""

import fcntl
from contextlib import suppress
from pathlib import Path

SHARED_MEMORY = Path("/dev/shm")
_SEGMENTS = "fast*s_" + 16 * "[0-9a-f]"
"""`fastrtps_`, and from Fast DDS 3 on `fastdds_`."""


def remove_abandoned(folder: Path = SHARED_MEMORY) -> None:
    """An owner locks the `_el` file from before it makes a segment until it ends, as `fastdds shm clean` relies on."""
    for segment in folder.glob(_SEGMENTS):
        lock = segment.with_name(f"{segment.name}_el")
        with suppress(OSError), lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            segment.unlink()
            lock.unlink()
