"""The two values of the deploy key `scheduling`, each as a set of functions that the services call."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from legato.streaming import scheduler
from legato.streaming.costs import Costs, Work
from legato.streaming.job import Job
from legato.streaming.pacer import DeadlinePacer, Pacer
from legato.streaming.scheduler import Pressure, Step


@dataclass(frozen=True)
class Policy:
    """One way to admit, pace and schedule turns."""

    checks_time: bool
    """Whether a turn is admitted only if the forecast has time for it."""
    pacer: type[Pacer]
    urgency: Callable[[Job, float], tuple[bool, float]]
    """A sort key, most urgent first. Only turns of one model can share a step, and this picks the model."""
    plan_step: Callable[[Collection[Job], Costs, float, Pressure], Step]
    pause_after: Callable[[Iterable[Job], Iterable[Job], float, float], float]
    rest_after: Callable[[Work, float, Costs, Pressure], float]


def _no_delay(*_: object) -> float:
    return 0.0


POLICIES = {
    "deadline": Policy(
        True,
        DeadlinePacer,
        lambda job, now: (job.offline, job.slack(now)),
        scheduler.plan_by_deadline,
        scheduler.pause_after,
        scheduler.rest_after,
    ),
    "fifo": Policy(
        False,
        Pacer,
        lambda job, _: (False, job.ready_at),
        scheduler.plan_in_order,
        _no_delay,
        _no_delay,
    ),
}
