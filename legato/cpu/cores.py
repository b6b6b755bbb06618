"""Shares the processor among the rows of a step, and within a row."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from legato.cpu.limits import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_FOR_ONE_ROW = 4  # beyond this, an operation has too few tasks to go round


class Cores:
    """Gives each row of a step a core, and the cores that are left over to the rows that are running."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._helpers = ThreadPoolExecutor(max(1, count - 1), thread_name_prefix="cpu")
        self._rows = 1

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """The caller works too, and waits only for work that has begun."""
        results: dict[int, Result] = {}
        waiting = deque(enumerate(items))
        self._rows = len(items)

        def drain() -> None:
            while True:
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                results[index] = work(item)
                self._rows = len(items) - len(results)

        helpers = [self._helpers.submit(drain) for _ in range(min(self.count, len(items)) - 1)]
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return [results[index] for index in range(len(items))]

    def for_one_row(self, most: int = _MOST_FOR_ONE_ROW) -> int:
        """Threads that may share one run of a program just now."""
        return min(max(1, self.count // max(1, self._rows)), most)

    def together(self, work: Callable[[], None], threads: int) -> None:
        """For work that shares itself out, and is complete as soon as any one thread returns from it."""
        helpers = [self._helpers.submit(work) for _ in range(threads - 1)]
        work()
        for helper in helpers:
            helper.cancel()


@cache
def shared_cores() -> Cores:
    """For all the voices of a process. Its threads sleep between steps, and end with the process."""
    return Cores(usable_cores())
