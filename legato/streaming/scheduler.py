"""Which turns a stage's next step serves, and how much of each."""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from legato.streaming.costs import FIXED_COST_SHARE, Costs, Work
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
_COMFORTABLE_S = 0.6
"""A listener with this much slack gives way to newcomers, and to turns that are nearer to their end."""
_MEMORY_SHORT = 0.4
"""Beyond this share of its memory, a stage's turns could outgrow the rest if they were all put off."""
_LEAST_SPEED = 6
"""In times real time. A turn that is made faster than this can sit out for a while."""
_PASSES_S = 0.01
"""How long an autoregressive step lasts. A newcomer waits for the one in progress."""
_FIRST_PASSES_S = 0.1
"""How long it may last to complete a newcomer's first chunk."""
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
    served_s: float = 0.0
    """The audio that its last step made, and when that step began."""
    served_at: float = 0.0
    begin_s: float = 0.0
    """The length of a segment whose prefill is still to come."""

    def advance(self, audio_s: float) -> None:
        self.due_at += audio_s / self.playback_rate
        self.lead_s += audio_s / self.playback_rate
        self.remaining_s = max(0.0, self.remaining_s - audio_s)

    def slack(self, now: float) -> float:
        return self.due_at - now if self.playing else GUARD_S + self.lead_s

    def is_new(self, now: float) -> bool:
        return not self.whole_file and now < self.arrived_at + GUARD_S

    def can_wait(self, now: float) -> bool:
        """Whether it has audio in hand, or stays far ahead of real time even so."""
        has_slack = self.whole_file or (self.playing and self.slack(now) > GUARD_S + _LONGEST_STEP_S)
        return has_slack or now < self.served_at + self.served_s / _LEAST_SPEED

    def demand(self, now: float) -> Demand | None:
        """None for a whole file, and for a turn that has long been dry because it waits for its client."""
        idle_s = 0.0 if self.ready_s else now - (self.due_at if self.playing else self.ready_at + self.lead_s)
        if self.whole_file or idle_s > _IDLE_AFTER_S:
            return None
        dry_at, prefill_s = (self.due_at, 0.0) if self.playing else (-math.inf, self.begin_s)
        audio_s = max(self.remaining_s, self.ready_s)
        return Demand(audio_s, self.share_after, dry_at, prefill_s, self.playback_rate)


Step = list[tuple[Job, float]]
"""Rows, each with the audio that it may make."""


class Pressure(NamedTuple):
    """What a stage must weigh besides its own turns' deadlines."""

    pressed: bool = False
    """See `is_pressed`."""
    shares_card: bool = False
    """The other stage runs on this GPU, so each step here slows that one's down."""
    other_pressed: bool = False


def is_pressed(jobs: Iterable[Job], costs: Costs, now: float, memory: float, shares_card: bool) -> bool:
    """Whether a stage must finish turns as fast as it can, rather than put work off for newcomers.

    That is so when more than a safe share of its `memory` is in use, and in a crowd that would soon fill it.
    """
    if memory > _MEMORY_SHORT or not shares_card:
        return memory > _MEMORY_SHORT
    arrived_s = sum(job.remaining_s for job in jobs if job.is_new(now))
    return arrived_s * costs.per_audio_second(costs.max_rows) > GUARD_S


def plan_by_deadline(jobs: Collection[Job], costs: Costs, now: float, pressure: Pressure) -> Step:
    """Least slack first, in a step short enough that whoever is next can wait for it.

    It may be empty although there is work, if that work is better put off.
    """
    comfortable_s = _COMFORTABLE_S + _extra_guard(0.0, costs)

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
        slack_s = job.slack(now) + shift_s
        if pressure.pressed and slack_s > comfortable_s:
            return comfortable_s, job.remaining_s  # finishing frees memory, and the nearest does so soonest
        return slack_s, job.arrived_at

    ready = sorted((job for job in jobs if job.ready_s > 0), key=rank)
    # A stage may never be told that a turn has begun to play, so only new ones count as starting.
    if pressure.shares_card and not pressure.pressed and any(j.is_new(now) and not j.playing for j in jobs):
        # Whichever stage has the newcomer, all other work on the card delays its first audio.
        if all(job.can_wait(now) for job in ready):
            return []  # they ride in the next newcomer's step
        ready = [job for job in ready if rank(job)[0] <= comfortable_s] or ready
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

    rows = rows[: _efficient_size([least(job) for job in rows], costs)]
    spent_s = fixed_s + sum(map(cost, rows))
    # A row's first step only has to get it going, so it takes no extra.
    extra_s = max(0.0, hurried_s - spent_s) / (costs.row(1.0) * len(rows))
    step = [
        (job, least(job) if job.begin_s else min(job.ready_s, costs.quantum_s, least(job) + extra_s))
        for job in rows
    ]
    step += _spare_rows(jobs, costs, step, now)
    return _repeat_passes(step, costs) if costs.autoregressive else step


def plan_in_order(jobs: Collection[Job], costs: Costs, now: float, pressure: Pressure) -> Step:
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


def rest_after(work: Work, took_s: float, costs: Costs, pressure: Pressure) -> float:
    """How long an autoregressive talker leaves the card to a code2wav that is pressed.

    Such a talker's pass costs much the same for any number of rows, so it loses little by letting them
    gather. It rests only while it stays far ahead of real time.
    """
    if not (pressure.other_pressed and costs.autoregressive) or work.rows == costs.max_rows:
        return 0.0
    return max(0.0, work.passes * costs.quantum_s / _LEAST_SPEED - took_s)


def expected_wait(recent_step_s: float) -> float:
    """What other turns add to an urgent row's time: the rest of one step, and their share of the next."""
    return _STEPS_WAITED * recent_step_s


def _extra_guard(prefill_s: float, costs: Costs) -> float:
    """Extra slack that running turns need before a long prefill, or a long step, may go ahead of them."""
    return max(GUARD_S, 2 * prefill_s, _GUARD_STEPS * costs.shortest_step()) - GUARD_S


def _spare_rows(jobs: Iterable[Job], costs: Costs, step: Step, now: float) -> Step:
    """Where a step costs much the same for any number of rows, each of these saves a step later."""
    room_s, rows, served = _SPARE_SHARE * costs.fixed_s, [], {job for job, _ in step}
    riders = (job for job in jobs if job.spare_s > 0 and job not in served)
    for job in sorted(riders, key=lambda job: (job.whole_file, job.slack(now)))[: costs.max_rows - len(step)]:
        audio_s = min(job.spare_s, costs.slice_s)
        if (cost_s := costs.row(audio_s, job.begin_s)) <= room_s:
            rows.append((job, audio_s))
            room_s -= cost_s
    size = _efficient_size([audio_s for _, audio_s in (*step, *rows)], costs)
    return rows[: max(0, size - len(step))]


def _repeat_passes(step: Step, costs: Costs) -> Step:
    """Lengthen a step of one pass. The device then runs pass after pass without waiting for the host."""
    pass_s = costs.fixed_s + costs.row(costs.quantum_s * len(step))

    def passes(job: Job) -> int:
        longest_s = _PASSES_S if job.playing or job.whole_file else _FIRST_PASSES_S
        return min(round(job.ready_s / costs.quantum_s), int(longest_s / pass_s))

    audio_s = costs.quantum_s * max(1, *(passes(job) for job, _ in step))
    return [(job, min(audio_s, max(job.ready_s, job.spare_s))) for job, _ in step]


def _efficient_size(rows_s: Sequence[float], costs: Costs) -> int:
    """All the rows, unless fewer make audio clearly cheaper: nine rows may cost as much as sixteen."""
    prices = {
        size: costs.off_line.get(size, 1.0) * (1 + costs.fixed_s / max(costs.row(audio_s), 1e-9))
        for size, audio_s in enumerate(itertools.accumulate(rows_s), start=1)
    }
    cheapest = min(prices.values())
    return max(size for size, price in prices.items() if price <= _CLEARLY_CHEAPER * cheapest)
