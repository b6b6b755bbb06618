"""Shares the processor among the rows of a step."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

STEP_S = 0.03
"""No piece of work starts later than this in a step, so that a stream in need soon gets its turn."""


def usable_cores(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """The physical cores, less those that affinity or a container's quota puts out of reach."""
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # version 2, version 1
        try:
            quota, period = " ".join((cgroups / file).read_text() for file in files).split()
        except OSError:
            continue
        if quota.isdigit():
            limits.append(math.ceil(int(quota) / int(period)))
    return min(limits)


class Cores:
    """Rows run side by side, a core each, which wastes nothing. Only a stream on its own gets several."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.lone = False
        """Whether the running row may spread over the cores."""
        self._helpers = ThreadPoolExecutor(max(count - 1, 1), thread_name_prefix="piper")

    def run(self, rows: Sequence[Iterator[None]], *, lone: bool) -> None:
        """Drive the rows, in order, until they end or time is up. A row yields before each piece of work."""
        self.lone = lone and len(rows) == 1
        deadline = time.monotonic() + STEP_S
        waiting = iter(rows)

        def work() -> None:
            started = False
            for row in waiting:
                for _ in row:
                    if started and time.monotonic() > deadline:
                        return
                    started = True

        helpers = [self._helpers.submit(work) for _ in range(min(self.count, len(rows)) - 1)]
        try:
            work()
        finally:
            for helper in helpers:
                helper.result()

    def shutdown(self) -> None:
        self._helpers.shutdown()
