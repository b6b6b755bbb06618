"""code2wav for a VAE that carries state: any number of segments, each fed any number of patches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from legato.contract.decoder import Decoded, Decoder, DecodeRequest, Feed
from legato.contract.frames import FrameSpec, Samples
from legato.contract.model import MemoryUse
from legato.contract.settings import StageSettings
from legato.errors import ConfigurationError, OverloadedError
from legato.models.latent.flow import Latents
from legato.nn.decoder_steps import size_steps
from legato.nn.device import Placement
from legato.nn.graphs import Graphed
from legato.nn.ladders import ladder, rung
from legato.nn.precision import tf32, wants_tf32
from legato.nn.state_pool import StatePool, StateRow
from legato.nn.transfer import Download, downloads

# Patches for each segment in one pass. Any backlog is a sum of these, so few shapes need a CUDA graph.
_PASS_SIZES = (8, 4, 2, 1)
_USUAL_PASS_SIZE = 2
# State is allocated at start-up. No device could feed more segments than this.
_MOST_SLOTS = 2048

State = tuple[Tensor, ...]
"""Each tensor has one row for each segment."""


class StreamingVae(nn.Module, ABC):
    """A VAE decoder that takes patches as they come, and leaves its state to the caller."""

    spec: FrameSpec
    delay: int = 0
    """Samples by which the output trails the input: under one patch's worth."""
    keeps_50_db_in_tf32 = False

    @abstractmethod
    def blank_state(self) -> State:
        """Of one segment that has been fed nothing."""

    @abstractmethod
    def forward(self, patches: Tensor, ends: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        """From `patches` [rows, n, latent_width], the samples [rows, n * samples per patch] and new state.

        Where `ends` [rows] is true, the last patch is a filler that flushes the delayed samples.
        """


@dataclass(eq=False)
class PatchSlot:
    """The decoder's state for one segment."""

    state: StateRow
    waiting: Latents  # [patches, latent_width]
    skip: int = 0
    """Samples still to drop: the VAE's delay, and any lead-in."""
    fed: int = 0
    ended: bool = False
    ready: list[Samples] = field(default_factory=list)


class PatchDecoder(Decoder[PatchSlot]):
    """The `Decoder` of VoxCPM2 and Ming, which batches segments through a `StreamingVae`."""

    def __init__(self, vae: StreamingVae, placement: Placement, settings: StageSettings) -> None:
        self.spec = vae.spec
        self._vae, self._device, self._graphs = vae, placement.device, not settings.enforce_eager
        self._tf32 = vae.keeps_50_db_in_tf32 and wants_tf32(settings, placement)
        blank = vae.blank_state()
        self._slot_bytes = sum(part.nbytes for part in blank)
        step = size_steps(
            self._trial_step,
            settings,
            self._device,
            free_bytes=placement.state_bytes(vae),
            row_bytes=self._slot_bytes,
        )
        self.max_rows = self._rows = step.rows
        slots = placement.state_bytes(vae, reserve=step.working_bytes) // self._slot_bytes
        if not slots:
            raise ConfigurationError(
                f"code2wav needs {self._slot_bytes} bytes for each segment, and has room for none: "
                "raise gpu_memory_utilization or kv_cache_memory_bytes"
            )
        self._pool = StatePool(blank, min(slots, _MOST_SLOTS))
        self._run = self._graph_over(self._pool)
        if self._run.enabled:
            self._capture_every_shape()

    def open(self, request: DecodeRequest) -> PatchSlot:
        if not self._pool.available:
            raise OverloadedError("code2wav has no memory for another segment")
        return PatchSlot(self._pool.take(), self._zeros(0), skip=self._vae.delay)

    def close(self, slot: PatchSlot) -> None:
        self._pool.give_back(slot.state)

    def memory(self) -> MemoryUse:
        pool = self._pool
        return MemoryUse(
            (pool.capacity - pool.available) * self._slot_bytes, pool.capacity * self._slot_bytes
        )

    def wanted(self, slot: PatchSlot) -> int:
        return 0 if len(slot.waiting) else 1

    def decode(self, work: Sequence[Feed[PatchSlot]]) -> Sequence[Decoded]:
        for feed in work:
            self._take(feed)
        with downloads(self._device) as download:
            for size in _PASS_SIZES:
                slots = [feed.slot for feed in work if len(feed.slot.waiting) >= size]
                most_rows = self._batch_sizes(size)[-1]
                for start in range(0, len(slots), most_rows):
                    self._pass(slots[start : start + most_rows], size, download)
        return [_release(feed.slot) for feed in work]

    def _take(self, feed: Feed[PatchSlot]) -> None:
        slot = feed.slot
        fillers = 1 if feed.last and not slot.ended and self._vae.delay else 0
        slot.waiting = np.concatenate([slot.waiting, feed.frames.latents, self._zeros(fillers)])
        slot.fed += len(feed.frames)
        slot.ended |= feed.last

    def _batch_sizes(self, size: int) -> tuple[int, ...]:
        """Longer passes have fewer rows, so that they need about the memory of the one that was measured."""
        return ladder(max(1, self._rows * _USUAL_PASS_SIZE // max(size, _USUAL_PASS_SIZE)))

    def _pass(self, slots: Sequence[PatchSlot], size: int, download: Download) -> None:
        rows = rung(self._batch_sizes(size), len(slots)) if self._run.enabled else len(slots)
        samples = self._run(*self._inputs(slots, rows, size))
        for slot, audio in zip(slots, download(samples[: len(slots)]), strict=True):
            slot.waiting = slot.waiting[size:]
            if self._vae.delay and slot.ended and not len(slot.waiting):
                audio = audio[: len(audio) - int(self.spec.samples_per_frame) + self._vae.delay]
            slot.ready.append(audio[slot.skip :])
            slot.skip = max(0, slot.skip - len(audio))

    def _inputs(self, slots: Sequence[PatchSlot], rows: int, size: int) -> tuple[Tensor, Tensor]:
        padded = [*slots, *(PatchSlot(StateRow(), self._zeros(size)) for _ in range(rows - len(slots)))]
        indices = [(*row.state.advance(), row.ended and len(row.waiting) == size) for row in padded]
        return torch.from_numpy(np.stack([row.waiting[:size] for row in padded])), torch.tensor(indices)

    def _graph_over(self, pool: StatePool) -> Graphed[Tensor]:
        return Graphed(partial(_run_vae, self._vae, pool, self._tf32), self._device, self._graphs)

    def _trial_step(self, rows: int) -> Callable[[], object]:
        graph = self._graph_over(StatePool(self._vae.blank_state(), 0))
        return partial(graph, *self._inputs([], rows, _USUAL_PASS_SIZE))

    def _capture_every_shape(self) -> None:
        shapes = [(rows, size) for size in _PASS_SIZES for rows in self._batch_sizes(size)]
        # Largest first: the smaller graphs then fit in the memory that the first one took.
        for rows, size in sorted(shapes, key=lambda shape: -shape[0] * shape[1]):
            self._run(*self._inputs([], rows, size))

    def _zeros(self, patches: int) -> Latents:
        return np.zeros((patches, self.spec.latent_width), np.float32)


def _run_vae(vae: StreamingVae, pool: StatePool, in_tf32: bool, patches: Tensor, indices: Tensor) -> Tensor:
    """`indices` [rows, 3] is each row's source and target in the pool, and whether it ends."""
    sources, targets, ends = indices.unbind(1)
    with tf32(in_tf32):
        samples, *state = vae(patches, ends.bool(), *pool.read(sources))
    pool.write(targets, state)
    return samples


def _release(slot: PatchSlot) -> Decoded:
    samples = np.concatenate([np.empty(0, np.float32), *slot.ready])
    slot.ready.clear()
    return Decoded(samples, finished=slot.ended and not len(slot.waiting))
