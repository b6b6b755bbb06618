"""The admission test: whether a replica has the time for one more turn, and can still feed every listener.

Each function returns 0 if the turn fits, and otherwise about how long it will be until it might.
"""

import math
from dataclasses import replace

from legato.streaming.forecast import GUARD_S, Capacity, Demand, Forecast

LONGEST_START_S = 1.0
"""No turn queues for longer inside a stage. One with a larger budget waits at the gateway."""

_RESERVE_DEVIATIONS = 0.5
"""Room that is kept for more sessions speaking at once than do on average."""
_LAGS_KEPT = 16
"""A full device leaves listeners little slack, so their chunks are small and many, and a host that has
begun to lag soon lags far more. A new session must leave this multiple of the lag free."""
_RETRY_RANGE_S = (0.25, 2.0)
_RETRY_SPACING_S = 0.12
_LONGEST_RETRY_S = 4.0


def delay_for_later_turn(turn: Demand, running: Forecast, capacity: Capacity, budget_s: float) -> float:
    """For a session that has been admitted. `running` includes the turn."""
    return _delay(running, turn, replace(capacity, lag_s=0.0), max(budget_s, GUARD_S), 0.0)


def delay_for_first_turn(
    turn: Demand, running: Forecast, silent: Forecast, capacity: Capacity, budget_s: float
) -> float:
    """For a new session, which must also leave room for the `silent` ones to speak again."""
    delay_s = _delay(running, turn, capacity, budget_s, 0.0) if running.count > 1 else 0.0
    if delay_s or not silent.count:
        return delay_s
    # Too little room here makes a later turn wait, and never stutter. So it goes by averages, with no margin.
    usual = (running + silent).usual()
    return _delay(usual, turn, replace(capacity, error=0.0), budget_s, _RESERVE_DEVIATIONS * usual.deviation)


def _delay(
    forecast: Forecast, turn: Demand, capacity: Capacity, budget_s: float, spare_turns: float
) -> float:
    if forecast.lasting_load(capacity, spare_turns) > 1:
        return _RETRY_RANGE_S[1]
    # The budget is for the delay that load causes, on top of the time that the turn needs alone.
    start_s = min(budget_s, LONGEST_START_S) + turn.weight * capacity.costs.shortest_step(turn.prefill_s)
    return max(0.0, forecast.lateness_s(capacity, start_s) + _LAGS_KEPT * capacity.lag_s)


class RetryHints:
    """Spreads a crowd's retries out. Refusing it many times a second would take time from listeners."""

    def __init__(self) -> None:
        self._latest_at = -math.inf

    def spaced(self, delay_s: float, now: float) -> float:
        own_s = min(max(delay_s, _RETRY_RANGE_S[0]), _RETRY_RANGE_S[1])
        hint_s = min(max(own_s, self._latest_at + _RETRY_SPACING_S - now), _LONGEST_RETRY_S)
        self._latest_at = now + hint_s
        return hint_s
