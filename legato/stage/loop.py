"""A stage's main loop: take the most urgent turns, run one batched step, hand out the results."""

import asyncio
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
from legato.streaming.costs import CostLearner, Costs
from legato.streaming.forecast import Capacity, Forecast
from legato.streaming.policy import Policy
from legato.streaming.scheduler import expected_wait
from legato.transport import wire
from legato.v1 import stages_pb2 as pb

logger = logging.getLogger(__name__)

_STUCK_AFTER_S = 60.0
_STUCK_AFTER_STEPS = 50
_MEMORY_RETRY_S = 1.0
_LOAD_HORIZON_S = 5.0


@dataclass
class _Row:
    call: Call
    slot: Any
    opener: Callable[[], Any] | None
    work: Any
    begin_s: float
    result: Any = None


class StepLoop:
    def __init__(
        self, role: Role, costs: Costs, policy: Policy, thread: Executor, metrics: StageMetrics
    ) -> None:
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
        self._neighbour: Costs | None = None
        self._recent_step_s = costs.shortest_step()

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
        call, held = role.new_call(opening), set(opening.held_calls)
        self._neighbour = wire.unpack_costs(opening.neighbour) if opening.HasField("neighbour") else None
        for other in [other for other in self._calls if other.gateway_id == call.gateway_id]:
            if other.number < call.number and other.number not in held:
                self.remove(other)
                other.replies.put_nowait(None)
        self._calls[call] = None
        return call

    def remove(self, call: Call) -> None:
        self._calls.pop(call, None)
        self._slots.forget(call)
        if call not in self._stepping:
            self._slots.release(call)
            self.wake()

    def wake(self) -> None:
        self._wakeup.set()

    def report(self, status: pb.WatchResponse, gateway_id: str | None) -> None:
        now, costs = time.monotonic(), self._learners[""].costs
        weights = {name: learner.costs.times(costs) for name, learner in self._learners.items()}
        demands = {
            call: demand._replace(weight=weights[call.model_id])
            for call in self._calls
            if (demand := call.demand(now))
        }
        status.streams = len(self._calls)
        status.solo_cost = costs.per_audio_second(1)
        status.batched_cost = costs.per_audio_second(len(self._calls))
        status.busy = min(1.0, sum(learner.busy(now) for learner in self._learners.values()))
        status.wait_s = expected_wait(self._recent_step_s)
        status.costs.CopyFrom(wire.pack_costs(costs))
        for model_id in self._learners.keys() - {""}:
            status.voice_costs[model_id].CopyFrom(wire.pack_costs(self._learners[model_id].costs))
        status.cost_error = self._last_learner.error
        # What is promised. Unlike utilisation, running ahead does not raise it.
        promised = Forecast(Capacity(costs, busy=status.busy, neighbour=self._neighbour), [*demands.values()])
        status.load = promised.work_s(_LOAD_HORIZON_S) / _LOAD_HORIZON_S
        for call, demand in demands.items():
            if gateway_id not in (None, call.gateway_id):
                status.others.add(**demand._asdict())

    async def run(self) -> None:
        """Runs until cancelled, or until the model fails in a way that is no single turn's fault."""
        while True:
            self._wakeup.clear()
            rows = self._next_rows()
            if not rows and not self._slots.to_close:
                await self._wakeup.wait()
                continue
            closing = self._closing = self._slots.to_close
            self._slots.to_close = []
            self._stepping = {row.call for row in rows}
            took_s = await self._timed_step(closing, rows)
            self._stepping, self._closing = set(), []
            if closing or any(row.opener and row.call.slot is not None for row in rows):
                self._slots.waiting.clear()
            for row in rows:
                row.call.slot = row.slot
                if row.opener and row.slot is not None:
                    self._slots.opened(row.call)
            audio_s = sum(self._settle(row) for row in rows)
            if ran := [row for row in rows if not isinstance(row.result, LegatoError)]:
                self._learn(ran, took_s, audio_s)
                await self._await_answers(ran, took_s)

    async def _await_answers(self, rows: list[_Row], took_s: float) -> None:
        served = (row.call for row in rows if row.call in self._calls)
        if pause_s := self._policy.pause_after(served, self._calls, took_s, time.monotonic()):
            await asyncio.sleep(pause_s)

    def _next_rows(self) -> list[_Row]:
        for call in [call for call in self._calls if call.opener and not self._slots.may_open(call)]:
            self._turn_away(call)
        now = time.monotonic()
        runnable = [call for call in self._calls if call not in self._slots.waiting]
        ready = (call for call in runnable if call.ready_s > 0)
        if (first := min(ready, key=lambda call: self._policy.urgency(call, now), default=None)) is None:
            return []
        fellows = [call for call in runnable if call.model_id == first.model_id]
        step = self._policy.plan_step(fellows, self._learners[first.model_id].costs, now)
        rows = []
        for job, audio_s in step:
            call = cast(Call, job)
            if call.ready_s:  # a row on spare credit was not waiting
                self._metrics.queue.observe(now - call.ready_at)
            rows.append(_Row(call, call.slot, call.opener, call.work(audio_s), call.begin_s))
            call.opener = None
        if slacks := [job.slack(now) for job, _ in step if job.playing]:
            self._metrics.slack.observe(min(slacks))
        return rows

    async def _timed_step(self, closing: list[tuple[str, Any]], rows: list[_Row]) -> float:
        began, limit_s = time.monotonic(), max(_STUCK_AFTER_S, _STUCK_AFTER_STEPS * self._recent_step_s)
        step = asyncio.get_running_loop().run_in_executor(self._thread, self._step, closing, rows)
        if not (await asyncio.wait([step], timeout=limit_s))[0]:
            raise SynthesisError(f"the model is stuck: one step has run for {limit_s:.0f} s")
        step.result()
        return time.monotonic() - began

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
        self._metrics.memory.set(memory.used_bytes)
        self._metrics.memory_limit.set(memory.limit_bytes)

    def _settle(self, row: _Row) -> float:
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
            audio_s, finished = call.accept(row.work, row.result)
            call.begun |= audio_s > 0
            if finished:
                self._slots.finished(call)
            return audio_s
        return 0.0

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
        self.remove(call)
        call.replies.put_nowait(error)

    def _learn(self, rows: list[_Row], took_s: float, audio_s: float) -> None:
        self._last_learner = self._learners[rows[0].call.model_id]
        self._last_learner.observe(
            took_s, len(rows), audio_s, sum(row.begin_s for row in rows), time.monotonic()
        )
        self._recent_step_s = max(took_s, 0.9 * self._recent_step_s)
        self._metrics.step.observe(took_s)
        self._metrics.batch.observe(len(rows))
        self._metrics.audio.inc(audio_s)
