"""A linear model of what a step costs on a replica, fitted at warm-up and scaled by every real step."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

SLICE_S = 0.4
"""Audio that one row of a step is given at least, if it has that much: less would be mostly overhead."""
FIXED_COST_SHARE = 4
"""A step may grow until its rows cost this many times its fixed cost, so that batching pays."""

_LONGEST_BATCH_S = 0.25
_HALF_LIFE_S = 1.0
_MIN_STEPS_PER_HALF_LIFE = 10
_CORRECTION_HALF_LIFE_S = 30.0


@dataclass(frozen=True)
class Trial:
    """One timed run at warm-up."""

    rows: int
    start_s: float
    """Time before the first output, for all rows."""
    step_s: float
    """A typical pass after that."""
    audio_s: float
    """What such a pass yields, for all rows."""


class Work(NamedTuple):
    """What one step did."""

    rows: int
    """The rows in a typical pass."""
    audio_s: float
    begun_s: float = 0.0
    passes: int = 1


@dataclass(frozen=True)
class Costs:
    """A step takes `fixed_s * passes + per_audio * audio + per_start * audio of segments begun`."""

    fixed_s: float
    per_audio: float
    per_start: float = 0.0
    quantum_s: float = math.inf
    """The most audio that a row can make in a pass: one frame, for an autoregressive talker."""
    max_rows: int = 1
    block_s: float = 0.0
    """The least audio that a row can make in a step: one block, for a block-causal decoder."""
    autoregressive: bool = False
    """A step may be several passes. Any other model's step is one."""
    batch_correction: Mapping[int, float] = field(default_factory=dict)
    """Measured step time over the linear estimate, by batch size. Padding to a graph's size shows here."""

    @staticmethod
    def fit(solo: Trial, batch: Trial, *, segment_s: float, max_rows: int) -> Costs:
        """The line through two trials, each of which began segments of `segment_s`."""
        per_audio = solo.step_s / solo.audio_s
        if batch.audio_s > solo.audio_s:
            slope = (batch.step_s - solo.step_s) / (batch.audio_s - solo.audio_s)
            per_audio = min(per_audio, max(slope, per_audio / (10 * batch.rows)))
        fixed_s = max(0.0, solo.step_s - per_audio * solo.audio_s)
        per_start = max(0.0, solo.start_s - solo.step_s) / segment_s
        return Costs(fixed_s, per_audio, per_start, max_rows=max_rows)

    @property
    def slice_s(self) -> float:
        return min(max(SLICE_S, self.block_s), self.quantum_s)

    def row(self, audio_s: float, begun_s: float = 0.0) -> float:
        """What a row adds to a step."""
        return self.per_audio * audio_s + self.per_start * begun_s

    def step(self, work: Work) -> float:
        return self.fixed_s * work.passes + self.row(work.audio_s, work.begun_s)

    def shortest_step(self, begun_s: float = 0.0) -> float:
        """The time of a step that has one row, with one slice of audio."""
        return self.fixed_s + self.row(self.slice_s, begun_s)

    def per_audio_second(self, turns: float) -> float:
        """Seconds of work for a second of audio, when this many turns can share steps."""
        alone = self.fixed_s / self.slice_s
        shared = alone / max(1, min(turns, self.max_rows))
        # Listeners cannot wait for long steps, so a device with a long fixed cost runs smaller batches.
        rows_s = min(max(_LONGEST_BATCH_S - self.fixed_s, self.fixed_s), FIXED_COST_SHARE * self.fixed_s)
        overhead = max(shared, min(alone, self.per_audio * self.fixed_s / max(rows_s, 1e-9)))
        return overhead + self.per_audio + self.per_start

    def times(self, other: Costs) -> float:
        """What a lone turn costs here, as a multiple of what it costs under `other`."""
        return self.per_audio_second(1) / max(other.per_audio_second(1), 1e-9)


class ErrorMeter:
    """The root mean square of an estimate's last twenty or so relative errors."""

    def __init__(self) -> None:
        self.error = 0.1  # until something has been measured

    def observe(self, actual: float, estimated: float) -> None:
        miss = min(abs(actual / estimated - 1), 1.0)  # or one stall would outweigh all the rest
        self.error = math.sqrt(0.95 * self.error**2 + 0.05 * miss**2)


class CostLearner:
    """Keeps `costs` up to date: the warm-up's model, times what recent steps took over what it predicted."""

    def __init__(self, shape: Costs) -> None:
        self.costs = self._shape = shape
        self._meter = ErrorMeter()
        # Decaying sums. They begin equal and small, so the first real steps soon outweigh the warm-up.
        self._actual_s = self._shaped_s = 0.2
        # The present second of work, and the costs that were expected when it began.
        self._expected = shape
        self._window_s = self._expected_s = 0.0
        self._busy = self._busy_at = 0.0

    @property
    def error(self) -> float:
        """How far `costs` has missed the next second of work, as a share of it."""
        return self._meter.error

    def observe(self, took_s: float, work: Work, now: float) -> None:
        batch_correction = self._batch_correction(took_s, work)
        shape, keep = self._shape, 0.5 ** min(took_s / _HALF_LIFE_S, 1 / _MIN_STEPS_PER_HALF_LIFE)
        self._actual_s = self._actual_s * keep + took_s
        self._shaped_s = self._shaped_s * keep + shape.step(work)
        scale = self._actual_s / self._shaped_s
        self.costs = replace(
            shape,
            fixed_s=scale * shape.fixed_s,
            per_audio=scale * shape.per_audio,
            per_start=scale * shape.per_start,
            batch_correction=batch_correction,
        )
        self._busy = 1 - (1 - self.busy(now - took_s)) * 0.5 ** (took_s / _HALF_LIFE_S)
        self._busy_at = now
        self._score(took_s, work)

    def busy(self, now: float) -> float:
        """The share of the last seconds that was spent in steps."""
        return float(self._busy * 0.5 ** (max(0.0, now - self._busy_at) / _HALF_LIFE_S))

    def _batch_correction(self, took_s: float, work: Work) -> dict[int, float]:
        """Sizes that are no longer run drift back to the line, so that they are tried again in time."""
        keep = 0.5 ** (took_s / _CORRECTION_HALF_LIFE_S)
        factors = {size: factor**keep for size, factor in self.costs.batch_correction.items()}
        if (line_s := self.costs.step(work)) > 0:
            factors[work.rows] = 0.8 * factors.get(work.rows, 1.0) + 0.2 * min(took_s / line_s, 2.0)
        return factors

    def _score(self, took_s: float, work: Work) -> None:
        self._window_s += took_s
        self._expected_s += self._expected.step(work)
        if self._window_s >= _HALF_LIFE_S and self._expected_s:
            self._meter.observe(self._window_s, self._expected_s)
            self._expected, self._window_s, self._expected_s = self.costs, 0.0, 0.0
