"""Drives a target with listeners, conversations or random arrivals, for a set time."""

import asyncio
import itertools
import math
import random
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from statistics import fmean

from legato.bench.reply import Reply, Status, hear
from legato.bench.target import Conversation, ConversationTarget, Pcm, Target
from legato.bench.workload import Arrivals, Conversations, Workload
from legato.errors import InvalidRequestError

_TICK_S = 0.1
_DEFAULT_RETRY_S = 1.0
_MIN_TURN_S = 0.05
"""Keeps a listener from spinning on a server that answers at once with nothing to hear."""
_CHARACTER_S = 0.055  # only to place a first turn, and an interruption within a turn


@dataclass
class Run:
    """The record of one load test: every request that it made."""

    workload: Workload
    started_at: float
    replies: list[Reply] = field(default_factory=list)
    lags_s: list[float] = field(default_factory=list)
    """How late the generator's own timer fired. Large values mean that it distorted the figures."""


async def run_load(target: Target, workload: Workload, on_tick: Callable[[float], None] | None = None) -> Run:
    """`on_tick` is given the seconds elapsed, several times a second."""
    demand, generator = workload.demand, _Generator(target, workload)
    if isinstance(demand, Conversations) and not isinstance(target, ConversationTarget):
        raise InvalidRequestError("conversations need a gRPC server")
    ticker = asyncio.create_task(generator.tick(on_tick))
    limit = asyncio.timeout_at(generator.last_start + workload.drain_s)
    try:
        async with limit, asyncio.TaskGroup() as tasks:
            if isinstance(demand, Arrivals):
                await generator.arrive(demand.per_s, tasks)
            else:
                for index in range(demand.count):
                    due = generator.run.started_at + _joins_after_s(workload, index / demand.count)
                    talks = isinstance(demand, Conversations)
                    tasks.create_task(generator.converse(due) if talks else generator.listen(due))
    except TimeoutError:
        pass  # the replies that were cut off say so
    finally:
        ticker.cancel()
    return generator.run


def _joins_after_s(workload: Workload, share: float) -> float:
    """The time by which this share of the listeners or conversations has begun."""
    demand = workload.demand
    if not (isinstance(demand, Conversations) and demand.steady):
        return workload.ramp_s * share
    # Had they been going for long, each would now be partway through a turn or through its think time, which
    # is exponential. This is that quantile of the time to their next turn.
    turn_s = fmean(map(len, workload.texts)) * _CHARACTER_S * (1 - demand.interrupted_share / 2)
    cycle_s = turn_s / demand.talk_share
    if share < demand.talk_share:
        return share * cycle_s
    return turn_s - (cycle_s - turn_s) * math.log((1 - share) / (1 - demand.talk_share))


class _Generator:
    def __init__(self, target: Target, workload: Workload) -> None:
        self._target = target
        self._clock = asyncio.get_running_loop().time
        self._random = random.Random(workload.seed)
        self._texts = itertools.cycle(self._random.sample(workload.texts, len(workload.texts)))
        self.run = Run(workload, self._clock())
        self.last_start = self.run.started_at + workload.duration_s

    async def listen(self, due: float) -> None:
        text = next(self._texts)
        while await self._wait_until(due):
            reply = await self._ask(self._target, text, self._clock())
            due = self._done_at(reply)
            if reply.status is not Status.REFUSED:
                text = next(self._texts)

    async def converse(self, due: float) -> None:
        target, demand = self._target, self.run.workload.demand
        assert isinstance(target, ConversationTarget) and isinstance(demand, Conversations)
        while await self._wait_until(due):
            async with target.converse() as conversation:
                for turn in range(self._random.randint(1, 2 * demand.turns - 1)):
                    if not await self._wait_until(due):
                        return
                    reply, due = await self._take_turn(conversation, demand, turn)
                    if reply.error is not None:
                        break

    async def _take_turn(
        self, conversation: Conversation, demand: Conversations, turn: int
    ) -> tuple[Reply, float]:
        """The reply, and when the next turn is due."""
        text, barges_in = next(self._texts), self._random.random() < demand.interrupted_share
        after_s = self._random.uniform(0.1, 0.9) * len(text) * _CHARACTER_S if barges_in else math.inf
        caller = _Caller(conversation, after_s)
        try:
            reply = await self._ask(caller, text, self._clock(), turn)
            if reply.error is not None or not reply.deliveries:
                return reply, self._done_at(reply)
            began_at = reply.deliveries[0].at
            silent_at = min(self._done_at(reply), began_at + after_s)
            if silent_at <= reply.ended_at:
                reply.playout.observe(silent_at)  # it may have barged in during a gap
            await asyncio.sleep(min(silent_at + _MIN_TURN_S, self.last_start) - self._clock())
        finally:
            caller.stop()
        think_s = (silent_at - began_at) * (1 / demand.talk_share - 1) * self._random.expovariate(1)
        due = silent_at + think_s
        return reply, due + (self.run.started_at - due) % demand.burst_s if demand.burst_s else due

    async def arrive(self, per_s: float, tasks: asyncio.TaskGroup) -> None:
        due = self.run.started_at
        while await self._wait_until(due := due + self._random.expovariate(per_s)):
            tasks.create_task(self._ask(self._target, next(self._texts), due))

    async def tick(self, on_tick: Callable[[float], None] | None) -> None:
        while True:
            due = self._clock() + _TICK_S
            await asyncio.sleep(_TICK_S)
            self.run.lags_s.append(self._clock() - due)
            if on_tick:
                on_tick(self._clock() - self.run.started_at)

    async def _ask(self, target: Target, text: str, asked_at: float, turn: int = 0) -> Reply:
        reply = Reply(text, asked_at, self.run.workload.startup_buffer_s, turn=turn)
        self.run.replies.append(reply)
        return await hear(target, reply)

    def _done_at(self, reply: Reply) -> float:
        """When it has been heard out, or may be asked for again."""
        if reply.error is None:
            pause_s = reply.playout.slack(reply.ended_at)
        else:
            hint_s = reply.error.retry_after_s
            # Jitter, or listeners that were refused together would come back together.
            pause_s = (_DEFAULT_RETRY_S if hint_s is None else hint_s) * self._random.uniform(1.0, 1.25)
        return reply.ended_at + max(pause_s, _MIN_TURN_S)

    async def _wait_until(self, due: float) -> bool:
        """False, at once, if that is too late to start a request."""
        if due >= self.last_start:
            return False
        await asyncio.sleep(due - self._clock())
        return True


class _Caller:
    """Interrupts a turn this long after its first audio, whether or not the rest has arrived."""

    def __init__(self, conversation: Conversation, after_s: float) -> None:
        self._conversation, self._after_s = conversation, after_s
        self._timer: asyncio.TimerHandle | None = None

    async def speak(self, text: str) -> AsyncGenerator[Pcm, None]:
        async with aclosing(self._conversation.speak(text)) as audio:
            async for pcm in audio:
                if self._timer is None and math.isfinite(self._after_s):
                    loop = asyncio.get_running_loop()
                    self._timer = loop.call_later(self._after_s, self._conversation.interrupt)
                yield pcm

    def stop(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
