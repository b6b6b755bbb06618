"""Continuous batching: each step prefills the newcomers together, then makes a frame for every ready slot.

On a GPU the engine runs one step ahead: it launches the next before it reads the last, so the device works
while the host and the stage handle the results. A frame launched after its segment's end is dropped.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from legato.contract.frames import Frames
from legato.contract.model import MemoryUse
from legato.contract.talker import Finish, Spoken, TalkRequest
from legato.engine.head import EmbeddedPrompt, Head
from legato.engine.runner import PendingStep, PromptSlice, Runner
from legato.engine.slot import Job, Slot
from legato.errors import InvalidRequestError, LegatoError, SynthesisError
from legato.nn.device import upload

_CPU_PREFILL_BESIDE_DECODE = 64
"""On a CPU, prefill takes time in proportion to its length. This much costs a few decode steps."""

Work = Sequence[tuple[Slot, int]]
"""Slots, most urgent first, each with the number of frames that it may be given."""


@dataclass(frozen=True, eq=False)
class _Launched:
    slots: Sequence[Slot]
    result: PendingStep


class Engine:
    def __init__(self, head: Head, runner: Runner[Any], *, max_frames: int | None) -> None:
        self.head = head
        self.runner = runner
        self._max_frames = max_frames
        self._in_flight: _Launched | None = None
        self._no_frames = Frames(
            np.empty((0, head.token_width), np.int32), np.empty((0, head.latent_width), np.float32)
        )

    def job(self, prompt: EmbeddedPrompt, request: TalkRequest) -> Job:
        """Safe on any thread."""
        room = self.runner.max_positions - len(prompt.inputs) + 1
        if room < 1:
            raise InvalidRequestError(
                f"the text and its voice take {len(prompt.inputs)} positions, and the talker holds "
                f"{self.runner.max_positions}: shorten them, or raise the server's max_model_len",
                param="input",
            )
        caps = (prompt.max_frames, request.max_frames, self._max_frames, room)
        return Job(
            replace(prompt, inputs=upload(prompt.inputs, self.runner.device, self.runner.dtype)),
            min(cap for cap in caps if cap is not None),
            request.resume if request.resume else self._no_frames,
        )

    @torch.inference_mode()
    def open(self, job: Job) -> Slot:
        made = min(len(job.resume), job.max_frames)
        return Slot(job, self.runner.reserve(len(job.prompt.inputs) - 1 + made, job.max_frames - made))

    @torch.inference_mode()
    def close(self, slot: Slot) -> None:
        """A frame in flight may still write to the slot's KV, but does so before anything launched later."""
        slot.ending = Finish.STOPPED
        self.runner.release(slot.reservation, slot.cached)

    def memory(self) -> MemoryUse:
        return self.runner.memory()

    @torch.inference_mode()
    def step(self, work: Work) -> list[Spoken | LegatoError]:
        self._prefill([slot for slot, _ in work if slot.ending is None])
        for start in range(0, len(work), self.runner.max_rows):
            self._advance(work[start : start + self.runner.max_rows])
        return [slot.deliver(most) for slot, most in work]

    def _advance(self, work: Work) -> None:
        """Queue a step behind the one in flight, and wait for that one."""
        earlier = self._in_flight
        if earlier is None or all(slot.ending is not None for slot in earlier.slots):
            earlier = self._launch(work)
        self._in_flight = self._launch(work)
        if earlier is not None:
            self._collect(earlier)

    def _launch(self, work: Work) -> _Launched | None:
        depth = 2 if self.runner.runs_ahead else 1
        slots = [
            slot
            for slot, most in work
            if slot.can_launch and slot.launched - slot.delivered < min(most, depth)
        ]
        if not slots:
            return None
        return _Launched(slots, self.runner.decode([slot.launch(row) for row, slot in enumerate(slots)]))

    def _collect(self, launched: _Launched) -> None:
        result = launched.result()
        for row, slot in enumerate(launched.slots):
            if slot.ending is not None:
                continue
            if not result.finite[row]:
                slot.ending = SynthesisError("the talker's numbers overflowed; a wider dtype may help")
                continue
            if self.head.keeps_last_frame or not result.stop[row]:
                slot.record(result.frames, row)
            if result.stop[row]:
                slot.ending = Finish.STOPPED

    def _prefill(self, slots: Sequence[Slot]) -> None:
        runner, tile = self.runner, self.runner.prefill_tile
        budget = runner.max_prefill
        if runner.device.type == "cpu" and any(not slot.unfilled for slot in slots):
            budget = min(budget, _CPU_PREFILL_BESIDE_DECODE)
        slices: dict[Slot, PromptSlice[object]] = {}
        for slot in slots:
            prefix = slot.prompt.prefix
            if prefix and not slot.cached and runner.recall(slot.reservation, prefix):
                slot.cached = prefix.positions
            if (count := min(slot.unfilled, budget)) > 0 and len(slices) < runner.max_rows:
                slices[slot] = PromptSlice(slot.reservation, slot.cached, self._inputs(slot, count))
                slot.cached += count
                budget -= count + -count % tile
        if slices:
            runner.prefill(list(slices.values()))
        for slot, part in slices.items():
            if (prefix := slot.prompt.prefix) and part.start < prefix.positions <= slot.cached:
                runner.remember(slot.reservation, prefix)

    def _inputs(self, slot: Slot, count: int) -> Tensor:
        """The next `count` positions to prefill: of the prompt, then of the frames being resumed."""
        prompt = slot.prompt.inputs[slot.cached : slot.cached + count]
        if len(prompt) == count:
            return prompt
        first = max(0, slot.cached - len(slot.prompt.inputs))
        frames = slot.frames[first : first + count - len(prompt)]
        device = self.runner.device
        embedded = self.head.embed(
            upload(torch.from_numpy(frames.tokens.astype(np.int64)), device),
            upload(torch.from_numpy(frames.latents), device),
            torch.arange(first, first + len(frames), device=device),
        )
        return torch.cat((prompt, embedded.to(prompt.dtype)))
