"""Which turns a stage's next step serves, and how much of each."""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from legato.streaming.costs import FIXED_COST_SHARE, Costs
from legato.streaming.forecast import GUARD_S, Demand

_IDLE_AFTER_S = 2.0
_SHORTEST_STEP_S = 0.04
_LONGEST_STEP_S = 0.06
_STEPS_PER_SLACK = 8
_STEPS_WAITED = 1.6
_GUARD_STEPS = 3
_SAFE_SHARE = 0.9
_CLEARLY_CHEAPER = 1.15
_SPARE_SHARE = 0.5
"""Of a step's fixed cost: the most that rows on spare credit may add."""
_PAUSE_SHARE = 0.03
_PAUSE_RANGE_S = (0.003, 0.01)
"""A shorter pause would end before a gateway had answered."""


@dataclass(eq=False)
class Job:
    """One turn, as a stage's scheduler sees it."""

    arrived_at: float
    whole_file: bool = False
    playback_rate: float = 1.0
    """Above 1 when the gateway speeds the audio up."""
    playing: bool = False
    due_at: float = 0.0
    """When the listener needs the next audio that this stage makes. Holds only while `playing`."""
    lead_s: float = 0.0
    """Until then: the audio that is made already."""
    remaining_s: float = 0.0
    share_after: float = 0.0
    ready_s: float = 0.0
    """Audio that could be made now, given the turn's credit or frames. 0 if it must sit out."""
    spare_s: float = 0.0
    """Audio that is not needed yet, but may be made in a step that runs anyway."""
    ready_at: float = 0.0
    """When it was last handed work, or served."""
    begin_s: float = 0.0
    """The length of a segment whose prefill is still to come."""

    def advance(self, audio_s: float) -> None:
        self.due_at += audio_s / self.playback_rate
        self.lead_s += audio_s / self.playback_rate
        self.remaining_s = max(0.0, self.remaining_s - audio_s)

    def slack(self, now: float) -> float:
        return self.due_at - now if self.playing else GUARD_S + self.lead_s

    def demand(self, now: float) -> Demand | None:
        """None for a whole file, and for a turn that has long been dry because it waits for its client."""
        idle_s = 0.0 if self.ready_s else now - (self.due_at if self.playing else self.ready_at + self.lead_s)
        if self.whole_file or idle_s > _IDLE_AFTER_S:
            return None
        slack_s, prefill_s = (self.due_at - now, 0.0) if self.playing else (None, self.begin_s)
        audio_s = max(self.remaining_s, self.ready_s)
        return Demand(audio_s, self.share_after, slack_s, prefill_s, self.playback_rate)


Step = list[tuple[Job, float]]
"""Rows, each with the audio that it may make."""


def plan_by_deadline(jobs: Collection[Job], costs: Costs, now: float) -> Step:
    """Least slack first, in a step short enough that whoever is next can wait for it."""

    def least(job: Job) -> float:
        return min(job.ready_s, costs.slice_s)

    def cost(job: Job) -> float:
        return costs.row(least(job), job.begin_s)

    def rank(job: Job) -> tuple[float, float]:
        if job.whole_file:
            return math.inf, job.lead_s  # the one that has had least, so long files starve no short one
        # A running turn must begin its prefill that much early. A newcomer's holds others up instead.
        prefill_s = costs.row(0.0, job.begin_s)
        shift_s = -prefill_s if job.playing else _extra_guard(prefill_s, costs)
        return job.slack(now) + shift_s, job.arrived_at

    ready = sorted((job for job in jobs if job.ready_s > 0), key=rank)
    if not ready:
        return []
    first, *others = ready
    fixed_s = costs.fixed_s
    spent_s = fixed_s + cost(first)
    slack_s = rank(first)[0]
    short_s = min(max(slack_s / _STEPS_PER_SLACK, _SHORTEST_STEP_S), _LONGEST_STEP_S)
    budget_s = max(short_s, spent_s + FIXED_COST_SHARE * fixed_s)
    # Batching may spend no more than half of the first row's slack on work that could wait.
    hurried_s = min(budget_s, max(short_s, slack_s / 2))

    rows, listener_waits = [first], False
    for job in others:
        if len(rows) == costs.max_rows:
            break
        longer_s = spent_s + cost(job)
        # A row that would make the first one late waits if the next step is only just in time for it.
        margin_s = fixed_s if longer_s > _SAFE_SHARE * slack_s else GUARD_S + longer_s
        can_wait = rank(job)[0] > longer_s + margin_s
        # Beside listeners, a whole file rides only if it is next to free.
        free_rider = job.whole_file and not first.whole_file
        if longer_s > (hurried_s if can_wait else budget_s) or (free_rider and cost(job) > fixed_s):
            listener_waits |= job.playing
        elif job.playing or not listener_waits:  # a first chunk is small, but it starts a clock
            rows.append(job)
            spent_s = longer_s

    rows = rows[: _efficient_size([cost(job) for job in rows], costs)]
    spent_s = fixed_s + sum(map(cost, rows))
    # A row's first step only has to get it going, so it takes no extra.
    extra_s = max(0.0, hurried_s - spent_s) / (costs.row(1.0) * len(rows))
    step = [
        (job, least(job) if job.begin_s else min(job.ready_s, costs.quantum_s, least(job) + extra_s))
        for job in rows
    ]
    return step + _spare_rows(jobs, costs, step, now)


def plan_in_order(jobs: Collection[Job], costs: Costs, now: float) -> Step:
    """The baseline: work is served whole, in the order that it came, whatever anyone's slack."""
    ready = sorted((job for job in jobs if job.ready_s > 0), key=lambda job: job.ready_at)
    return [(job, min(job.ready_s, costs.quantum_s)) for job in ready[: costs.max_rows]]


def pause_after(served: Iterable[Job], jobs: Iterable[Job], took_s: float, now: float) -> float:
    """How long to wait before the next step. A turn that was just served has no work until its gateway has
    answered, and would otherwise sit out a whole long step however urgent it is."""
    pause_s = min(_PAUSE_SHARE * took_s, _PAUSE_RANGE_S[1])
    if pause_s < _PAUSE_RANGE_S[0]:
        return 0.0
    next_slack_s = min((job.slack(now) for job in jobs if job.ready_s > 0), default=None)
    if next_slack_s is None:
        return 0.0
    awaited = (job for job in served if job.remaining_s > 0 and not (job.ready_s or job.whole_file))
    return pause_s * any(not job.playing or job.slack(now) < next_slack_s + took_s for job in awaited)


def expected_wait(recent_step_s: float) -> float:
    """What other turns add to an urgent row's time: the rest of one step, and their share of the next."""
    return _STEPS_WAITED * recent_step_s


def _extra_guard(prefill_s: float, costs: Costs) -> float:
    """Extra slack that running turns need before a long prefill, or a long step, may go ahead of them."""
    return max(GUARD_S, 2 * prefill_s, _GUARD_STEPS * costs.shortest_step()) - GUARD_S


def _spare_rows(jobs: Iterable[Job], costs: Costs, step: Step, now: float) -> Step:
    """Where a step costs much the same for any number of rows, each of these saves a step later."""
    room_s, rows = _SPARE_SHARE * costs.fixed_s, []
    riders = (job for job in jobs if job.spare_s > 0 and not job.ready_s)
    for job in sorted(riders, key=lambda job: (job.whole_file, job.slack(now)))[: costs.max_rows - len(step)]:
        audio_s = min(job.spare_s, costs.slice_s)
        if (cost_s := costs.row(audio_s, job.begin_s)) <= room_s:
            rows.append((job, audio_s))
            room_s -= cost_s
    row_costs_s = [costs.row(audio_s, job.begin_s) for job, audio_s in (*step, *rows)]
    return rows[: max(0, _efficient_size(row_costs_s, costs) - len(step))]


def _efficient_size(row_costs_s: Sequence[float], costs: Costs) -> int:
    """All the rows, unless fewer make audio clearly cheaper: nine rows may cost as much as sixteen."""
    prices = {
        size: costs.off_line.get(size, 1.0) * (1 + costs.fixed_s / max(total_s, 1e-9))
        for size, total_s in enumerate(itertools.accumulate(row_costs_s), start=1)
    }
    cheapest = min(prices.values())
    return max(size for size, price in prices.items() if price <= _CLEARLY_CHEAPER * cheapest)
