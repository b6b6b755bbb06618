"""code2wav for a VAE that carries state: any number of streams, each fed any number of patches."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from legato.contract.decoder import Decoded, Decoder, DecodeRequest, Feed
from legato.contract.frames import FrameSpec, Samples
from legato.contract.model import MemoryUse
from legato.contract.settings import StageSettings
from legato.errors import LegatoError, OverloadedError, SynthesisError
from legato.models.latent.flow import Latents
from legato.nn.device import Placement
from legato.nn.graphs import Graphed, ladder, rung

# Patches for each stream in one pass. Any backlog is a sum of these, so few shapes need a CUDA graph.
_PASS_SIZES = (8, 4, 2, 1)

State = tuple[Tensor, ...]
"""Each tensor has one row for each stream."""


class StreamingVae(nn.Module, ABC):
    spec: FrameSpec
    delay: int = 0
    """Samples by which the output trails the input: under one patch's worth."""

    @abstractmethod
    def blank_state(self) -> State:
        """Of one stream that has been fed nothing."""

    @abstractmethod
    def forward(self, patches: Tensor, ends: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        """From `patches` [rows, n, latent_width], the samples [rows, n * samples per patch] and new state.

        Where `ends` [rows] is true, the last patch is a filler that flushes the delayed samples.
        """


@dataclass(eq=False)
class Stream:
    state: State
    waiting: Latents  # [patches, latent_width]
    skip: int
    """Samples still to drop: the VAE's delay, and any lead-in."""
    fed: int = 0
    ended: bool = False
    ready: list[Samples] = field(default_factory=list)


class PatchDecoder(Decoder[Stream]):
    def __init__(self, vae: StreamingVae, placement: Placement, settings: StageSettings) -> None:
        self.spec = vae.spec
        self._delay = vae.delay
        self._blank_state = vae.blank_state()
        self._run = Graphed(vae, placement.device, not settings.enforce_eager)
        self._batch_sizes = ladder(settings.max_num_seqs)
        self._stream_bytes = sum(part.nbytes for part in self._blank_state)
        self._limit_bytes = placement.state_bytes(vae)
        self._open_streams = 0
        if self._run.enabled:
            self._capture_every_shape()

    def open(self, request: DecodeRequest) -> Stream:
        if (self._open_streams + 1) * self._stream_bytes > self._limit_bytes:
            raise OverloadedError("code2wav has no memory for another stream")
        self._open_streams += 1
        return self._blank_stream(0)

    def close(self, slot: Stream) -> None:
        self._open_streams -= 1

    def memory(self) -> MemoryUse:
        return MemoryUse(self._open_streams * self._stream_bytes, self._limit_bytes)

    def wanted(self, slot: Stream) -> int:
        return 0 if len(slot.waiting) else 1

    @torch.inference_mode()
    def decode(self, work: Sequence[Feed[Stream]]) -> Sequence[Decoded | LegatoError]:
        for feed in work:
            self._take(feed)
        most_rows = self._batch_sizes[-1]
        for size in _PASS_SIZES:
            streams = [feed.slot for feed in work if len(feed.slot.waiting) >= size]
            for start in range(0, len(streams), most_rows):
                self._pass(streams[start : start + most_rows], size)
        return [_release(feed.slot) for feed in work]

    def _take(self, feed: Feed[Stream]) -> None:
        stream = feed.slot
        fillers = 1 if feed.last and not stream.ended and self._delay else 0
        stream.waiting = np.concatenate([stream.waiting, feed.frames.latents, self._zeros(fillers)])
        stream.fed += len(feed.frames)
        stream.ended |= feed.last

    def _pass(self, streams: Sequence[Stream], size: int) -> None:
        padding = rung(self._batch_sizes, len(streams)) - len(streams) if self._run.enabled else 0
        rows = [*streams, *[self._blank_stream(size)] * padding]
        ends = [row.ended and len(row.waiting) == size for row in rows]
        samples, *state = self._run(
            torch.from_numpy(np.stack([row.waiting[:size] for row in rows])),
            torch.tensor(ends),
            *(torch.cat(parts) for parts in zip(*(row.state for row in rows), strict=True)),
        )
        for number, stream in enumerate(streams):
            # A copy, because the next replay overwrites a graph's outputs.
            stream.state = tuple(part[number : number + 1].clone() for part in state)
            stream.waiting = stream.waiting[size:]

        for stream, audio, end in zip(streams, samples.cpu().numpy(), ends, strict=False):
            if end and self._delay:
                audio = audio[: len(audio) - int(self.spec.samples_per_frame) + self._delay]
            stream.ready.append(audio[stream.skip :])
            stream.skip = max(0, stream.skip - len(audio))

    def _blank_stream(self, patches: int) -> Stream:
        return Stream(self._blank_state, self._zeros(patches), skip=self._delay)

    def _zeros(self, patches: int) -> Latents:
        return np.zeros((patches, self.spec.latent_width), np.float32)

    @torch.inference_mode()
    def _capture_every_shape(self) -> None:
        # Largest first: the smaller graphs then fit in the memory that the first one took.
        for rows in reversed(self._batch_sizes):
            for size in _PASS_SIZES:
                self._pass([self._blank_stream(size) for _ in range(rows)], size)


def _release(stream: Stream) -> Decoded | LegatoError:
    samples = np.concatenate([np.empty(0, np.float32), *stream.ready])
    stream.ready.clear()
    if not np.isfinite(samples).all():
        return SynthesisError("the VAE's numbers overflowed")
    return Decoded(samples.clip(-1, 1), finished=stream.ended and not len(stream.waiting))
