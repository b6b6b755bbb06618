"""How many cores and how much memory this process may use, in a container or outside one."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil


def usable_cores(root: Path = Path("/")) -> int:
    """The physical cores, less those that CPU affinity or a cgroup's quota puts out of reach."""
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    for quota, period in _cgroup_limits(root, "cpu", v1=["cfs_quota_us", "cfs_period_us"]):
        limits.append(math.ceil(quota / period))
    return min(limits)


def usable_memory(root: Path = Path("/")) -> int:
    """The machine's memory in bytes, or a cgroup's limit if that is lower."""
    limits = [limit for (limit,) in _cgroup_limits(root, "memory", v1=["limit_in_bytes"])]
    return min([psutil.virtual_memory().total, *limits])


def _cgroup_limits(root: Path, controller: str, v1: list[str]) -> Iterator[list[int]]:
    """The numbers in each limit that is set on this process's cgroup, or on one that contains it.

    Version 2 calls every limit `max`. A container may be told its cgroup's path on the host while it has that
    cgroup mounted as the root, so folders that do not exist are passed over.
    """
    mount = root / "sys/fs/cgroup"
    for controllers, cgroup in _memberships(root):
        if controllers and controller not in controllers.split(","):
            continue
        base, names = (mount / controller, v1) if controllers else (mount, ["max"])
        for level in (cgroup, *cgroup.parents):
            with suppress(OSError):
                words = " ".join(
                    (base / level / f"{controller}.{name}").read_text() for name in names
                ).split()
                if words and words[0].isdecimal():  # no limit is written as "max" or -1
                    yield [int(word) for word in words]


def _memberships(root: Path) -> Iterator[tuple[str, PurePosixPath]]:
    """Each hierarchy's controllers, which version 2 leaves blank, and this process's cgroup in it."""
    with suppress(OSError):  # only Linux has cgroups
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            yield controllers, PurePosixPath(path.lstrip("/"))
