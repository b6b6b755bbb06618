"""Shares the processor among the rows of a step, and within a row."""

import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
import psutil

from legato.models.piper.weights import Floats

Item = TypeVar("Item")
Result = TypeVar("Result")

_SHORTEST_SHARED, _LONGEST_PART = 48, 192  # rows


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
    """Runs coarse pieces of work side by side, a core each.

    ONNX Runtime's own threads meet after every operation. They must spin to do that quickly, and then take
    twice the time whenever the other stage, or anything else, wants a core.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self._helpers = ThreadPoolExecutor(max(1, count - 1), thread_name_prefix="piper")

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """The caller works too, and waits only for work that has begun, so calls may nest."""
        results: dict[int, Result] = {}
        waiting = deque(enumerate(items))

        def drain() -> None:
            while True:
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                results[index] = work(item)

        helpers = [self._helpers.submit(drain) for _ in range(min(self.count, len(items)) - 1)]
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return [results[index] for index in range(len(items))]

    def by_rows(self, work: Callable[[slice], Floats], rows: int, reach: int) -> Floats:
        """`work(slice(0, rows))` in overlapping parts, where a row depends on `reach` rows to each side.

        The parts do not depend on the number of cores, so neither does the rounding.
        """
        parts = 1 if rows < _SHORTEST_SHARED else 2 * math.ceil(rows / (2 * _LONGEST_PART))

        def part(index: int) -> Floats:
            start, stop = rows * index // parts, rows * (index + 1) // parts
            before = min(start, reach)
            return work(slice(start - before, min(stop + reach, rows)))[before:][: stop - start]

        return np.concatenate(self.map(part, range(parts)))

    def shutdown(self) -> None:
        self._helpers.shutdown()
