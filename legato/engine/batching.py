"""Continuous batching: one call makes several frames for each slot, and waits for the device once.

A call is a series of steps. Each prefills a slice of the newcomers' prompts, if there are any, and then makes
a frame for every ready slot that is still owed one. On a GPU the host learns of a stop only when the call
ends. Until then the slot runs on in its own pages, and the frames after its stop are dropped.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from legato.contract.frames import Frames
from legato.contract.model import MemoryUse
from legato.contract.talker import Finish, Spoken, TalkRequest
from legato.engine.head import EmbeddedPrompt, Head
from legato.engine.paging import Paging
from legato.engine.runner import PromptSlice, Runner
from legato.engine.slot import Job, Slot
from legato.engine.state import FirstStep, StepResults
from legato.errors import InvalidRequestError, LegatoError, OverloadedError, SynthesisError
from legato.nn.transfer import upload

_CPU_PREFILL_BESIDE_DECODE = 64
"""On a CPU, prefill takes time in proportion to its length. This much costs a few decode steps."""
_OVERFLOWED = "the talker's numbers overflowed; a wider dtype may help"

Work = Sequence[tuple[Slot, int]]
"""Slots, most urgent first, each with the number of frames that it may be given."""
_Launched = tuple[Sequence[Slot], Tensor]
"""A step's slots, and its results on the device."""


class Engine:
    """Runs an autoregressive talker: it prefills prompts, makes frames and keeps each slot's KV cache."""

    def __init__(self, head: Head, runner: Runner, *, max_frames: int | None) -> None:
        self.head = head
        self.runner = runner
        self._max_frames = max_frames
        self._paging = Paging(runner)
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

    def open(self, job: Job) -> Slot:
        slot = Slot(job, self.runner.state.take())
        try:
            self._paging.admit(slot)
        except OverloadedError:
            self.runner.state.give_back(slot.row)
            raise
        return slot

    @torch.inference_mode()
    def close(self, slot: Slot) -> None:
        self._paging.remove(slot)
        self.runner.state.give_back(slot.row)

    def memory(self) -> MemoryUse:
        return self._paging.memory()

    @torch.inference_mode()
    def step(self, work: Work) -> list[Spoken | LegatoError]:
        allotment = self._paging.allot({slot: most for slot, most in work if slot.ending is None})
        for slot in allotment.preemptors:
            # It makes a frame in this call. Otherwise two slots could undo each other's prefill for ever.
            while slot.unfilled:
                self._prefill([slot])

        goals = {slot: slot.position + frames for slot, frames in allotment.frames.items()}
        launched: list[_Launched] = []
        for _ in range(max((most for _, most in work), default=0)):
            owed = [slot for slot, goal in goals.items() if slot.position < goal and slot.ending is None]
            if not owed:
                break
            self._prefill(owed)
            launched += self._decode([slot for slot in owed if not slot.unfilled])
            if not self.runner.queues_steps:
                self._collect(launched)
                launched.clear()
        self._collect(launched)
        return [slot.deliver() for slot, _ in work]

    def _decode(self, slots: Sequence[Slot]) -> list[_Launched]:
        runner = self.runner
        if newcomers := [slot for slot in slots if not slot.started]:
            runner.state.load([self._first_step(slot) for slot in newcomers])
        for slot in slots:
            slot.started = True
            slot.position = slot.cached = slot.position + 1
        batches = (slots[start : start + runner.max_rows] for start in range(0, len(slots), runner.max_rows))
        return [(batch, runner.decode([slot.reservation for slot in batch]).clone()) for batch in batches]

    def _first_step(self, slot: Slot) -> FirstStep:
        [embedded] = self._inputs(slot, 1)
        return FirstStep(slot.row, embedded, slot.position, slot.made, slot.prompt.head_inputs(slot.frames))

    def _collect(self, launched: Sequence[_Launched]) -> None:
        if not launched:
            return
        entries = defaultdict[Slot, list[int]](list)
        for entry, slot in enumerate(slot for slots, _ in launched for slot in slots):
            entries[slot].append(entry)
        results = self.runner.state.fetch([spoken for _, spoken in launched])
        for slot, own in entries.items():
            self._record(slot, results, own)
            if slot.ending is not None:
                self._paging.ended(slot)

    def _record(self, slot: Slot, results: StepResults, entries: list[int]) -> None:
        """Keeps the frames of these entries, up to a stop or an overflow."""
        ending: Finish | LegatoError | None = None
        for number, entry in enumerate(entries):
            if not results.finite[entry]:
                entries, ending = entries[:number], SynthesisError(_OVERFLOWED)
                break
            if results.stop[entry]:
                entries, ending = entries[: number + self.head.keeps_last_frame], Finish.STOPPED
                break
        slot.record(Frames(results.frames.tokens[entries], results.frames.latents[entries]))
        slot.ending = ending or slot.ending

    def _prefill(self, slots: Sequence[Slot]) -> None:
        runner, tile = self.runner, self.runner.prefill_tile
        budget = runner.max_prefill
        if runner.device.type == "cpu" and any(not slot.unfilled for slot in slots):
            budget = min(budget, _CPU_PREFILL_BESIDE_DECODE)
        slices: dict[Slot, PromptSlice] = {}
        for slot in [slot for slot in slots if slot.unfilled]:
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
        """The next `count` inputs that are not cached: of the prompt, then of the frames so far."""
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
