"""Keeps each segment's progress through the vocoder, and runs it on many segments at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from legato.contract.frames import Samples
from legato.errors import OverloadedError
from legato.models.cosyvoice3.geometry import BLOCK_FRAMES, MEL_BINS, SAMPLES_PER_FRAME
from legato.models.cosyvoice3.hift import DELAY_SAMPLES, FRAMES_AHEAD, FRAMES_BEHIND, Hift
from legato.nn.graphs import Graphed
from legato.nn.ladders import ladder, rung
from legato.nn.state_pool import StatePool, StateRow
from legato.nn.transfer import Download, downloads

_WIDTH = BLOCK_FRAMES + FRAMES_AHEAD + 1  # a last block, with all that was held back
_UNKNOWN_TOTAL = 2**40


@dataclass(eq=False)
class HiftSegment:
    """One segment in the vocoder: its waiting mel, and its carried state."""

    mel: Tensor
    """`[frames, 80]`, on the device: from `FRAMES_BEHIND` frames before `done` to the newest."""
    state: StateRow = field(default_factory=StateRow)
    done: int = 0
    total: int = 0
    ended: bool = False

    def feed(self, mel: Tensor) -> None:
        if len(mel):
            self.mel = torch.cat([self.mel, mel])
            self.total += len(mel)

    @property
    def ready(self) -> int:
        """Frames that can be run now."""
        end = self.total + 1 if self.ended and self.total else self.total - FRAMES_AHEAD
        return max(0, end - self.done)


class HiftRunner:
    """Runs batches of segments through the vocoder."""

    def __init__(self, hift: Hift, max_segments: int, max_rows: int, graphs: bool, in_tf32: bool) -> None:
        self._device = hift.synthesis.device
        self._rows = ladder(max_rows)
        self._pool = StatePool(hift.blank_state(), max_segments)
        self._zeros = hift.synthesis.new_zeros(FRAMES_BEHIND + _WIDTH + FRAMES_AHEAD, MEL_BINS)
        self._graph = Graphed(partial(_vocode, hift, self._pool, in_tf32), self._device, graphs)

    def open(self) -> HiftSegment:
        if not self._pool.available:
            raise OverloadedError("code2wav has no memory for another segment")
        return HiftSegment(self._zeros[:FRAMES_BEHIND], self._pool.take())

    def close(self, segment: HiftSegment) -> None:
        self._pool.give_back(segment.state)

    def capture(self) -> None:
        if self._graph.enabled:
            for rows in reversed(self._rows):
                self.rehearse(rows)

    def rehearse(self, rows: int) -> None:
        """A pass of the greatest width that belongs to no segment."""
        self._launch([], rows, _WIDTH)

    def __call__(self, segments: Sequence[HiftSegment]) -> list[Samples]:
        """All the samples that each segment's mel allows. This is a step's one wait for the device."""
        parts: dict[HiftSegment, list[Samples]] = {segment: [np.empty(0, np.float32)] for segment in segments}
        with downloads(self._device) as download:
            while batch := [segment for segment in segments if segment.ready][: self._rows[-1]]:
                for segment, samples in zip(batch, self._run(batch, download), strict=True):
                    parts[segment].append(samples)
        return [np.concatenate(parts[segment]) for segment in segments]

    def _run(self, segments: list[HiftSegment], download: Download) -> list[Samples]:
        rows, width = len(segments), min(_WIDTH, max(segment.ready for segment in segments))
        if self._graph.enabled:
            rows, width = rung(self._rows, rows), _WIDTH
        released = []
        for segment, samples in zip(segments, download(self._launch(segments, rows, width)), strict=False):
            start, frames, total = _span(segment, width)
            first = start * SAMPLES_PER_FRAME - DELAY_SAMPLES
            count = min(frames * SAMPLES_PER_FRAME, total * SAMPLES_PER_FRAME - first)
            released.append(samples[max(0, -first) : count])
            segment.mel, segment.done = segment.mel[frames:], start + frames
        return released

    def _launch(self, segments: list[HiftSegment], rows: int, width: int) -> Tensor:
        padded = segments + [
            HiftSegment(self._zeros, total=BLOCK_FRAMES) for _ in range(rows - len(segments))
        ]
        length = FRAMES_BEHIND + width + FRAMES_AHEAD
        windows = [segment.mel[:length] for segment in padded]
        parts = [part for window in windows for part in (window, self._zeros[: length - len(window)])]
        mel = torch.cat(parts).view(rows, length, MEL_BINS)
        indices = [(*segment.state.advance(), *_span(segment, width)) for segment in padded]
        return self._graph(mel, torch.tensor(indices))


def _span(segment: HiftSegment, width: int) -> tuple[int, int, int]:
    return segment.done, min(segment.ready, width), segment.total if segment.ended else _UNKNOWN_TOTAL


def _vocode(hift: Hift, pool: StatePool, in_tf32: bool, mel: Tensor, indices: Tensor) -> Tensor:
    """`indices` [rows, 5] is each row's source and target in the pool, and its span."""
    samples, *state = hift(mel, indices[:, 2:], *pool.read(indices[:, 0]), in_tf32)
    pool.write(indices[:, 1], state)
    return samples
