"""A stage's scheduler: which turns the next step serves, and how much audio each may make in it.

It is earliest deadline first. Steps are kept short, so that whoever is next can wait for one, but grow where
batching pays or a backlog needs the throughput.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from legato.streaming.costs import FIXED_COST_SHARE, Costs, Work
from legato.streaming.forecast import GUARD_S
from legato.streaming.job import Job

_QUICK_STEP_S = 0.012
"""A new turn waits for the step in progress at each stage, and its start delay must cover another."""
_ROOMY_LOAD = 0.8
_SHORTEST_STEP_S = 0.04
_LONGEST_STEP_S = 0.06
_STEPS_PER_SLACK = 8
_STEPS_WAITED = 1.6
_GUARD_STEPS = 3
"""Where steps are long, a listener needs slack for this many of them."""
_SAFE_SHARE = 0.9
_CLEARLY_CHEAPER = 1.15
_SPARE_SHARE = 0.5
"""The most that rows on spare credit may add to a step, as a share of its fixed cost."""
_COMFORTABLE_S = 0.6
"""A listener with this much slack gives way to new turns, and to turns that are nearer to their end."""
_MEMORY_SHORT = 0.4
"""Beyond this share of its memory, a stage's turns could outgrow the rest if they were all put off."""
_LEAST_SPEED = 6
"""A turn that is being made at more than this multiple of real time can sit out for a while."""
_PASSES_S = 0.01
"""How long an autoregressive step lasts. A new turn waits for the one in progress."""
_FIRST_PASSES_S = 0.1
"""How long such a step may last, to complete a turn's first chunk."""
_PAUSE_SHARE = 0.03
_PAUSE_RANGE_S = (0.003, 0.01)
"""A shorter pause would end before a gateway had answered."""

Step = list[tuple[Job, float]]
"""A step's rows, each with the audio that it may make."""


class _Row(NamedTuple):
    """A turn that has work ready, as one step would serve it."""

    slack_s: float
    tie: float
    job: Job
    audio_s: float
    cost_s: float


class Pressure(NamedTuple):
    """What a stage must weigh besides its own turns' deadlines."""

    pressed: bool = False
    """See `is_pressed`."""
    shares_card: bool = False
    """The other stage runs on this GPU, so each step here slows that one's down."""
    other_pressed: bool = False
    quick: bool = False
    """See `affords_quick_steps`."""


def affords_quick_steps(load: float, on_gpu: bool) -> bool:
    """They cost a CPU about a sixth of its throughput. A GPU would lose far more, to smaller batches."""
    return load < _ROOMY_LOAD and not on_gpu


def is_pressed(jobs: Iterable[Job], costs: Costs, now: float, memory: float, shares_card: bool) -> bool:
    """Whether a stage must finish turns as fast as it can, rather than put work off for new turns.

    That is so when more than a safe share of its `memory` is in use, and in a crowd that would soon fill it.
    """
    if memory > _MEMORY_SHORT or not shares_card:
        return memory > _MEMORY_SHORT
    arrived_s = sum(job.remaining_s for job in jobs if job.is_new(now))
    return arrived_s * costs.per_audio_second(costs.max_rows) > GUARD_S


def plan_by_deadline(jobs: Collection[Job], costs: Costs, now: float, pressure: Pressure) -> Step:
    """The next step. It may be empty although there is work, if that work is better put off."""
    comfortable_s = _COMFORTABLE_S + _extra_guard(0.0, costs)
    longest_s = comfortable_s if pressure.pressed else math.inf
    ready = sorted(
        (_row(job, costs, now, longest_s) for job in jobs if job.ready_s > 0), key=lambda row: row[:2]
    )
    # A stage may never be told that a turn has begun to play, so only new ones count as starting.
    if pressure.shares_card and not pressure.pressed and any(j.is_new(now) and not j.playing for j in jobs):
        # Whichever stage has the new turn, all other work on the card delays its first audio.
        if all(_can_be_put_off(row.job, now) for row in ready):
            return []  # they ride in the next new turn's step
        ready = [row for row in ready if row.slack_s <= comfortable_s] or ready
    if not ready:
        return []
    step = _batch(ready, costs, pressure.quick)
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
    awaited = (job for job in served if job.remaining_s > 0 and not (job.ready_s or job.offline))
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


def _row(job: Job, costs: Costs, now: float, longest_s: float) -> _Row:
    """Turns with over `longest_s` of slack are equally urgent, and the one nearest its end goes first."""
    audio_s = min(job.ready_s, costs.slice_s)
    work = job, audio_s, costs.row(audio_s, job.prefill_s)
    if job.offline:
        # The one that has had least goes first, so that short ones never starve.
        return _Row(math.inf, job.lead_s, *work)
    # A running turn must begin its prefill that much early. A new turn's prefill holds others up instead.
    prefill_cost_s = costs.row(0.0, job.prefill_s)
    slack_s = job.slack(now) + (-prefill_cost_s if job.playing else _extra_guard(prefill_cost_s, costs))
    if slack_s > longest_s:
        return _Row(longest_s, job.remaining_s, *work)
    return _Row(slack_s, job.arrived_at, *work)


def _can_be_put_off(job: Job, now: float) -> bool:
    has_slack = job.offline or (job.playing and job.slack(now) > GUARD_S + _LONGEST_STEP_S)
    return has_slack or now < job.served_at + job.served_s / _LEAST_SPEED


def _batch(ready: Sequence[_Row], costs: Costs, quick: bool) -> Step:
    """The most urgent row, and those of the others that are worth the time they add."""
    first, fixed_s = ready[0], costs.fixed_s
    spent_s = fixed_s + first.cost_s
    short_s = _aimed_step_s(first, quick)
    budget_s = max(short_s, spent_s + FIXED_COST_SHARE * fixed_s)
    # Work that could wait may take half of the first row's slack, unless small steps would grow a backlog.
    hurried_s = budget_s if _is_behind(ready, costs) else min(budget_s, max(short_s, first.slack_s / 2))

    rows, listener_waits = [first], False
    for row in ready[1:]:
        if len(rows) == costs.max_rows:
            break
        longer_s = spent_s + row.cost_s
        # A row that would make the first one late waits if the next step is only just in time for it.
        margin_s = fixed_s if longer_s > _SAFE_SHARE * first.slack_s else GUARD_S + longer_s
        can_wait = row.slack_s > longer_s + margin_s
        # Beside listeners, an offline turn rides only if it is next to free.
        is_burden = row.job.offline and not first.job.offline and row.cost_s > fixed_s
        if is_burden or longer_s > (hurried_s if can_wait else budget_s):
            listener_waits |= row.job.playing
        elif row.job.playing or not listener_waits:  # a first chunk is small, but it starts a clock
            rows.append(row)
            spent_s = longer_s

    rows = rows[: _efficient_size([row.audio_s for row in rows], costs)]
    extra_s = max(0.0, hurried_s - fixed_s - sum(row.cost_s for row in rows)) / (costs.row(1.0) * len(rows))
    # A row's first step only has to get it going, so it takes none of the time that is left.
    return [
        (job, audio_s if job.prefill_s else min(job.ready_s, costs.quantum_s, audio_s + extra_s))
        for _, _, job, audio_s, _ in rows
    ]


def _aimed_step_s(first: _Row, quick: bool) -> float:
    """Short steps give earlier first audio, and longer ones more throughput."""
    if quick and not first.job.offline:
        return _QUICK_STEP_S
    return min(max(first.slack_s / _STEPS_PER_SLACK, _SHORTEST_STEP_S), _LONGEST_STEP_S)


def _is_behind(ready: Sequence[_Row], costs: Costs) -> bool:
    """Whether a listener would be served only just in time, even if every step from now on were full."""
    overhead = costs.per_audio_second(costs.max_rows) / max(costs.row(1.0, 1.0), 1e-9)
    done_s = _GUARD_STEPS * costs.fixed_s + overhead * ready[0].cost_s
    return any(
        row.slack_s < (done_s := done_s + overhead * row.cost_s) and row.job.playing for row in ready[1:]
    )


def _extra_guard(prefill_s: float, costs: Costs) -> float:
    """Extra slack that running turns need before a long prefill, or a long step, may go ahead of them."""
    return max(GUARD_S, 2 * prefill_s, _GUARD_STEPS * costs.shortest_step()) - GUARD_S


def _spare_rows(jobs: Iterable[Job], costs: Costs, step: Step, now: float) -> Step:
    """Where a step costs much the same for any number of rows, each of these saves a step later."""
    room_s, rows, served = _SPARE_SHARE * costs.fixed_s, [], {job for job, _ in step}
    riders = (job for job in jobs if job.spare_s > 0 and job not in served)
    for job in sorted(riders, key=lambda job: (job.offline, job.slack(now)))[: costs.max_rows - len(step)]:
        audio_s = min(job.spare_s, costs.slice_s)
        if (cost_s := costs.row(audio_s, job.prefill_s)) <= room_s:
            rows.append((job, audio_s))
            room_s -= cost_s
    size = _efficient_size([audio_s for _, audio_s in (*step, *rows)], costs)
    return rows[: max(0, size - len(step))]


def _repeat_passes(step: Step, costs: Costs) -> Step:
    """Lengthen a step of one pass. The device then runs pass after pass without waiting for the host."""
    pass_s = costs.fixed_s + costs.row(costs.quantum_s * len(step))

    def passes(job: Job) -> int:
        longest_s = _PASSES_S if job.playing or job.offline else _FIRST_PASSES_S
        return min(round(job.ready_s / costs.quantum_s), int(longest_s / pass_s))

    audio_s = costs.quantum_s * max(1, *(passes(job) for job, _ in step))
    return [(job, min(audio_s, max(job.ready_s, job.spare_s))) for job, _ in step]


def _efficient_size(rows_s: Sequence[float], costs: Costs) -> int:
    """All the rows, unless fewer make audio clearly cheaper: nine rows may cost as much as sixteen."""
    prices = {
        size: costs.batch_correction.get(size, 1.0) * (1 + costs.fixed_s / max(costs.row(audio_s), 1e-9))
        for size, audio_s in enumerate(itertools.accumulate(rows_s), start=1)
    }
    cheapest = min(prices.values())
    return max(size for size, price in prices.items() if price <= _CLEARLY_CHEAPER * cheapest)
