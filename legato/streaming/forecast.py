"""The forecast: how much work falls due on a replica, and by when. Admission and the start delay use it.

Earliest deadline first meets every deadline exactly when, for every horizon, the work that falls due within
it can be done in it. A turn's work falls due at playback speed, from when its listener would run dry until
its audio is complete. So a replica may carry more turns than it could sustain while some are far ahead.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from legato.streaming.costs import Costs

GUARD_S = 0.35
"""Audio is due this long before it plays. So a turn with less slack goes before a new one."""

_HORIZONS_S = np.array([0.0, *np.geomspace(0.1, 600, 63)])
# The columns of a forecast. After the totals comes the audio that falls due within each horizon.
_COUNT, _PREFILL_S, _VARIANCE, _TURNS, _LASTING_TURNS, _LASTING_RATE, _DUE = range(7)


class Demand(NamedTuple):
    """What one turn, or one silent session, will ask of a replica."""

    audio_s: float = 0.0
    """The audio that is still to be made for the text that has come."""
    share_after: float = 0.0
    """The fraction of time that the session is expected to speak once that text ends."""
    dry_at: float = -math.inf
    """When the listener runs dry, if it has begun to play."""
    prefill_s: float = 0.0
    """The length of a first segment that is yet to begin."""
    playback_rate: float = 1.0
    """Above 1 when the gateway speeds the audio up."""
    weight: float = 1.0
    """What its voice costs, as a multiple of what the replica's first model does."""
    runs_on: bool = False
    """More text may follow without a break, so the turn must be allowed for as if it never ended."""
    whole_s: float = 0.0
    """The length of the next segment, if the decoder releases segments whole. All of it falls due at once."""


class Neighbour(NamedTuple):
    """The other stage, where it competes for the same device."""

    costs: Costs
    busy: float
    pressed: bool = False
    """It must finish turns as fast as it can, to free memory."""


@dataclass(frozen=True)
class Capacity:
    """What a replica has measured of its own speed."""

    costs: Costs
    error: float = 0.0
    """How far `costs` has lately been wrong, as a fraction. It is added to every forecast as a margin."""
    busy: float = 0.0
    """The share of the last seconds that it spent in steps."""
    wait_s: float = 0.0
    """What other turns add to an urgent one's step."""
    neighbour: Neighbour | None = None
    lag_s: float = 0.0
    """What busy event loops add to a round trip from the gateway."""

    def cost(self, turns: float) -> float:
        """Seconds of the device for a second of audio, with the margin."""
        return self._of_the_device(lambda costs: costs.per_audio_second(turns))

    def prefill(self, segment_s: float) -> float:
        return self._of_the_device(lambda costs: costs.per_start * segment_s)

    def _of_the_device(self, seconds: Callable[[Costs], float]) -> float:
        """Stages on one device are one resource, so their work adds up. But each one's timings include
        waiting for the other: while both are busy, each has half of the device. The other may well stay
        busy with small batches, so a stage is never counted on to be faster than it has been timed."""
        if (other := self.neighbour) is None:
            return (1 + self.error) * seconds(self.costs)
        own_s, others_s = seconds(self.costs), seconds(other.costs)
        together_s = own_s * (1 - other.busy / 2) + others_s * (1 - self.busy / 2)
        return (1 + self.error) * max(own_s, together_s)


class Forecast:
    """The sum of any number of demands, in a fixed size. Forecasts can be added and subtracted."""

    def __init__(self, sums: NDArray[np.float64]) -> None:
        # [2, columns]. The first row allows for turns that run on, and the second takes every session at its
        # usual share.
        self._sums = sums

    @staticmethod
    def of(demands: Collection[Demand], now: float, block_s: float = 0.0) -> Forecast:
        """`block_s` is the length of the blocks in which the replica makes audio, if it has any."""
        if not demands:
            return Forecast(np.zeros((2, _DUE + len(_HORIZONS_S))))
        columns = np.array([*demands], float).T  # each [demands]
        audio_s, share, dry_at, prefill_s, speed, weight, runs_on, whole_s = columns
        # A block is owed whole before it plays: on average, half a block sooner than its samples are.
        begin_s = (np.maximum(dry_at - now, 0.0) - GUARD_S - block_s / 2 / speed) * (dry_at > -math.inf)
        since_begin_s = np.maximum(_HORIZONS_S - begin_s[:, None], 0.0)  # [demands, horizons]
        if whole_s.any():
            is_due = (dry_at - now - GUARD_S)[:, None] <= _HORIZONS_S
            since_begin_s = np.maximum(since_begin_s, is_due * (whole_s / speed)[:, None])
        since_end_s = np.maximum(since_begin_s - (audio_s / speed)[:, None], 0.0)
        shares, rate = np.array([np.maximum(share, runs_on), share]), weight * speed  # [2, demands]
        sums = np.empty((2, _DUE + len(_HORIZONS_S)))
        sums[:, _COUNT], sums[:, _PREFILL_S] = len(demands), weight @ prefill_s
        sums[:, _VARIANCE] = weight**2 @ (share * (1 - share))
        sums[:, _TURNS] = np.maximum(shares, audio_s > 0).sum(1)
        sums[:, _LASTING_TURNS], sums[:, _LASTING_RATE] = shares.sum(1), shares @ rate
        sums[:, _DUE:] = rate @ since_begin_s + ((shares - 1) * rate) @ since_end_s
        return Forecast(sums)

    def __add__(self, other: Forecast) -> Forecast:
        return Forecast(self._sums + other._sums)

    def __sub__(self, other: Forecast) -> Forecast:
        return Forecast(self._sums - other._sums)

    def __truediv__(self, replicas: int) -> Forecast:
        return Forecast(self._sums / replicas)

    @property
    def count(self) -> float:
        """The number of demands."""
        return float(self._sums[0, _COUNT])

    @property
    def deviation(self) -> float:
        """The standard deviation of the number of sessions that speak at once, later on."""
        return math.sqrt(max(0.0, self._sums[0, _VARIANCE]))

    def usual(self) -> Forecast:
        """The same demands, if no turn runs on and every session speaks for its usual share of the time."""
        return Forecast(self._sums[1:])

    def work_s(self, capacity: Capacity, horizon_s: float) -> float:
        """The work that falls due within this time."""
        return float(np.interp(horizon_s, _HORIZONS_S, self._work_s(capacity)))

    def lateness_s(self, capacity: Capacity, from_s: float) -> float:
        """The most by which the work overruns any horizon of `from_s` or more."""
        overruns_s = self._work_s(capacity) - _HORIZONS_S
        first_s = np.interp(from_s, _HORIZONS_S, overruns_s)
        return float(overruns_s[_HORIZONS_S.searchsorted(from_s) :].max(initial=first_s))

    def lasting_load(self, capacity: Capacity, extra_turns: float = 0.0) -> float:
        """The share of the device that is needed after all known text, with so many more endless turns."""
        turns, rate = self._sums.item(0, _LASTING_TURNS), self._sums.item(0, _LASTING_RATE)
        return capacity.cost(turns + extra_turns) * (rate + extra_turns)

    def _work_s(self, capacity: Capacity) -> NDArray[np.float64]:
        prefill_s, turns = self._sums.item(0, _PREFILL_S), self._sums.item(0, _TURNS)
        return capacity.prefill(prefill_s) + capacity.cost(turns) * self._sums[0, _DUE:]
