"""A stage's main loop: take the most urgent streams, run one batched step, hand out the results."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, cast

from legato.errors import InvalidRequestError, LegatoError, OverloadedError, SynthesisError
from legato.stage.metrics import StageMetrics
from legato.stage.role import Role
from legato.stage.stream import Stream, seconds
from legato.streaming import admission
from legato.streaming.costs import Costs
from legato.streaming.scheduler import POLICIES, expected_wait, pause_after
from legato.v1 import stages_pb2 as pb

logger = logging.getLogger(__name__)

_STUCK_AFTER_S = 60.0
_STUCK_AFTER_STEPS = 50
_MEMORY_RETRY_S = 1.0


@dataclass
class _Row:
    stream: Stream
    slot: Any
    opener: Callable[[], Any] | None
    work: Any
    begin_s: float
    result: Any = None


class StepLoop:
    def __init__(
        self, role: Role, costs: Costs, scheduling: str, thread: Executor, metrics: StageMetrics
    ) -> None:
        self._role, self._thread, self._metrics = role, thread, metrics
        self._plan = POLICIES[scheduling]
        self._is_baseline = scheduling == "fifo"
        self._costs = costs
        self._retry_hints = admission.RetryHints()
        self._streams: dict[Stream, None] = {}  # in order of arrival, which settles ties
        self._short_of_memory: set[Stream] = set()
        self._stepping: set[Stream] = set()
        self._to_close: list[Any] = []
        self._wakeup = asyncio.Event()
        self._neighbour_cost = 0.0
        self._recent_step_s = costs.shortest_step()

    def __len__(self) -> int:
        return len(self._streams)

    def admit(self, opening: pb.Open) -> Stream:
        stream = self._role.new_stream(opening)
        self._neighbour_cost = seconds(opening.neighbour_cost)
        if not (opening.resumed or self._is_baseline):
            retry_after_s = admission.refusal(
                stream,
                self._streams,
                self._costs,
                budget_s=seconds(opening.first_audio_budget_s),
                neighbour_cost=self._neighbour_cost,
                now=time.monotonic(),
            )
            if retry_after_s is not None:
                raise OverloadedError(
                    f"the {self._role.stage} stage could not keep one more stream fed",
                    retry_after_s=self._retry_hints.spaced(retry_after_s, time.monotonic()),
                )
        self._streams[stream] = None
        return stream

    def remove(self, stream: Stream) -> None:
        self._streams.pop(stream, None)
        self._short_of_memory.discard(stream)
        if stream not in self._stepping:
            self._release(stream)

    def wake(self) -> None:
        self._wakeup.set()

    def report(self, status: pb.WatchResponse) -> None:
        now = time.monotonic()
        status.streams = len(self._streams)
        status.load = admission.load(self._streams, self._costs, self._neighbour_cost, now)
        status.solo_cost = self._costs.per_audio_second(1)
        status.batched_cost = self._costs.per_audio_second(len(self._streams))
        status.busy = self._costs.busy(now)
        status.wait_s = expected_wait(self._recent_step_s)

    async def run(self) -> None:
        """Runs until cancelled, or until the model fails in a way that is no single stream's fault."""
        while True:
            self._wakeup.clear()
            rows = self._next_rows()
            if not rows and not self._to_close:
                await self._wakeup.wait()
                continue
            closing, self._to_close = self._to_close, []
            self._stepping = {row.stream for row in rows}
            took_s = await self._timed_step(closing, rows)
            self._stepping = set()
            if closing:
                self._short_of_memory.clear()
            for row in rows:
                row.stream.slot = row.slot
            audio_s = sum(self._settle(row) for row in rows)
            if rows:
                self._learn(rows, took_s, audio_s)
                await self._await_answers(rows, took_s)

    async def _await_answers(self, rows: list[_Row], took_s: float) -> None:
        if self._is_baseline:
            return
        served = (row.stream for row in rows if row.stream in self._streams)
        if pause_s := pause_after(served, self._streams, took_s, time.monotonic()):
            await asyncio.sleep(pause_s)

    def _next_rows(self) -> list[_Row]:
        now = time.monotonic()
        runnable = [stream for stream in self._streams if stream not in self._short_of_memory]
        step = self._plan(runnable, self._costs, now)
        rows = []
        for job, audio_s in step:
            stream = cast(Stream, job)
            if stream.ready_s:  # a row on spare credit was not waiting
                self._metrics.queue.observe(now - stream.ready_at)
            rows.append(_Row(stream, stream.slot, stream.opener, stream.work(audio_s), stream.begin_s))
            stream.opener = None
        if slacks := [job.slack(now) for job, _ in step if job.playing]:
            self._metrics.slack.observe(min(slacks))
        return rows

    async def _timed_step(self, closing: list[Any], rows: list[_Row]) -> float:
        began, limit_s = time.monotonic(), max(_STUCK_AFTER_S, _STUCK_AFTER_STEPS * self._recent_step_s)
        step = asyncio.get_running_loop().run_in_executor(self._thread, self._step, closing, rows)
        if not (await asyncio.wait([step], timeout=limit_s))[0]:
            raise SynthesisError(f"the model is stuck: one step has run for {limit_s:.0f} s")
        step.result()
        return time.monotonic() - began

    def _step(self, closing: list[Any], rows: list[_Row]) -> None:
        """On the model's thread."""
        model = self._role.model
        for slot in closing:
            model.close(slot)
        for row in rows:
            if row.opener is None:
                continue
            if row.slot is not None:
                model.close(row.slot)
            try:
                row.slot = row.opener()
            except LegatoError as error:
                row.slot, row.result = None, error
        if runnable := [row for row in rows if row.slot is not None]:
            results = self._role.step([(row.slot, row.work) for row in runnable])
            for row, result in zip(runnable, results, strict=True):
                row.result = result
        memory = model.memory()
        self._metrics.memory.set(memory.used_bytes)
        self._metrics.memory_limit.set(memory.limit_bytes)

    def _settle(self, row: _Row) -> float:
        stream = row.stream
        stream.ready_at = time.monotonic()
        if stream not in self._streams:
            self._release(stream)
        elif row.slot is None and isinstance(row.result, OverloadedError):
            self._await_memory(row)
        elif isinstance(row.result, LegatoError):
            self._fail(stream, row.result)
        else:
            stream.begin_s = 0.0
            audio_s, finished = stream.accept(row.work, row.result)
            stream.refusable &= not audio_s
            if finished:
                self._release(stream)
            return audio_s
        return 0.0

    def _await_memory(self, row: _Row) -> None:
        stream, stage = row.stream, self._role.stage
        in_use = self._to_close or any(other.slot is not None for other in self._streams)
        if not in_use:
            self._fail(
                stream,
                InvalidRequestError(f"the request does not fit in the {stage} stage's memory: {row.result}"),
            )
        elif stream.refusable:
            message = f"the {stage} stage has no memory for one more stream"
            self._fail(stream, OverloadedError(message, retry_after_s=_MEMORY_RETRY_S))
        else:
            stream.opener = stream.opener or row.opener
            self._short_of_memory.add(stream)

    def _fail(self, stream: Stream, error: LegatoError) -> None:
        logger.warning("request %s failed: %s", stream.request_id, error)
        self.remove(stream)
        stream.replies.put_nowait(error)

    def _release(self, stream: Stream) -> None:
        if stream.slot is not None:
            self._to_close.append(stream.slot)
            stream.slot = None
            self.wake()

    def _learn(self, rows: list[_Row], took_s: float, audio_s: float) -> None:
        self._costs.observe(took_s, audio_s, sum(row.begin_s for row in rows), time.monotonic())
        self._recent_step_s = max(took_s, 0.9 * self._recent_step_s)
        self._metrics.step.observe(took_s)
        self._metrics.batch.observe(len(rows))
        self._metrics.audio.inc(audio_s)
