"""A stage's main loop: take the most urgent turns, run one batched step, hand out the results."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, cast

from legato.errors import InvalidRequestError, LegatoError, OverloadedError, SynthesisError, UnavailableError
from legato.stage.call import Call
from legato.stage.memory import Slots
from legato.stage.metrics import StageMetrics
from legato.stage.role import Role
from legato.streaming.costs import CostLearner, Costs, Work
from legato.streaming.estimates import Throughput
from legato.streaming.forecast import Capacity, Demand, Forecast, Neighbour
from legato.streaming.policy import Policy
from legato.streaming.scheduler import Pressure, expected_wait, is_pressed
from legato.transport import wire
from legato.v1 import stages_pb2 as pb

logger = logging.getLogger(__name__)

_STUCK_AFTER_S = 60.0
_STUCK_AFTER_STEPS = 50
_MEMORY_RETRY_S = 1.0
_LOAD_HORIZON_S = 5.0
_PUT_OFF_S = 0.02
_PEAK_KEPT = 0.999  # from one step to the next


@dataclass
class _Row:
    call: Call
    slot: Any
    opener: Callable[[], Any] | None
    work: Any
    """None if the row only opens its slot."""
    begin_s: float
    result: Any = None
    audio_s: float = 0.0


class StepLoop:
    def __init__(
        self,
        role: Role,
        costs: Costs,
        policy: Policy,
        thread: Executor,
        metrics: StageMetrics,
        *,
        on_gpu: bool,
    ) -> None:
        self._on_gpu = on_gpu
        self._stage, self._policy, self._thread, self._metrics = role.stage, policy, thread, metrics
        self._roles: dict[str, Role] = {}
        self._learners: dict[str, CostLearner] = {}
        self.add_model("", role, costs)
        self._last_learner = self._learners[""]
        self._calls: dict[Call, None] = {}  # in order of arrival, which settles ties
        self._slots = Slots(self._calls)
        self._stepping: set[Call] = set()
        self._closing: list[tuple[str, Any]] = []
        self._wakeup = asyncio.Event()
        self.neighbour: Neighbour | None = None
        """The other stage, if it runs on the same device."""
        self._recent_step_s = costs.shortest_step()
        self._memory_share = self._slot_memory = 0.0
        self._memory_is_limited = role.model.memory().limit_bytes > 0
        self._heard = Throughput()

    def __len__(self) -> int:
        return len(self._calls)

    def add_model(self, model_id: str, role: Role, costs: Costs) -> None:
        self._roles[model_id], self._learners[model_id] = role, CostLearner(costs)

    def remove_model(self, model_id: str) -> bool:
        """False while it still has slots or calls."""
        in_use = {call.model_id for call in (*self._calls, *self._stepping)}
        if model_id in in_use.union(owner for owner, _ in (*self._slots.to_close, *self._closing)):
            return False
        self._roles.pop(model_id, None)
        self._learners.pop(model_id, None)
        return True

    def add(self, opening: pb.Open) -> Call:
        if (role := self._roles.get(opening.model_id)) is None:
            raise UnavailableError(f"this {self._stage} replica has not loaded that voice")
        call = role.new_call(opening)
        call.wake = self._wakeup.set
        self._calls[call] = None
        return call

    def remove(self, call: Call) -> None:
        self._calls.pop(call, None)
        self._slots.forget(call)
        call.close()
        if call not in self._stepping:
            self._slots.release(call)
        self._wakeup.set()

    def demand(self, call: Call, now: float) -> Demand | None:
        """What a listener's turn will ask of this replica, weighted by its voice."""
        if (demand := call.demand(now)) and call.model_id:
            return demand._replace(weight=self._learners[call.model_id].costs.times(self._learners[""].costs))
        return demand

    def report(self, status: pb.Status, gateway_id: str | None) -> None:
        now, costs = time.monotonic(), self._learners[""].costs
        demands = {call: demand for call in self._calls if (demand := self.demand(call, now))}
        status.streams = len(self._calls)
        status.batched_cost = costs.per_audio_second(len(self._calls))
        status.busy = min(1.0, sum(learner.busy(now) for learner in self._learners.values()))
        status.pressed = self._pressure(now).pressed
        status.wait_s = expected_wait(self._recent_step_s)
        status.costs.CopyFrom(wire.pack_costs(costs))
        for model_id in self._learners.keys() - {""}:
            status.voice_costs[model_id].CopyFrom(wire.pack_costs(self._learners[model_id].costs))
        status.cost_error = self._last_learner.error
        # Unlike utilisation, running ahead does not raise it. Listeners whose audio is all made are no longer
        # here, but will ask again, so what was made lately counts as well as what is promised.
        capacity, heard = Capacity(costs, busy=status.busy, neighbour=self.neighbour), self._heard.at(now)
        promised_s = Forecast.of(demands.values(), now, costs.block_s).work_s(capacity, _LOAD_HORIZON_S)
        status.load = max(promised_s / _LOAD_HORIZON_S, heard * capacity.cost(heard))
        # Until a turn has shown how much of a limited memory it takes, it might take all.
        status.slot_memory = self._slot_memory or float(self._memory_is_limited)
        for call in self._calls:
            if gateway_id not in (None, call.gateway_id):
                status.others_offline += call.whole_file
                if call in demands:
                    status.others.append(wire.pack_demand(demands[call], now))

    async def run(self) -> None:
        """Runs until cancelled, or until the model fails in a way that is no single turn's fault."""
        while True:
            self._wakeup.clear()
            began, rows = time.monotonic(), self._next_rows()
            if not rows and not self._slots.to_close:
                await self._await_work()
                continue
            closing = self._closing = self._slots.to_close
            self._slots.to_close = []
            self._stepping = {row.call for row in rows}
            await self._guarded_step(closing, rows)
            self._stepping, self._closing = set(), []
            if closing or any(row.opener and row.call.slot is not None for row in rows):
                self._slots.waiting.clear()
            for row in rows:
                row.call.slot = row.slot
                if row.opener and row.slot is not None:
                    self._slots.opened(row.call)
            if slots := len(self._calls):
                self._slot_memory = max(_PEAK_KEPT * self._slot_memory, self._memory_share / slots)
            for row in rows:
                self._settle(row)
            await asyncio.sleep(0)  # the results leave before the next step is planned, and count as its cost
            if ran := [row for row in rows if row.work and not isinstance(row.result, LegatoError)]:
                took_s = time.monotonic() - began
                await self._pause(ran, self._learn(ran, took_s), took_s)

    def _pressure(self, now: float) -> Pressure:
        other = self.neighbour if self._on_gpu else None
        pressed = is_pressed(
            self._calls, self._last_learner.costs, now, self._memory_share, other is not None
        )
        return Pressure(pressed, other is not None, other is not None and other.pressed)

    async def _await_work(self) -> None:
        put_off = any(call.ready_s and call not in self._slots.waiting for call in self._calls)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PUT_OFF_S if put_off else None):
                await self._wakeup.wait()

    async def _pause(self, rows: list[_Row], work: Work, took_s: float) -> None:
        served = (row.call for row in rows if row.call in self._calls)
        pause_s = self._policy.pause_after(served, self._calls, took_s, now := time.monotonic())
        rest_s = self._policy.rest_after(work, took_s, self._last_learner.costs, self._pressure(now))
        if pause_s or rest_s:
            await asyncio.sleep(max(pause_s, rest_s))

    def _next_rows(self) -> list[_Row]:
        for call in [call for call in self._calls if call.opener and not self._slots.may_open(call)]:
            self._turn_away(call)
        now = time.monotonic()
        runnable = [call for call in self._calls if call not in self._slots.waiting]
        # A slot that is opened before its work has come takes no place in the batch.
        opening = [call for call in runnable if call.opener and not call.ready_s]
        ready = (call for call in runnable if call.ready_s > 0)
        first = min(ready, key=lambda call: self._policy.urgency(call, now), default=None)
        if (first := first or next(iter(opening), None)) is None:
            return []
        fellows = [call for call in runnable if call.model_id == first.model_id]
        step = self._policy.plan_step(fellows, self._learners[first.model_id].costs, now, self._pressure(now))
        rows = []
        for job, audio_s in step:
            call = cast(Call, job)
            if call.ready_s:  # a row on spare credit was not waiting
                self._metrics.queue.observe(now - call.ready_at)
            rows.append(_Row(call, call.slot, call.opener, call.work(audio_s), call.begin_s))
            call.opener, call.served_at = None, now
        for call in opening:
            if call.opener and call.model_id == first.model_id:
                rows.append(_Row(call, call.slot, call.opener, work=None, begin_s=0.0))
                call.opener = None
        if slacks := [job.slack(now) for job, _ in step if job.playing]:
            self._metrics.slack.observe(min(slacks))
        return rows

    async def _guarded_step(self, closing: list[tuple[str, Any]], rows: list[_Row]) -> None:
        limit_s = max(_STUCK_AFTER_S, _STUCK_AFTER_STEPS * self._recent_step_s)
        step = asyncio.get_running_loop().run_in_executor(self._thread, self._step, closing, rows)
        if not (await asyncio.wait([step], timeout=limit_s))[0]:
            raise SynthesisError(f"the model is stuck: one step has run for {limit_s:.0f} s")
        step.result()

    def _step(self, closing: list[tuple[str, Any]], rows: list[_Row]) -> None:
        """On the model's thread."""
        for model_id, slot in closing:
            self._roles[model_id].model.close(slot)
        role = self._roles[rows[0].call.model_id if rows else closing[0][0]]
        model = role.model
        for row in sorted(rows, key=lambda row: not row.call.owed_memory):
            if row.opener is None:
                continue
            if row.slot is not None:
                model.close(row.slot)
            try:
                row.slot = row.opener()
            except LegatoError as error:
                row.slot, row.result = None, error
        if runnable := [row for row in rows if row.slot is not None]:
            results = role.step([(row.slot, row.work) for row in runnable])
            for row, result in zip(runnable, results, strict=True):
                row.result = result
        memory = model.memory()
        self._memory_share = memory.used_bytes / memory.limit_bytes if memory.limit_bytes else 0.0
        self._metrics.memory.set(memory.used_bytes)
        self._metrics.memory_limit.set(memory.limit_bytes)

    def _settle(self, row: _Row) -> None:
        call = row.call
        call.ready_at = time.monotonic()
        if call not in self._calls:
            self._slots.release(call)
        elif row.slot is None and isinstance(row.result, OverloadedError):
            self._await_memory(row)
        elif isinstance(row.result, LegatoError):
            self._fail(call, row.result)
        else:
            call.begin_s = 0.0
            row.audio_s, finished = call.accept(row.work, row.result)
            call.begun, call.served_s = call.begun or row.audio_s > 0, row.audio_s
            if finished:
                self._slots.finished(call)

    def _await_memory(self, row: _Row) -> None:
        call = row.call
        if not self._slots.in_use:
            message = f"the request does not fit in the {self._stage} stage's memory: {row.result}"
            self._fail(call, InvalidRequestError(message))
        elif call.owed_memory:
            call.opener = call.opener or row.opener
            self._slots.wait(call)
        else:
            self._turn_away(call)

    def _turn_away(self, call: Call) -> None:
        message = f"the {self._stage} stage has no memory for one more stream"
        self._fail(call, OverloadedError(message, retry_after_s=_MEMORY_RETRY_S), logging.INFO)

    def _fail(self, call: Call, error: LegatoError, level: int = logging.WARNING) -> None:
        logger.log(level, "request %s failed: %s", call.request_id, error)
        call.fail(error)

    def _learn(self, rows: list[_Row], took_s: float) -> Work:
        learner = self._last_learner = self._learners[rows[0].call.model_id]
        costs, now, audio_s = learner.costs, time.monotonic(), sum(row.audio_s for row in rows)
        work = Work(len(rows), audio_s, sum(row.begin_s for row in rows))
        if costs.autoregressive and (passes := round(max(row.audio_s for row in rows) / costs.quantum_s)) > 1:
            work = work._replace(rows=round(audio_s / costs.quantum_s / passes), passes=passes)
        learner.observe(took_s, work, now)
        weight = costs.times(self._learners[""].costs)
        self._heard.add(weight * sum(row.audio_s for row in rows if not row.call.whole_file), now)
        self._recent_step_s = max(took_s, 0.9 * self._recent_step_s)
        self._metrics.step.observe(took_s)
        self._metrics.batch.observe(len(rows))
        self._metrics.audio.inc(audio_s)
        return work
