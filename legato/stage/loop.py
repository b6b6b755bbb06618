"""A stage's main loop: take the most urgent turns, run one batched step, hand out the results."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, cast

from legato.contract.model import MemoryUse
from legato.errors import InvalidRequestError, LegatoError, OverloadedError, SynthesisError, UnavailableError
from legato.stage.memory import Slots
from legato.stage.meter import Meter
from legato.stage.metrics import StageMetrics
from legato.stage.role import Role
from legato.stage.turn import StageTurn
from legato.streaming.costs import CostLearner, Costs
from legato.streaming.policy import Policy
from legato.v1 import stages_pb2 as pb

logger = logging.getLogger(__name__)

_STUCK_AFTER_S = 60.0
_STUCK_AFTER_STEPS = 50
_MEMORY_RETRY_S = 1.0
_PUT_OFF_S = 0.02


@dataclass
class _Row:
    turn: StageTurn
    slot: Any
    opener: Callable[[], Any] | None
    work: Any
    """None if the row only opens its slot."""
    prefill_s: float
    result: Any = None


class StepLoop:
    """Owns a replica's open turns. It runs on the event loop, and hands each step to the model's thread."""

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
        self._stage, self._policy, self._thread, self._metrics = role.stage, policy, thread, metrics
        self._roles = {"": role}
        self._turns: dict[StageTurn, None] = {}  # in order of arrival, which settles ties
        self.meter = Meter(self._turns, costs, role.model.memory(), metrics, on_gpu=on_gpu)
        self._slots = Slots(self._turns)
        self._stepping: set[StageTurn] = set()
        self._closing: list[tuple[str, Any]] = []
        self._wakeup = asyncio.Event()

    def __len__(self) -> int:
        return len(self._turns)

    def add_model(self, model_id: str, role: Role, costs: Costs) -> None:
        self._roles[model_id], self.meter.learners[model_id] = role, CostLearner(costs)

    def remove_model(self, model_id: str) -> bool:
        """False while it still has slots or turns."""
        in_use = {turn.model_id for turn in (*self._turns, *self._stepping)}
        if model_id in in_use.union(owner for owner, _ in (*self._slots.to_close, *self._closing)):
            return False
        self._roles.pop(model_id, None)
        self.meter.learners.pop(model_id, None)
        return True

    def add(self, opening: pb.Open) -> StageTurn:
        if (role := self._roles.get(opening.model_id)) is None:
            raise UnavailableError(f"this {self._stage} replica has not loaded that voice")
        turn = role.new_turn(opening)
        turn.wake = self._wakeup.set
        self._turns[turn] = None
        return turn

    def remove(self, turn: StageTurn) -> None:
        self._turns.pop(turn, None)
        self._slots.forget(turn)
        turn.close()
        if turn not in self._stepping:
            self._slots.release(turn)
        self._wakeup.set()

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
            self._stepping = {row.turn for row in rows}
            self.meter.observe_memory(await self._guarded_step(closing, rows))
            self._stepping, self._closing = set(), []
            if closing or any(row.opener and row.turn.slot is not None for row in rows):
                self._slots.waiting.clear()
            for row in rows:
                row.turn.slot = row.slot
                if row.opener and row.slot is not None:
                    self._slots.opened(row.turn)
            # Closed turns go first, so that a row which found no memory sees that theirs is being freed.
            for row in sorted(rows, key=lambda row: row.turn in self._turns):
                self._settle(row)
            await asyncio.sleep(0)  # the results leave before the next step is planned, and count as its cost
            if ran := [row for row in rows if row.work and not isinstance(row.result, LegatoError)]:
                await self._learn_and_pause(ran, time.monotonic() - began)

    async def _await_work(self) -> None:
        put_off = any(turn.ready_s and turn not in self._slots.waiting for turn in self._turns)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PUT_OFF_S if put_off else None):
                await self._wakeup.wait()

    async def _learn_and_pause(self, rows: list[_Row], took_s: float) -> None:
        turns, now = [row.turn for row in rows], time.monotonic()
        if (learner := self.meter.learners.get(turns[0].model_id)) is None:
            return  # its voice was unloaded while the results were leaving
        work = self.meter.observe_step(turns, sum(row.prefill_s for row in rows), took_s, now)
        served = (turn for turn in turns if turn in self._turns)
        pause_s = self._policy.pause_after(served, self._turns, took_s, now)
        rest_s = self._policy.rest_after(work, took_s, learner.costs, self.meter.pressure(now))
        if pause_s or rest_s:
            await asyncio.sleep(max(pause_s, rest_s))

    def _next_rows(self) -> list[_Row]:
        for turn in [turn for turn in self._turns if turn.opener and not self._slots.may_open(turn)]:
            self._turn_away(turn)
        now = time.monotonic()
        runnable = [turn for turn in self._turns if turn not in self._slots.waiting]
        # A slot that is opened before its work has come takes no place in the batch.
        opening = [turn for turn in runnable if turn.opener and not turn.ready_s]
        ready = (turn for turn in runnable if turn.ready_s > 0)
        first = min(ready, key=lambda turn: self._policy.urgency(turn, now), default=None)
        if (first := first or next(iter(opening), None)) is None:
            return []
        fellows = [turn for turn in runnable if turn.model_id == first.model_id]
        step = self._policy.plan_step(
            fellows, self.meter.learners[first.model_id].costs, now, self.meter.pressure(now)
        )
        rows = []
        for job, audio_s in step:
            turn = cast(StageTurn, job)
            if turn.ready_s:  # a row on spare credit was not waiting
                self._metrics.queue.observe(now - turn.ready_at)
            rows.append(_Row(turn, turn.slot, turn.opener, turn.work(audio_s), turn.prefill_s))
            turn.opener, turn.served_at = None, now
        for turn in opening:
            if turn.opener and turn.model_id == first.model_id:
                rows.append(_Row(turn, turn.slot, turn.opener, work=None, prefill_s=0.0))
                turn.opener = None
        if slacks := [job.slack(now) for job, _ in step if job.playing]:
            self._metrics.slack.observe(min(slacks))
        return rows

    async def _guarded_step(self, closing: list[tuple[str, Any]], rows: list[_Row]) -> MemoryUse:
        limit_s = max(_STUCK_AFTER_S, _STUCK_AFTER_STEPS * self.meter.recent_step_s)
        step = asyncio.get_running_loop().run_in_executor(self._thread, self._step, closing, rows)
        if not (await asyncio.wait([step], timeout=limit_s))[0]:
            raise SynthesisError(f"the model is stuck: one step has run for {limit_s:.0f} s")
        return step.result()

    def _step(self, closing: list[tuple[str, Any]], rows: list[_Row]) -> MemoryUse:
        """Runs on the model's thread."""
        for model_id, slot in closing:
            self._roles[model_id].model.close(slot)
        role = self._roles[rows[0].turn.model_id if rows else closing[0][0]]
        model = role.model
        for row in sorted(rows, key=lambda row: not row.turn.owed_memory):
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
        return model.memory()

    def _settle(self, row: _Row) -> None:
        turn = row.turn
        turn.ready_at, turn.served_s = time.monotonic(), 0.0
        if turn not in self._turns:
            self._slots.release(turn)
        elif row.slot is None and isinstance(row.result, OverloadedError):
            self._await_memory(row)
        elif isinstance(row.result, LegatoError):
            self._fail(turn, row.result)
        else:
            turn.prefill_s = 0.0
            turn.served_s, finished = turn.accept(row.work, row.result)
            turn.begun |= turn.served_s > 0
            if finished:
                self._slots.finished(turn)

    def _await_memory(self, row: _Row) -> None:
        turn = row.turn
        if not self._slots.in_use:
            message = f"the request does not fit in the {self._stage} stage's memory: {row.result}"
            self._fail(turn, InvalidRequestError(message))
        elif turn.owed_memory:
            turn.opener = turn.opener or row.opener
            self._slots.wait(turn)
            turn.reply(awaits_memory=True)
        else:
            self._turn_away(turn)

    def _turn_away(self, turn: StageTurn) -> None:
        message = f"the {self._stage} stage has no memory for one more turn"
        self._fail(turn, OverloadedError(message, retry_after_s=_MEMORY_RETRY_S), logging.INFO)

    def _fail(self, turn: StageTurn, error: LegatoError, level: int = logging.WARNING) -> None:
        logger.log(level, "request %s failed: %s", turn.request_id, error)
        turn.fail(error)
