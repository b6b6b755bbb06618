"""Whether a stage can take one more stream and still feed every listener.

Serving the least slack first meets all deadlines exactly when, for every horizon, the work that falls due
within it fits in it. A stream's work falls due at playback speed, from when its slack is spent until its
audio is complete, so a stage may carry more streams than it could sustain while some are far ahead.
A decoder that works in blocks owes each one whole before it plays: on average, half a block sooner.
"""

import math
from collections.abc import Iterable, Sequence

from legato.streaming.costs import Costs, shared_cost
from legato.streaming.scheduler import GUARD_S, Job

LONGEST_QUEUE_S = 1.0
"""No stream queues for longer inside a stage. One with a larger budget waits at the gateway."""

_USABLE_SHARE = 0.85  # the rest absorbs errors in the estimates of cost and length
_LOAD_HORIZON_S = 5.0
_IDLE_AFTER_S = 2.0
_RETRY_RANGE_S = (0.25, 2.0)
_RETRY_SPACING_S = 0.12
_LONGEST_RETRY_S = 4.0


def listeners(jobs: Iterable[Job], now: float) -> list[Job]:
    """The jobs that count. One that has long been dry with nothing to do is waiting for its client."""
    return [
        job
        for job in jobs
        if not job.whole_file
        and job.remaining_s + job.ready_s > 0
        and (
            job.ready_s > 0
            or now < _IDLE_AFTER_S + (job.due_at if job.playing else job.ready_at + job.lead_s)
        )
    ]


def load(jobs: Iterable[Job], costs: Costs, neighbour_cost: float, now: float) -> float:
    """The share of the next seconds that is promised. Unlike utilisation, running ahead does not raise it."""
    active = listeners(jobs, now)
    due_s = _audio_due(active, costs, _LOAD_HORIZON_S, now)[0][1]
    return (
        shared_cost(costs.per_audio_second(len(active)), costs.busy(now), neighbour_cost)
        * due_s
        / _LOAD_HORIZON_S
    )


def refusal(
    newcomer: Job, jobs: Iterable[Job], costs: Costs, *, budget_s: float, neighbour_cost: float, now: float
) -> float | None:
    """None to admit the newcomer; otherwise the seconds after which it might try again."""
    others = listeners(jobs, now)
    if not others or newcomer.whole_file:
        return None
    everyone = [*others, newcomer]
    cost = shared_cost(costs.per_audio_second(len(everyone)), costs.busy(now), neighbour_cost)
    prefills_s = sum(costs.row(0.0, job.begin_s) for job in everyone if not job.playing)
    # The budget is for the delay that load causes, on top of the time that the newcomer needs alone.
    start_s = min(budget_s, LONGEST_QUEUE_S) + costs.shortest_step(newcomer.begin_s)
    excess_s = max(
        prefills_s + cost * due_s - _USABLE_SHARE * horizon_s
        for horizon_s, due_s in _audio_due(everyone, costs, start_s, now)
    )
    endless = [job.playback_rate for job in everyone if math.isinf(job.remaining_s)]
    if len(endless) > 1 and sum(endless) * cost > _USABLE_SHARE:
        return _RETRY_RANGE_S[1]
    return None if excess_s <= 0 else min(max(excess_s, _RETRY_RANGE_S[0]), _RETRY_RANGE_S[1])


class RetryHints:
    """Spreads a crowd's retries out. Refusing it many times a second would take time from listeners."""

    def __init__(self) -> None:
        self._latest_at = -math.inf

    def spaced(self, retry_after_s: float, now: float) -> float:
        hint_s = min(max(retry_after_s, self._latest_at + _RETRY_SPACING_S - now), _LONGEST_RETRY_S)
        self._latest_at = now + hint_s
        return hint_s


def _due_in(job: Job, costs: Costs, now: float) -> float:
    early_s = costs.block_s / (2 * job.playback_rate) if job.playing else 0.0
    return max(job.slack(now), 0.0) - GUARD_S - early_s


def _owed(job: Job) -> float:
    return max(job.remaining_s, job.ready_s)


def _audio_due(jobs: Sequence[Job], costs: Costs, first_s: float, now: float) -> list[tuple[float, float]]:
    """The audio that falls due within `first_s`, and within each later horizon where its rate changes."""
    changes = [(first_s, 0.0)]
    for job in jobs:
        begin_s = _due_in(job, costs, now)
        changes.append((begin_s, job.playback_rate))
        if math.isfinite(_owed(job)):
            changes.append((begin_s + _owed(job) / job.playback_rate, -job.playback_rate))
    points, due_s, rate, previous_s = [], 0.0, 0.0, 0.0
    for horizon_s, change in sorted(changes):
        due_s += rate * (horizon_s - previous_s)
        rate, previous_s = rate + change, horizon_s
        if horizon_s >= first_s:
            points.append((horizon_s, due_s))
    return points
