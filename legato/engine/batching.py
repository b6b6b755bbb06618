"""Continuous batching: each step prefills a slice, then makes one frame for every stream that is ready."""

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
from legato.engine.runner import Row, Runner
from legato.errors import InvalidRequestError, LegatoError, SynthesisError

_CPU_PREFILL_BESIDE_DECODE = 64
"""On a CPU, prefill takes time in proportion to its length. This much costs a few decode steps."""


@dataclass(frozen=True, eq=False)
class Job:
    """A prompt, with its request's limits applied."""

    prompt: EmbeddedPrompt
    max_frames: int
    resume: Frames


class Stream:
    """One open segment. Frame i comes from position `len(prompt) - 1 + i`."""

    def __init__(self, job: Job, seat: object) -> None:
        self.prompt = job.prompt
        self.seat = seat
        self.max_frames = job.max_frames
        self.cached = 0
        """Positions whose KV the runner holds."""
        self.made = len(job.resume)
        # Row 0 stays zero, and stands for the frame before the first.
        rows = ((1, max(0, job.max_frames - self.made)), (0, 0))
        self._frames = Frames(np.pad(job.resume.tokens, rows), np.pad(job.resume.latents, rows))

    @property
    def frames(self) -> Frames:
        return self._frames[1 : 1 + self.made]

    @property
    def capped(self) -> bool:
        return self.made >= self.max_frames

    @property
    def unfilled(self) -> int:
        """Positions to prefill before the next frame can be made."""
        return len(self.prompt.inputs) - 1 + self.made - self.cached

    def row(self) -> Row[object]:
        previous = self._frames[self.made : self.made + 1]
        opening = self.prompt.inputs[-1]
        return Row(self.seat, self.cached, self.made, previous, opening, self.prompt.head_inputs(self.frames))

    def append(self, frame: Frames) -> None:
        self.made += 1
        self._frames.tokens[self.made] = frame.tokens[0]
        self._frames.latents[self.made] = frame.latents[0]


class Engine:
    def __init__(self, head: Head, runner: Runner[Any], *, max_rows: int, max_frames: int | None) -> None:
        self.head = head
        self.runner = runner
        self._max_rows = max_rows
        self._max_frames = max_frames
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
        inputs = prompt.inputs.to(self.runner.device, self.runner.dtype)
        return Job(
            replace(prompt, inputs=inputs),
            min(cap for cap in caps if cap is not None),
            request.resume if request.resume else self._no_frames,
        )

    @torch.inference_mode()
    def open(self, job: Job) -> Stream:
        made = min(len(job.resume), job.max_frames)
        return Stream(job, self.runner.reserve(len(job.prompt.inputs) - 1 + made, job.max_frames - made))

    @torch.inference_mode()
    def close(self, stream: Stream) -> None:
        self.runner.release(stream.seat, stream.cached)

    def memory(self) -> MemoryUse:
        return self.runner.memory()

    @torch.inference_mode()
    def step(self, streams: Sequence[Stream]) -> list[Spoken | LegatoError]:
        """The streams come most urgent first, and share the prefill slice in that order."""
        live = [stream for stream in streams if not stream.capped]
        self._prefill(live)
        ready = [stream for stream in live if not stream.unfilled]
        results: dict[Stream, Spoken | LegatoError] = {}
        for start in range(0, len(ready), self._max_rows):
            batch = ready[start : start + self._max_rows]
            results.update(zip(batch, self._decode(batch), strict=True))
        return [
            results.get(stream, Spoken(self._no_frames, Finish.CAPPED if stream.capped else None))
            for stream in streams
        ]

    def _prefill(self, streams: Sequence[Stream]) -> None:
        budget = self.runner.max_prefill
        if self.runner.device.type == "cpu" and any(not stream.unfilled for stream in streams):
            budget = min(budget, _CPU_PREFILL_BESIDE_DECODE)
        for stream in streams:
            prefix = stream.prompt.prefix
            if prefix and not stream.cached and self.runner.recall(stream.seat, prefix):
                stream.cached = prefix.positions
            count = min(stream.unfilled, budget)
            if count:
                self.runner.prefill(stream.seat, stream.cached, self._inputs(stream, count))
                stream.cached += count
                budget -= count
                if prefix and stream.cached - count < prefix.positions <= stream.cached:
                    self.runner.remember(stream.seat, prefix)

    def _inputs(self, stream: Stream, count: int) -> Tensor:
        """The next `count` positions to prefill: of the prompt, then of the frames being resumed."""
        prompt = stream.prompt.inputs[stream.cached : stream.cached + count]
        if len(prompt) == count:
            return prompt
        first = max(0, stream.cached - len(stream.prompt.inputs))
        frames = stream.frames[first : first + count - len(prompt)]
        device = self.runner.device
        embedded = self.head.embed(
            torch.from_numpy(frames.tokens.astype(np.int64)).to(device, non_blocking=True),
            torch.from_numpy(frames.latents).to(device, non_blocking=True),
            torch.arange(first, first + len(frames), device=device),
        )
        return torch.cat((prompt, embedded.to(prompt.dtype)))

    def _decode(self, streams: Sequence[Stream]) -> list[Spoken | LegatoError]:
        outcome = self.runner.decode([stream.row() for stream in streams])
        results: list[Spoken | LegatoError] = []
        for number, stream in enumerate(streams):
            stream.cached += 1
            frame, stop = outcome.frames[number : number + 1], outcome.stop[number]
            if not outcome.finite[number]:
                results.append(SynthesisError("the talker's numbers overflowed; a wider dtype may help"))
            elif stop and not self.head.keeps_last_frame:
                results.append(Spoken(self._no_frames, Finish.STOPPED))
            else:
                stream.append(frame)
                finish = Finish.STOPPED if stop else Finish.CAPPED if stream.capped else None
                results.append(Spoken(frame, finish))
        return results
