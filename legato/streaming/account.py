"""The ledger's record of one replica: what it last reported, and the turns that it has been given."""

import functools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from legato.streaming.costs import Costs
from legato.streaming.forecast import Capacity, Demand, Forecast

_OFFLINE_MEMORY = 0.5
"""The share of a replica's memory that offline requests may take."""
_MEMORY_DOUBLES_IN_S = 0.25
_LONGEST_LAG_S = 0.04
_REFUSAL_MARGIN = 0.003  # for each refusal a second
_MOST_CROWD_MARGIN = 0.3


class Report(NamedTuple):
    """What a replica says of itself, ten times a second."""

    stage: str
    capacities: Mapping[str, Capacity]
    """For each model that takes new turns, with the configured model first. Empty if none does."""
    device: str = ""
    slow: bool = False
    """It has missed a few heartbeats, so it is used only if no other replica is."""
    slot_memory: float = 0.0
    """The share of its memory that a turn takes at its peak."""
    others: Sequence[Demand] = ()
    """The listeners of other gateways."""
    others_offline: int = 0


class Tally:
    """Demands by key, with their forecast. A changed demand shows in the forecast after `recount`."""

    def __init__(self) -> None:
        self.demands: dict[Hashable, Demand] = {}
        self._uncounted: dict[Hashable, Demand] = {}
        self.recount(-math.inf)

    def __bool__(self) -> bool:
        return bool(self.demands or self.has_others)

    @property
    def forecast(self) -> Forecast:
        # New demands are summed only when asked for, which keeps that off a lone request's path.
        if self._uncounted:
            self._forecast += self.forecast_of(*self._uncounted.values())
            self._counted |= self._uncounted
            self._uncounted = {}
        return self._forecast

    def recount(self, now: float, block_s: float = 0.0, others: Sequence[Demand] = ()) -> None:
        """`others` are demands that have no key here, and count until the next recount."""
        self.counted_at, self._block_s, self.has_others = now, block_s, bool(others)
        self._counted, self._uncounted = dict(self.demands), {}
        self._forecast: Forecast = self.forecast_of(*self.demands.values(), *others)

    def forecast_of(self, *demands: Demand) -> Forecast:
        if len(demands) == 1 and demands[0].dry_at == -math.inf:
            return _forecast_of_new_turn(demands[0])
        return Forecast.of(demands, self.counted_at, self._block_s)

    def without(self, key: Hashable) -> Forecast:
        return self.forecast - self.forecast_of(self._counted[key])

    def add(self, key: Hashable, demand: Demand) -> None:
        self.demands[key] = self._uncounted[key] = demand

    def add_other(self, demand: Demand) -> None:
        self._uncounted[object()], self.has_others = demand, True

    def remove(self, key: Hashable) -> None:
        self.demands.pop(key, None)
        self._uncounted.pop(key, None)
        if key in self._counted:
            self._forecast -= self.forecast_of(self._counted.pop(key))


@functools.lru_cache(maxsize=256)
def _forecast_of_new_turn(demand: Demand) -> Forecast:
    """It is the same at any time and on any replica, and each stage tests, adds and removes it."""
    return Forecast.of([demand], 0.0)


class Account:
    """The time and memory of one replica."""

    def __init__(self, replica: Hashable, report: Report, now: float) -> None:
        self.replica = replica
        self.listeners = Tally()
        self.offline: dict[Hashable, None] = {}
        """Offline turns, oldest first."""
        self.working: set[Hashable] = set()
        """The listeners that have text which is not audio yet, and a client that takes the audio."""
        self._full_with, self._full_at = 0, -math.inf
        self.capacity = Capacity(Costs(0.0, 0.0))
        """That of the configured model, when it was last ready."""
        self.take_report(report, now)

    def __len__(self) -> int:
        return len(self.listeners.demands) + len(self.offline)

    def take_report(self, report: Report, now: float) -> None:
        self.report, self.capacity = report, next(iter(report.capacities.values()), self.capacity)
        self.listeners.recount(now, self.capacity.costs.block_s, report.others)

    def add(self, turn: Hashable, demand: Demand | None) -> None:
        """An offline turn has no demand."""
        if demand is None:
            self.offline[turn] = None
        else:
            self.listeners.add(turn, demand)
            self.working.add(turn)

    def remove(self, turn: Hashable) -> None:
        self.listeners.remove(turn)
        self.offline.pop(turn, None)
        self.working.discard(turn)

    def note_full(self, now: float) -> None:
        """The replica had no memory for one turn more than it has now."""
        self._full_with, self._full_at = len(self), now

    def has_memory(self, now: float) -> bool:
        """Turns differ in size, so a limit that a refusal has shown is raised again, ever faster."""
        doublings = min((now - self._full_at) / _MEMORY_DOUBLES_IN_S, 30)
        return len(self) < self._full_with + 2 ** int(doublings) - 1

    @property
    def crowding(self) -> float:
        """Its turns and one more, from every gateway, weighted by how slow it is."""
        turns = len(self) + len(self.report.others) + self.report.others_offline + 1
        return turns * self.capacity.costs.per_audio_second(1)

    @property
    def lags(self) -> bool:
        """Whether messages wait so long in the event loops that the host is full, however idle the device."""
        return self.capacity.lag_s > _LONGEST_LAG_S

    def capacity_beside_crowd(self, refusals_per_s: float) -> Capacity:
        """A crowd that keeps retrying takes cores from a CPU model, so its margin is raised."""
        if not self.report.device.startswith("cpu"):
            return self.capacity
        margin = min(_REFUSAL_MARGIN * refusals_per_s, _MOST_CROWD_MARGIN)
        return replace(self.capacity, error=self.capacity.error + margin)

    def can_spare_offline(self) -> bool:
        """Whether one more offline turn stays within their share of the rows, the host and the memory."""
        if self.lags or (self.report.stage == "talker" and len(self.offline) >= self.capacity.costs.max_rows):
            return False
        return (
            len(self.offline) + self.report.others_offline + 1
        ) * self.report.slot_memory <= _OFFLINE_MEMORY
