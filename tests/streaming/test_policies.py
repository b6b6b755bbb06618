"""The scheduler, admission and the cost learner, at the time 0."""

import math

import pytest
from pytest import approx

from legato.streaming import admission
from legato.streaming.costs import Costs, Trial
from legato.streaming.scheduler import Job, pause_after, plan_by_deadline, plan_in_order


def cpu():
    """20 times real time, and nothing gained by batching."""
    return Costs(fixed_s=0.001, per_audio=0.05, per_start=0.01, max_rows=8)


def gpu_talker():
    return Costs(fixed_s=0.004, per_audio=0.002, quantum_s=0.04, max_rows=8)


def block_decoder():
    """A step takes 0.14 s for one row and 0.24 s for two."""
    return Costs(fixed_s=0.04, per_audio=0.1, max_rows=8, block_s=1.0)


def playing(slack_s, remaining_s=10.0, **fields):
    return Job(0.0, playing=True, due_at=slack_s, remaining_s=remaining_s, **{"ready_s": 2.0, **fields})


def newcomer(arrived_at=0.0, length_s=6.0, **fields):
    return Job(arrived_at, remaining_s=length_s, ready_s=0.2, begin_s=length_s, **fields)


def served(jobs, costs):
    return [job for job, _ in plan_by_deadline(jobs, costs, 0.0)]


def refusal(others, costs, job=None, budget_s=0.75, neighbour_cost=0.0):
    return admission.refusal(
        job or newcomer(), others, costs, budget_s=budget_s, neighbour_cost=neighbour_cost, now=0
    )


def test_a_newcomer_goes_after_the_nearly_dry_and_before_the_comfortable():
    dry, new, comfortable, file = playing(0.1), newcomer(), playing(3.0), newcomer(-9.0, whole_file=True)
    assert served([file, comfortable, new, dry], gpu_talker()) == [dry, new, comfortable, file]


def test_a_small_first_chunk_does_not_slip_past_a_nearly_dry_stream():
    dry, new = [playing(0.1) for _ in range(3)], Job(0.0, ready_s=0.1)
    assert served([new, *dry], cpu()) == dry[:1]
    assert served([new, dry[0]], cpu()) == [dry[0], new]


def test_a_long_prefill_waits_until_the_others_can_sit_it_out():
    long, running = newcomer(length_s=100.0), playing(1.0)
    assert served([long, running], cpu()) == [running]
    running.due_at = 2.5
    assert served([long, running], cpu()) == [long]


def test_a_running_stream_begins_its_next_prefill_early():
    needs_prefill, other = playing(1.0, begin_s=80.0), playing(0.5)
    assert served([other, needs_prefill], cpu())[0] is needs_prefill


def test_a_big_chunk_is_sliced_into_short_steps():
    ((_, audio_s),) = plan_by_deadline([playing(9.0, ready_s=30.0)], cpu(), 0.0)
    assert cpu().fixed() + cpu().row(audio_s) == approx(0.06)


def test_a_whole_file_does_not_lengthen_a_listeners_step():
    listener, file = playing(3.0), Job(0.0, whole_file=True, ready_s=2.0)
    assert served([listener, file], cpu()) == [listener]
    assert served([file], cpu()) == [file]


def test_a_step_has_at_most_max_rows_and_none_without_work():
    jobs = [playing(slack_s) for slack_s in range(20)]
    jobs[0].ready_s = 0.0
    assert served(jobs, gpu_talker()) == jobs[1:9]


def test_work_that_can_wait_does_not_lengthen_an_urgent_step():
    urgent, also_urgent, relaxed, comfortable = playing(0.3), playing(0.4), playing(2.0), playing(3.0)
    assert served([comfortable, urgent], block_decoder()) == [urgent]
    assert served([also_urgent, urgent], block_decoder()) == [urgent, also_urgent]
    assert served([comfortable, relaxed], block_decoder()) == [relaxed, comfortable]


def test_a_row_that_would_make_the_first_late_takes_the_next_step_if_that_is_in_time():
    nearly_dry, as_dry, urgent = playing(0.2), playing(0.22), playing(0.4)
    assert served([urgent, nearly_dry], block_decoder()) == [nearly_dry]
    assert served([as_dry, nearly_dry], block_decoder()) == [nearly_dry, as_dry]


def test_where_steps_are_long_a_newcomer_yields_to_more_slack():
    new, running = Job(0.0, ready_s=0.6), playing(0.4)
    assert served([new, running], cpu())[0] is new
    assert served([new, running], block_decoder())[0] is running


def test_spare_credit_fills_a_cheap_row_but_never_starts_a_step():
    needed, spare = playing(1.0), playing(2.0, ready_s=0.0, spare_s=2.0)
    assert served([spare, needed], gpu_talker()) == [needed, spare]
    assert served([spare], gpu_talker()) == []
    assert served([spare, needed], cpu()) == [needed]
    assert len(served([needed, *[spare] * 20], gpu_talker())) == 8


def test_a_long_step_is_followed_by_a_pause_for_an_urgent_streams_next_chunk():
    urgent, comfortable, other = playing(0.6, ready_s=0.0), playing(5.0, ready_s=0.0), playing(2.0)
    assert pause_after([urgent], [urgent, other], took_s=0.3, now=0.0) == approx(0.009)
    assert pause_after([urgent], [urgent, other], took_s=0.05, now=0.0) == 0
    assert pause_after([urgent], [urgent], took_s=0.3, now=0.0) == 0
    assert pause_after([comfortable], [comfortable, other], took_s=0.3, now=0.0) == 0


def test_the_baseline_serves_whole_chunks_in_order():
    first, second = playing(9.0, ready_s=30.0, ready_at=1.0), playing(0.0, ready_at=2.0)
    assert plan_in_order([second, first], cpu(), 3.0) == [(first, 30.0), (second, 2.0)]


def test_an_idle_stage_never_refuses_however_slow():
    assert refusal([], Costs(1.0, 50.0)) is None


@pytest.mark.parametrize(("streams", "admitted"), [(12, True), (14, False)])
def test_endless_streams_are_admitted_up_to_capacity(streams, admitted):
    others = [playing(30.0, math.inf) for _ in range(streams)]
    assert (refusal(others, cpu(), Job(0.0, remaining_s=math.inf)) is None) == admitted


def test_streams_that_are_far_ahead_make_room():
    assert refusal([playing(0.3, 4.0) for _ in range(30)], cpu()) > 0
    assert refusal([playing(9.0, 4.0) for _ in range(30)], cpu()) is None


def test_audio_that_comes_in_blocks_falls_due_sooner():
    others = [playing(0.5) for _ in range(5)]
    smooth = Costs(fixed_s=0.016, per_audio=0.1, max_rows=8)
    assert smooth.per_audio_second(6) == approx(block_decoder().per_audio_second(6), abs=0.01)
    assert refusal(others, smooth) is None
    assert refusal(others, block_decoder()) > 0


def test_a_queue_of_newcomers_is_bounded_by_the_budget():
    queue = [newcomer(length_s=3.0) for _ in range(5)]
    assert refusal(queue, cpu(), newcomer(length_s=3.0)) is None
    assert refusal(queue, cpu(), newcomer(length_s=3.0), budget_s=0.1) > 0


def test_a_refused_crowd_is_told_to_come_back_one_by_one():
    hints = admission.RetryHints()
    crowd = [hints.spaced(0.25, now=0.0) for _ in range(100)]
    assert crowd[:3] == approx([0.25, 0.37, 0.49])
    assert max(crowd) == 4
    assert hints.spaced(0.25, now=10.0) == 0.25


def test_a_neighbour_on_the_device_takes_capacity():
    others = [playing(0.5) for _ in range(8)]
    assert refusal(others, cpu()) is None
    assert refusal(others, cpu(), neighbour_cost=0.06) > 0


def test_whole_files_and_idle_clients_hold_no_capacity():
    never_told_of_playing = Job(-60.0, remaining_s=math.inf, lead_s=3.0, ready_at=-60.0)
    others = [playing(-60.0, math.inf, ready_s=0.0), never_told_of_playing, newcomer(whole_file=True)] * 50
    assert refusal(others, cpu()) is None
    assert admission.load(others, cpu(), 0.0, 0.0) == 0


def test_a_stream_at_double_speed_is_double_the_load():
    single, double = (
        admission.load([playing(0.0, 99, playback_rate=rate)], cpu(), 0.0, 0.0) for rate in (1, 2)
    )
    assert double == approx(2 * single)


def test_a_machine_that_slows_is_noticed_within_seconds():
    costs, others = cpu(), [playing(0.5) for _ in range(8)]
    for step in range(200):
        costs.observe(0.051, 1.0, 0.0, step * 0.051)
    assert refusal(others, costs) is None
    for step in range(20):
        costs.observe(0.153, 1.0, 0.0, 10.2 + step * 0.153)
    assert costs.slowdown > 2.2
    assert refusal(others, costs) > 0


def test_two_trials_separate_fixed_cost_from_marginal():
    costs = Costs.fit(Trial(1, 0.055, 0.005, 0.04), Trial(4, 0.2, 0.008, 0.16), segment_s=5.0, max_rows=8)
    assert (costs.fixed_s, costs.per_audio, costs.per_start) == approx((0.004, 0.025, 0.01))
    assert costs.per_audio_second(8) < costs.per_audio_second(1)
