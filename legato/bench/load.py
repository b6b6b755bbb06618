"""Drives a target with listeners or with random arrivals, for a set time."""

import asyncio
import itertools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from legato.bench.reply import Reply, Status, hear
from legato.bench.sentences import SENTENCES
from legato.bench.target import Target

_TICK_S = 0.1
_DEFAULT_RETRY_S = 1.0
_MIN_TURN_S = 0.05
"""Keeps a listener from spinning on a server that answers at once with nothing to hear."""


@dataclass(frozen=True)
class Listeners:
    """Each hears a reply out in real time and then asks for the next. One that is refused asks again."""

    count: int


@dataclass(frozen=True)
class Arrivals:
    """Requests come at random (Poisson), whatever became of the earlier ones."""

    per_s: float


@dataclass(frozen=True)
class Workload:
    demand: Listeners | Arrivals
    duration_s: float = 30.0
    """No request starts after this."""
    ramp_s: float = 5.0
    """Listeners join evenly over this time. Throughput leaves it out; every other figure counts it."""
    drain_s: float = 15.0
    """How long replies may run on after `duration_s`, before they are cut off."""
    startup_buffer_s: float = 0.0
    """The players' own delay. Tell the target too, if it can use it."""
    texts: Sequence[str] = SENTENCES
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.ramp_s < self.duration_s:
            raise ValueError("the ramp must be shorter than the run")


@dataclass
class Run:
    workload: Workload
    started_at: float
    replies: list[Reply] = field(default_factory=list)
    lags_s: list[float] = field(default_factory=list)
    """How late the generator's own timer fired. Large values mean that it distorted the figures."""


async def run_load(target: Target, workload: Workload, on_tick: Callable[[float], None] | None = None) -> Run:
    """`on_tick` is given the seconds elapsed, several times a second."""
    generator = _Generator(target, workload)
    ticker = asyncio.create_task(generator.tick(on_tick))
    limit = asyncio.timeout_at(generator.last_start + workload.drain_s)
    try:
        async with limit, asyncio.TaskGroup() as tasks:
            if isinstance(workload.demand, Listeners):
                for index in range(workload.demand.count):
                    tasks.create_task(generator.listen(workload.ramp_s * index / workload.demand.count))
            else:
                await generator.arrive(workload.demand.per_s, tasks)
    except TimeoutError:
        pass  # the replies that were cut off say so
    finally:
        ticker.cancel()
    return generator.run


class _Generator:
    def __init__(self, target: Target, workload: Workload) -> None:
        self._target = target
        self._clock = asyncio.get_running_loop().time
        self._random = random.Random(workload.seed)
        self._texts = itertools.cycle(self._random.sample(workload.texts, len(workload.texts)))
        self.run = Run(workload, self._clock())
        self.last_start = self.run.started_at + workload.duration_s

    async def listen(self, delay_s: float) -> None:
        text, due = next(self._texts), self.run.started_at + delay_s
        while await self._wait_until(due):
            reply = await self._ask(text, self._clock())
            if reply.error is None:
                pause_s = reply.playout.slack(reply.ended_at)
            else:
                hint_s = reply.error.retry_after_s
                # Jitter, or listeners that were refused together would come back together.
                pause_s = (_DEFAULT_RETRY_S if hint_s is None else hint_s) * self._random.uniform(1.0, 1.25)
            due = reply.ended_at + max(pause_s, _MIN_TURN_S)
            if reply.status is not Status.REFUSED:
                text = next(self._texts)

    async def arrive(self, per_s: float, tasks: asyncio.TaskGroup) -> None:
        due = self.run.started_at
        while await self._wait_until(due := due + self._random.expovariate(per_s)):
            tasks.create_task(self._ask(next(self._texts), due))

    async def tick(self, on_tick: Callable[[float], None] | None) -> None:
        while True:
            due = self._clock() + _TICK_S
            await asyncio.sleep(_TICK_S)
            self.run.lags_s.append(self._clock() - due)
            if on_tick:
                on_tick(self._clock() - self.run.started_at)

    async def _ask(self, text: str, asked_at: float) -> Reply:
        reply = Reply(text, asked_at, self.run.workload.startup_buffer_s)
        self.run.replies.append(reply)
        return await hear(self._target, reply)

    async def _wait_until(self, due: float) -> bool:
        """False, at once, if that is too late to start a request."""
        if due >= self.last_start:
            return False
        await asyncio.sleep(due - self._clock())
        return True
