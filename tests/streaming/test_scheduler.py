"""The scheduler, at the time 0."""

from dataclasses import replace

from pytest import approx

from legato.streaming.costs import Costs, Work
from legato.streaming.scheduler import (
    Job,
    Pressure,
    affords_quick_steps,
    is_pressed,
    pause_after,
    plan_by_deadline,
    plan_in_order,
    rest_after,
)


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
    return Job(arrived_at, remaining_s=length_s, ready_s=0.2, prefill_s=length_s, **fields)


def served(jobs, costs, **pressure):
    return [job for job, _ in plan_by_deadline(jobs, costs, 0.0, Pressure(**pressure))]


def test_a_newcomer_goes_after_the_nearly_dry_and_before_the_comfortable():
    dry, new, comfortable, file = playing(0.1), newcomer(), playing(3.0), newcomer(-9.0, offline=True)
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
    needs_prefill, other = playing(1.0, prefill_s=80.0), playing(0.5)
    assert served([other, needs_prefill], cpu())[0] is needs_prefill


def test_a_big_chunk_is_sliced_into_short_steps():
    ((_, audio_s),) = plan_by_deadline([playing(9.0, ready_s=30.0)], cpu(), 0.0, Pressure())
    assert cpu().fixed_s + cpu().row(audio_s) == approx(0.06)


def test_only_a_cpu_with_room_shortens_its_steps_and_only_for_listeners():
    def step_s(job, load, on_gpu=False):
        pressure = Pressure(quick=affords_quick_steps(load, on_gpu))
        ((_, audio_s),) = plan_by_deadline([job], costs, 0.0, pressure)
        return costs.fixed_s + costs.row(audio_s)

    costs, listener = replace(cpu(), per_audio=0.02), playing(9.0, ready_s=30.0)
    assert step_s(listener, 0.5) < 0.015
    file = Job(0.0, offline=True, ready_s=30.0)
    assert [step_s(listener, 0.9), step_s(listener, 0.5, on_gpu=True), step_s(file, 0.5)] == approx(
        [0.06] * 3
    )


def test_a_whole_file_does_not_lengthen_a_listeners_step():
    listener, file = playing(3.0), Job(0.0, offline=True, ready_s=2.0)
    assert served([listener, file], cpu()) == [listener]
    assert served([file], cpu()) == [file]


def test_a_step_has_at_most_max_rows_and_none_without_work():
    jobs = [playing(slack_s) for slack_s in range(20)]
    jobs[0].ready_s = 0.0
    assert served(jobs, gpu_talker()) == jobs[1:9]


def test_a_step_leaves_out_the_row_that_would_pad_its_batch_to_the_next_size():
    jobs = [playing(1 + number / 100) for number in range(5)]
    costs = Costs(0.02, 0.06, quantum_s=0.16, max_rows=8)
    assert served(jobs, costs) == jobs
    assert served(jobs, replace(costs, batch_correction={4: 0.9, 5: 1.3})) == jobs[:4]


def test_work_that_can_wait_does_not_lengthen_an_urgent_step():
    urgent, also_urgent, relaxed, comfortable = playing(0.3), playing(0.4), playing(2.0), playing(3.0)
    assert served([comfortable, urgent], block_decoder()) == [urgent]
    assert served([also_urgent, urgent], block_decoder()) == [urgent, also_urgent]
    assert served([comfortable, relaxed], block_decoder()) == [relaxed, comfortable]


def test_a_backlog_fills_the_batch_although_each_row_alone_could_wait():
    costs, backlog = Costs(0.1, 0.02, max_rows=16, block_s=1.0), [playing(0.5) for _ in range(30)]
    assert len(served([playing(0.1), *backlog[:3]], costs)) == 1
    assert len(served([playing(0.1), *backlog], costs)) == 16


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
    assert plan_in_order([second, first], cpu(), 3.0, Pressure()) == [(first, 30.0), (second, 2.0)]


def test_the_file_that_has_had_least_goes_first():
    long, short = (Job(at, offline=True, ready_s=2.0, lead_s=made_s) for at, made_s in ((0, 90), (9, 0)))
    assert served([long, short], cpu())[0] is short


def test_on_a_shared_card_work_that_can_wait_is_put_off_while_the_other_stage_starts_a_turn():
    starting, comfortable, nearly_dry = Job(0.0), playing(3.0), playing(0.2)
    assert served([starting, comfortable], block_decoder()) == [comfortable]
    assert served([starting, comfortable], block_decoder(), shares_card=True) == []
    assert served([starting, comfortable, nearly_dry], block_decoder(), shares_card=True) == [nearly_dry]
    assert served([starting, comfortable], block_decoder(), shares_card=True, pressed=True) == [comfortable]


def test_short_of_memory_the_turn_nearest_its_end_goes_first_unless_one_is_nearly_dry():
    long, short, dry = playing(2.0, remaining_s=9), playing(5.0, remaining_s=1), playing(0.2, remaining_s=20)
    assert served([long, short], cpu())[0] is long
    assert served([long, short], cpu(), pressed=True)[0] is short
    assert served([long, short, dry], cpu(), pressed=True)[0] is dry


def test_a_stage_is_pressed_by_its_memory_or_by_a_crowd_on_a_shared_card():
    crowd = [newcomer() for _ in range(9)]
    assert is_pressed([], cpu(), 0.0, memory=0.5, shares_card=False)
    assert is_pressed(crowd, cpu(), 0.0, memory=0.1, shares_card=True)
    assert not is_pressed(crowd, cpu(), 0.0, memory=0.1, shares_card=False)
    assert not is_pressed(crowd, cpu(), 5.0, memory=0.1, shares_card=True)


def test_an_autoregressive_talker_makes_a_first_chunk_in_one_step_and_later_frames_in_short_ones():
    costs = Costs(0.001, 0.0001, quantum_s=0.04, max_rows=8, autoregressive=True)
    steps = (
        plan_by_deadline([job], costs, 0.0, Pressure()) for job in (Job(0.0, ready_s=0.72), playing(1.0))
    )
    assert [step[0][1] for step in steps] == approx([0.72, 0.36])


def test_a_talker_rests_for_a_pressed_code2wav_unless_its_batch_is_full():
    costs, pressed = replace(gpu_talker(), autoregressive=True), Pressure(False, True, True)
    assert rest_after(Work(2, 0.48, passes=6), 0.03, costs, pressed) == approx(0.01)
    assert rest_after(Work(8, 1.92, passes=6), 0.03, costs, pressed) == 0
    assert rest_after(Work(2, 0.48, passes=6), 0.03, costs, Pressure(False, True, False)) == 0
