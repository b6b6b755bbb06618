"""Keeps each stream's place in the vocoder, and runs it on many streams at once."""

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
class HiftStream:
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
    def __init__(self, hift: Hift, max_streams: int, max_rows: int, graphs: bool, in_tf32: bool) -> None:
        self._device = hift.synthesis.device
        self._rows = ladder(max_rows)
        self._pool = StatePool(hift.blank_state(), max_streams)
        self._zeros = hift.synthesis.new_zeros(FRAMES_BEHIND + _WIDTH + FRAMES_AHEAD, MEL_BINS)
        self._graph = Graphed(partial(_vocode, hift, self._pool, in_tf32), self._device, graphs)

    def open(self) -> HiftStream:
        if not self._pool.available:
            raise OverloadedError("code2wav has no memory for another stream")
        return HiftStream(self._zeros[:FRAMES_BEHIND], self._pool.take())

    def close(self, stream: HiftStream) -> None:
        self._pool.give_back(stream.state)

    def capture(self) -> None:
        if self._graph.enabled:
            for rows in reversed(self._rows):
                self.rehearse(rows)

    def rehearse(self, rows: int) -> None:
        """A pass of the greatest width that belongs to no stream."""
        self._launch([], rows, _WIDTH)

    def __call__(self, streams: Sequence[HiftStream]) -> list[Samples]:
        """All the samples that each stream's mel allows. This is a step's one wait for the device."""
        parts: dict[HiftStream, list[Samples]] = {stream: [np.empty(0, np.float32)] for stream in streams}
        with downloads(self._device) as download:
            while batch := [stream for stream in streams if stream.ready][: self._rows[-1]]:
                for stream, samples in zip(batch, self._run(batch, download), strict=True):
                    parts[stream].append(samples)
        return [np.concatenate(parts[stream]) for stream in streams]

    def _run(self, streams: list[HiftStream], download: Download) -> list[Samples]:
        rows, width = len(streams), min(_WIDTH, max(stream.ready for stream in streams))
        if self._graph.enabled:
            rows, width = rung(self._rows, rows), _WIDTH
        released = []
        for stream, samples in zip(streams, download(self._launch(streams, rows, width)), strict=False):
            start, frames, total = _span(stream, width)
            first = start * SAMPLES_PER_FRAME - DELAY_SAMPLES
            count = min(frames * SAMPLES_PER_FRAME, total * SAMPLES_PER_FRAME - first)
            released.append(samples[max(0, -first) : count])
            stream.mel, stream.done = stream.mel[frames:], start + frames
        return released

    def _launch(self, streams: list[HiftStream], rows: int, width: int) -> Tensor:
        padded = streams + [HiftStream(self._zeros, total=BLOCK_FRAMES) for _ in range(rows - len(streams))]
        length = FRAMES_BEHIND + width + FRAMES_AHEAD
        windows = [stream.mel[:length] for stream in padded]
        parts = [part for window in windows for part in (window, self._zeros[: length - len(window)])]
        mel = torch.cat(parts).view(rows, length, MEL_BINS)
        places = [(*stream.state.advance(), *_span(stream, width)) for stream in padded]
        return self._graph(mel, torch.tensor(places))


def _span(stream: HiftStream, width: int) -> tuple[int, int, int]:
    return stream.done, min(stream.ready, width), stream.total if stream.ended else _UNKNOWN_TOTAL


def _vocode(hift: Hift, pool: StatePool, in_tf32: bool, mel: Tensor, places: Tensor) -> Tensor:
    """`places` [rows, 5] is each row's source and target in the pool, and its span."""
    samples, *state = hift(mel, places[:, 2:], *pool.read(places[:, 0]), in_tf32)
    pool.write(places[:, 1], state)
    return samples
