"""What a step costs on this replica: shaped at warm-up, then scaled by what steps really take."""

from __future__ import annotations

import math
from dataclasses import dataclass

SLICE_S = 0.4
"""Audio that one row of a step is given at least, if it has that much: less would be mostly overhead."""
FIXED_COST_SHARE = 4
"""A step may grow until its rows cost this many times its fixed cost, so that batching pays."""

_HALF_LIFE_S = 1.0
_MIN_STEPS_PER_HALF_LIFE = 10


def shared_cost(own: float, own_busy: float, neighbour: float) -> float:
    """Seconds of a device for a second of audio, when two stages compete for it.

    While a stage runs, its neighbour slows it, and that shows in its own timings. Only what the neighbour
    does in the remaining time has to be added.
    """
    return own + neighbour * (1 - own_busy)


@dataclass(frozen=True)
class Trial:
    """One timed run at warm-up."""

    rows: int
    start_s: float
    """Time before the first output, for all rows."""
    step_s: float
    """A typical step after that."""
    audio_s: float
    """What such a step yields, for all rows."""


@dataclass
class Costs:
    """A step takes `slowdown * (fixed_s + per_audio * audio + per_start * audio of segments begun)`."""

    fixed_s: float
    per_audio: float
    per_start: float = 0.0
    quantum_s: float = math.inf
    """The most audio that a row can make in a step: one frame, for an autoregressive talker."""
    max_rows: int = 1
    block_s: float = 0.0
    """The least audio that a row can make in a step: one block, for a block-causal decoder."""
    # Decaying sums. They begin equal and small, so the first real steps soon outweigh the warm-up.
    _actual_s: float = 0.2
    _predicted_s: float = 0.2
    _busy: float = 0.0
    _busy_at: float = 0.0

    @staticmethod
    def fit(solo: Trial, batch: Trial, *, segment_s: float, max_rows: int) -> Costs:
        """The line through two trials, each of which began segments of `segment_s`."""
        per_audio = solo.step_s / solo.audio_s
        if batch.audio_s > solo.audio_s:
            slope = (batch.step_s - solo.step_s) / (batch.audio_s - solo.audio_s)
            per_audio = min(per_audio, max(slope, per_audio / (10 * batch.rows)))
        fixed_s = solo.step_s - per_audio * solo.audio_s
        per_start = max(0.0, solo.start_s - solo.step_s) / segment_s
        return Costs(fixed_s, per_audio, per_start, max_rows=max_rows)

    @property
    def slowdown(self) -> float:
        return self._actual_s / self._predicted_s

    @property
    def slice_s(self) -> float:
        return min(max(SLICE_S, self.block_s), self.quantum_s)

    def fixed(self) -> float:
        return self.slowdown * self.fixed_s

    def row(self, audio_s: float, begun_s: float = 0.0) -> float:
        """What a row adds to a step."""
        return self.slowdown * (self.per_audio * audio_s + self.per_start * begun_s)

    def shortest_step(self, begun_s: float = 0.0) -> float:
        """One row with one slice."""
        return self.fixed() + self.row(self.slice_s, begun_s)

    def per_audio_second(self, streams: int) -> float:
        """Seconds of work for a second of audio, when this many streams can share steps."""
        alone = self.fixed_s / self.slice_s
        shared = alone / max(1, min(streams, self.max_rows))
        overhead = max(shared, min(alone, self.per_audio / FIXED_COST_SHARE))
        return self.slowdown * (overhead + self.per_audio + self.per_start)

    def observe(self, took_s: float, audio_s: float, begun_s: float, now: float) -> None:
        keep = 0.5 ** min(took_s / _HALF_LIFE_S, 1 / _MIN_STEPS_PER_HALF_LIFE)
        self._actual_s = self._actual_s * keep + took_s
        predicted_s = self.fixed_s + self.per_audio * audio_s + self.per_start * begun_s
        self._predicted_s = self._predicted_s * keep + predicted_s
        self._busy = 1 - (1 - self.busy(now - took_s)) * 0.5 ** (took_s / _HALF_LIFE_S)
        self._busy_at = now

    def busy(self, now: float) -> float:
        """The share of the last seconds that was spent in steps."""
        return float(self._busy * 0.5 ** (max(0.0, now - self._busy_at) / _HALF_LIFE_S))
