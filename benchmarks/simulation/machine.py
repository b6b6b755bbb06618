"""The simulated machine: a card that processes take turns on, and each process's event loop."""

import asyncio
from collections import deque
from dataclasses import dataclass
from functools import partial


@dataclass(frozen=True)
class Machine:
    """One set of constants for every model. The defaults fit the table in docs/gpu.md."""

    time_slice_s: float = 0.005
    """How long the card runs one process while another waits."""
    switch_s: float = 0.00015
    """What the card loses when it turns to another process."""
    jitter: float = 0.03
    slowness: float = 1.0
    """Multiplies all the device's work."""
    stall_every_s: float = float("inf")
    """Of the device's work. A stall lasts 50 to 150 ms."""
    latency_s: float = 0.0003
    message_s: float = 0.0001
    """What gRPC takes of an event loop to send or receive a message."""
    item_s: float = 0.00014
    """What an event loop takes to act on one turn's part of a message."""
    call_s: float = 0.0004
    """What gRPC takes to open a call, and later to close it."""
    request_s: float = 0.0015
    """What the gateway takes to check a request, read its text and admit it."""
    prompt_s: float = 0.007
    """What a worker thread takes to tokenise and embed a segment."""
    step_s: float = 0.0004
    """What a model's thread takes for a step before it launches anything."""
    row_s: float = 0.000005
    """What each row adds to that."""


def noisy(slowness):
    """A machine that is less even than a card of its own."""
    return Machine(slowness=slowness, jitter=0.15, stall_every_s=30, switch_s=0.0)


class Host:
    """One process's event loop, which does one thing at a time."""

    def __init__(self):
        self._loop = asyncio.get_running_loop()
        self._free_at = 0.0

    def spend(self, seconds):
        """Returns how long it will be until this work is done."""
        now = self._loop.time()
        self._free_at = max(self._free_at, now) + seconds
        return self._free_at - now


class Card:
    """Runs one process's passes until it has none left, or its time slice is over."""

    def __init__(self, machine, rng):
        self.machine, self._rng = machine, rng
        self._loop = asyncio.get_running_loop()
        self._waiting = deque()
        self._running = self._last = None
        self._slice_left_s = 0.0

    def duration(self, seconds):
        machine, rng = self.machine, self._rng
        seconds *= machine.slowness * rng.lognormvariate(0, machine.jitter)
        return seconds + (rng.uniform(0.05, 0.15) if rng.random() < seconds / machine.stall_every_s else 0.0)

    def wake(self, process):
        if process is not self._running and process not in self._waiting:
            self._waiting.append(process)
        if self._running is None:
            self._switch()

    def _switch(self):
        self._running = self._waiting.popleft() if self._waiting else None
        if self._running:
            self._slice_left_s = self.machine.time_slice_s
            self._run(self.machine.switch_s * (self._running is not self._last))
            self._last = self._running

    def _run(self, lost_s):
        seconds = min(self._running.passes[0], self._slice_left_s)
        self._loop.call_later(lost_s + seconds, self._ran, seconds)

    def _ran(self, seconds):
        process = self._running
        process.advance(seconds)
        self._slice_left_s -= seconds
        if process.passes and self._slice_left_s > 0:
            return self._run(0.0)
        if process.passes:
            self._waiting.append(process)
        return self._switch()


class Process:
    """A stage's queue of passes on a card. A model's thread calls `compute`, `launch` and `wait`."""

    def __init__(self, card):
        self.card, self.machine, self.host = card, card.machine, Host()
        self.passes = deque()
        self._loop = asyncio.get_running_loop()
        self._progress = asyncio.Event()

    def prepare(self, rows):
        """The host's work for a step, before any launch. It shares the interpreter with the event loop."""
        seconds = self.machine.step_s + self.machine.row_s * rows
        self._loop.thread_s += seconds
        self._loop.script.append(lambda: asyncio.sleep(self.host.spend(seconds)))

    def compute(self, seconds):
        self._loop.thread_s += seconds
        self._loop.script.append(partial(asyncio.sleep, seconds))

    def launch(self, seconds):
        seconds = self.card.duration(seconds)
        self._loop.thread_s += seconds
        self._loop.script.append(partial(self._enqueue, seconds))

    def wait(self):
        self._loop.script.append(self._drain)

    def advance(self, seconds):
        self.passes[0] -= seconds
        if self.passes[0] <= 0:
            self.passes.popleft()
            self._progress.set()

    async def _enqueue(self, seconds):
        self.passes.append(seconds)
        self.card.wake(self)

    async def _drain(self):
        while self.passes:
            self._progress.clear()
            await self._progress.wait()
