"""An event loop whose time passes only while it waits, and threads that take none of it."""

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
        self._launched = []

    def time(self):
        return self._clock.now

    def perf_counter(self):
        """Warm-up times a model from inside one call, while the loop's own time stands still."""
        return self.time() + sum(seconds for _, seconds in self._launched)

    def launch(self, device, seconds):
        """Called by a model. The step that it is in ends when `device` has done this much work."""
        self._launched.append((device, seconds))

    def run_in_executor(self, executor, function, *arguments):
        self._launched = []
        result, done = function(*arguments), self.create_future()

        def finish():
            if not done.cancelled():
                done.set_result(result)

        if self._launched:
            self._launched[0][0].run(sum(seconds for _, seconds in self._launched), finish)
        else:
            finish()
        return done
