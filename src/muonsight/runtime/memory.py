"""Refusing a job that cannot fit in memory. Left to run, it would be killed without a word."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from muonsight.runtime.errors import InputError

_PROCESS, _GROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")


def check_memory(least_bytes: int, what: str, cure: str) -> None:
    """Refuse `what` if it surely needs more than this process may still take."""
    if least_bytes > (room := _room()):
        raise InputError(
            f"{what} need at least {least_bytes / 1e6:,.0f} MB of memory, and this job has "
            f"{max(room, 0) / 1e6:,.0f} MB left. {cure}"
        )


def _room() -> float:
    if sys.platform != "linux":  # the others swap, or fail with a MemoryError
        return math.inf
    import resource

    page = resource.getpagesize()
    mapped, resident = (page * int(n) for n in (_PROCESS / "statm").read_text().split()[:2])
    room = min([page * os.sysconf("SC_PHYS_PAGES"), *_group_limits()]) - resident
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    return room if address_space == resource.RLIM_INFINITY else min(room, address_space - mapped)


def _group_limits() -> Iterator[int]:
    """The limits that containers and batch systems set, on our control group or one above it."""
    listing = _PROCESS / "cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controller, name = line.split(":", 2)
        file = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)  # v2, v1
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents) if file else ():
            limit = _GROUPS / controller / folder / str(file)
            if os.access(limit, os.R_OK) and (text := limit.read_text().strip()).isdecimal():
                yield int(text)
