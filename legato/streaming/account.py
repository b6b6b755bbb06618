"""The ledger's record of one replica: what it last reported, and the turns that it has been given."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from legato.streaming.forecast import Capacity, Demand, Forecast

_OFFLINE_MEMORY = 0.5
"""The share of a replica's memory that offline requests may take."""
_MEMORY_DOUBLES_IN_S = 0.25


class Report(NamedTuple):
    """What a replica says of itself, ten times a second."""

    stage: str
    capacities: Mapping[str, Capacity]
    """For each model that takes new turns, with the configured model first. Empty if none does."""
    device: str = ""
    slow: bool = False
    """It has missed a few heartbeats, so it is used only if no other replica is."""
    load: float = 0.0
    slot_memory: float = 0.0
    """The share of its memory that a turn takes at its peak."""
    others: Sequence[Demand] = ()
    """The listeners of other gateways."""
    others_offline: int = 0


class Tally:
    """Demands by key, with their forecast. A changed demand shows in the forecast after `recount`."""

    def __init__(self) -> None:
        self.demands: dict[Hashable, Demand] = {}
        self.recount(-math.inf)

    def recount(self, now: float, block_s: float = 0.0, others: Sequence[Demand] = ()) -> None:
        self.counted_at, self._block_s, self._counted = now, block_s, dict(self.demands)
        self.forecast = Forecast.of([*self.demands.values(), *others], now, block_s)

    def forecast_of(self, demand: Demand) -> Forecast:
        return Forecast.of([demand], self.counted_at, self._block_s)

    def without(self, key: Hashable) -> Forecast:
        return self.forecast - self.forecast_of(self._counted[key]) if key in self._counted else self.forecast

    def add(self, key: Hashable, demand: Demand, forecast: Forecast | None = None) -> None:
        """`forecast` is `forecast_of(demand)`, if the caller has it already."""
        self.demands[key] = self._counted[key] = demand
        self.forecast += forecast or self.forecast_of(demand)

    def remove(self, key: Hashable) -> None:
        self.forecast = self.without(key)
        self.demands.pop(key, None)
        self._counted.pop(key, None)


class Account:
    """The time and memory of one replica."""

    def __init__(self, replica: Hashable, report: Report, now: float) -> None:
        self.replica = replica
        self.listeners = Tally()
        self.offline: dict[Hashable, None] = {}
        """Offline turns, oldest first."""
        self.working: set[Hashable] = set()
        """The turns, of either kind, that have text which is not audio yet."""
        self._full_with, self._full_at = 0, -math.inf
        self.take_report(report, now)

    def __len__(self) -> int:
        return len(self.listeners.demands) + len(self.offline)

    def take_report(self, report: Report, now: float) -> None:
        self.report, self.capacity = report, next(iter(report.capacities.values()), None)
        self.listeners.recount(now, self.capacity.costs.block_s if self.capacity else 0.0, report.others)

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

    def has_offline_memory(self) -> bool:
        return (
            len(self.offline) + self.report.others_offline + 1
        ) * self.report.slot_memory <= _OFFLINE_MEMORY
