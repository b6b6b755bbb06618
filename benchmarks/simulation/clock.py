"""An event loop whose time passes only while it waits, and threads whose work is played out in that time."""

import asyncio
import selectors
from concurrent.futures import Future, ThreadPoolExecutor

_TICK_S = 1e-6  # so that no two events happen at once, and their order never rests on a tie


class _JumpingSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        if timeout is None:
            raise RuntimeError("every task is waiting, and no timer is set")
        self.now += max(timeout, _TICK_S)
        return []


class InlineThread(ThreadPoolExecutor):
    def submit(self, function, /, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _JumpingSelector()
        super().__init__(self._clock)
        self.script = []
        """What the thread that is running has done so far, as functions that each give an awaitable."""
        self.thread_s = 0.0
        """How long all scripts so far would have taken with the machine to themselves."""

    def time(self):
        return self._clock.now

    def perf_counter(self):
        """Warm-up times a model from inside one call, while the loop's own time stands still."""
        return self.time() + self.thread_s

    def set_default_executor(self, executor):
        """It is never used. Closing the loop would wait for it on a real thread, as virtual time cannot."""

    def run_in_executor(self, executor, function, *arguments):
        script = self.script = []
        result = function(*arguments)
        self.script = []

        async def play():
            for action in script:
                await action()
            return result

        return self.create_task(play())
