"""Whether a replica can take one more turn and still feed every listener."""

import math
from collections.abc import Sequence
from dataclasses import replace

from legato.streaming.forecast import GUARD_S, Capacity, Demand, Forecast

LONGEST_START_S = 1.0
"""No turn queues for longer inside a stage. One with a larger budget waits at the gateway."""

_RESERVE_DEVIATIONS = 0.5
"""Room that is kept for more conversations speaking at once than do on average."""
_LONGEST_LAG_S = 0.04
"""Beyond this the host is full, whatever room the device has."""
_RETRY_RANGE_S = (0.25, 2.0)
_RETRY_SPACING_S = 0.12
_LONGEST_RETRY_S = 4.0


def delay_for_turn(turn: Demand, others: Sequence[Demand], capacity: Capacity, budget_s: float) -> float:
    """0 to admit a conversation's later turn. Otherwise, about how long until it might fit."""
    if not others:
        return 0.0  # however slow the device is: the start hold sees to that
    return _delay(Forecast(capacity, [*others, turn]), turn, capacity, max(budget_s, GUARD_S), 0.0)


def delay_for_stream(
    turn: Demand, others: Sequence[Demand], silent: Sequence[Demand], capacity: Capacity, budget_s: float
) -> float:
    """The same for a new stream, which must also leave room for the `silent` conversations' shares."""
    if not others and Forecast(capacity, silent).lasting_load() < 1 / 2:
        return 0.0
    if others and capacity.lag_s > _LONGEST_LAG_S:
        return _RETRY_RANGE_S[1]
    if others and (delay_s := _delay(Forecast(capacity, [*others, turn]), turn, capacity, budget_s, 0.0)):
        return delay_s
    if not silent:
        return 0.0
    # Too little room here makes a later turn wait, and never stutter. So it goes by averages, with no margin.
    usual = [*silent, *(demand._replace(runs_on=False) for demand in (*others, turn))]
    deviation = math.sqrt(sum(d.weight**2 * d.share_after * (1 - d.share_after) for d in usual))
    forecast = Forecast(replace(capacity, error=0.0), usual)
    return _delay(forecast, turn, capacity, budget_s, _RESERVE_DEVIATIONS * deviation)


def _delay(
    forecast: Forecast, turn: Demand, capacity: Capacity, budget_s: float, spare_turns: float
) -> float:
    if forecast.lasting_load(spare_turns) > 1:
        return _RETRY_RANGE_S[1]
    # The budget is for the delay that load causes, on top of the time that the turn needs alone.
    start_s = min(budget_s, LONGEST_START_S) + turn.weight * capacity.costs.shortest_step(turn.prefill_s)
    return max(0.0, forecast.lateness_s(start_s))


class RetryHints:
    """Spreads a crowd's retries out. Refusing it many times a second would take time from listeners."""

    def __init__(self) -> None:
        self._latest_at = -math.inf

    def spaced(self, delay_s: float, now: float) -> float:
        own_s = min(max(delay_s, _RETRY_RANGE_S[0]), _RETRY_RANGE_S[1])
        hint_s = min(max(own_s, self._latest_at + _RETRY_SPACING_S - now), _LONGEST_RETRY_S)
        self._latest_at = now + hint_s
        return hint_s
