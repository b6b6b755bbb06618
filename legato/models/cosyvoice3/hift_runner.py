"""Keeps each stream's place in the vocoder, and runs it on many streams at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from legato.contract.frames import Samples
from legato.models.cosyvoice3.geometry import BLOCK_FRAMES, MEL_BINS, SAMPLES_PER_FRAME
from legato.models.cosyvoice3.hift import DELAY_SAMPLES, FRAMES_AHEAD, FRAMES_BEHIND, Hift
from legato.nn.graphs import Graphed, ladder, rung

_WIDTH = BLOCK_FRAMES + FRAMES_AHEAD + 1  # a last block, with all that was held back
_UNKNOWN_TOTAL = 2**40


@dataclass(eq=False)
class HiftStream:
    state: Tensor  # [state_size]
    cycles: Tensor  # []
    mel: NDArray[np.float32] = field(default_factory=lambda: np.zeros((FRAMES_BEHIND, MEL_BINS), np.float32))
    """From `FRAMES_BEHIND` frames before `done` to the newest."""
    done: int = 0
    total: int = 0
    ended: bool = False

    def feed(self, mel: NDArray[np.float32]) -> None:
        self.mel = np.concatenate([self.mel, mel])
        self.total += len(mel)

    @property
    def ready(self) -> int:
        """Frames that can be run now."""
        end = self.total + 1 if self.ended and self.total else self.total - FRAMES_AHEAD
        return max(0, end - self.done)


class HiftRunner:
    def __init__(self, hift: Hift, max_rows: int, graphs: bool) -> None:
        device = hift.synthesis.device
        self._rows = ladder(max_rows)
        self._graph: Graphed[tuple[Tensor, ...]] = Graphed(hift, device, graphs)
        self._no_state = torch.zeros(hift.state_size, device=device)
        self._no_cycles = torch.zeros((), dtype=torch.float64, device=device)

    def open(self) -> HiftStream:
        return HiftStream(self._no_state, self._no_cycles)

    def capture(self) -> None:
        if self._graph.enabled:
            for rows in reversed(self._rows):
                streams = [self.open() for _ in range(rows)]
                for stream in streams:
                    stream.feed(np.zeros((BLOCK_FRAMES, MEL_BINS), np.float32))
                self(streams)

    def __call__(self, streams: Sequence[HiftStream]) -> list[Samples]:
        """All the samples that each stream's mel allows."""
        parts: dict[HiftStream, list[Samples]] = {stream: [np.empty(0, np.float32)] for stream in streams}
        while batch := [stream for stream in streams if stream.ready][: self._rows[-1]]:
            for stream, samples in zip(batch, self._run(batch), strict=True):
                parts[stream].append(samples)
        return [np.concatenate(parts[stream]) for stream in streams]

    def _run(self, streams: list[HiftStream]) -> list[Samples]:
        rows, width = streams, min(_WIDTH, max(stream.ready for stream in streams))
        if self._graph.enabled:
            rows, width = rows + rows[-1:] * (rung(self._rows, len(rows)) - len(rows)), _WIDTH
        mel = np.zeros((len(rows), FRAMES_BEHIND + width + FRAMES_AHEAD, MEL_BINS), np.float32)
        for window, stream in zip(mel, rows, strict=True):
            window[: len(stream.mel)] = stream.mel[: len(window)]
        spans = [
            (row.done, min(row.ready, width), row.total if row.ended else _UNKNOWN_TOTAL) for row in rows
        ]
        samples, states, cycles = self._graph(
            torch.from_numpy(mel),
            torch.tensor(spans),
            torch.stack([row.state for row in rows]),
            torch.stack([row.cycles for row in rows]),
        )

        on_host, released = samples.to("cpu", copy=True).numpy(), []
        for row, stream in enumerate(streams):
            start, frames, total = spans[row]
            first = start * SAMPLES_PER_FRAME - DELAY_SAMPLES
            count = min(frames * SAMPLES_PER_FRAME, total * SAMPLES_PER_FRAME - first)
            released.append(on_host[row, max(0, -first) : count])
            stream.state, stream.cycles = (
                states[row].clone(),
                cycles[row].clone(),
            )  # a graph reuses its outputs
            stream.mel, stream.done = stream.mel[frames:], start + frames
        return released
