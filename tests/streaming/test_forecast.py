"""The forecast, what it is learnt from, and the admission that it decides."""

import pytest
from pytest import approx

from legato.streaming.admission import RetryHints, delay_for_first_turn, delay_for_later_turn
from legato.streaming.costs import CostLearner, Costs, Trial, Work
from legato.streaming.estimates import Lag, SpeakingRate, TalkingShare
from legato.streaming.forecast import Capacity, Demand, Forecast, Neighbour
from legato.streaming.job import Job

CPU = Costs(fixed_s=0.001, per_audio=0.05, per_start=0.01, max_rows=8)
"""16 times real time, and nothing gained by batching."""
REQUEST = Demand(6.0, prefill_s=6.0)


def playing(count, slack_s, audio_s=10.0, share_after=0.0):
    return [Demand(audio_s, share_after, slack_s)] * count


def admits(others, costs=CPU, turn=REQUEST, silent=(), budget_s=0.75, **capacity):
    running = Forecast.of([*others, turn], 0.0, costs.block_s)
    silent = Forecast.of([Demand(share_after=share) for share in silent], 0.0)
    capacity = Capacity(costs, **{"error": 0.15, **capacity})
    return not delay_for_first_turn(turn, running, silent, capacity, budget_s)


@pytest.mark.parametrize(
    ("turns", "error", "admitted"), [(12, 0.15, True), (14, 0.15, False), (14, 0.0, True)]
)
def test_endless_turns_are_admitted_up_to_capacity_less_the_forecasts_error(turns, error, admitted):
    assert admits(playing(turns, 30.0, share_after=1), turn=Demand(6.0, 1), error=error) == admitted


def test_a_segment_that_is_decoded_whole_falls_due_all_at_once():
    def due_s(demand, horizon_s):
        return Forecast.of([demand], 0.0).work_s(Capacity(Costs(0.0, 1.0)), horizon_s)

    later = Demand(10.0, dry_at=3.0, whole_s=6.0)
    assert [due_s(later, horizon_s) for horizon_s in (2, 4, 60)] == approx([0, 6, 10])
    starting = [Demand(6.0, prefill_s=6.0)] * 4
    assert admits(starting) and not admits([demand._replace(whole_s=6.0) for demand in starting])


def test_turns_that_are_far_ahead_make_room():
    assert not admits(playing(30, 0.3, 4.0))
    assert admits(playing(30, 9.0, 4.0))


def test_silent_conversations_keep_new_streams_out_and_never_a_later_turn():
    others = playing(2, 3.0)
    assert admits(others, silent=[1 / 3] * 24)
    assert not admits(others, silent=[1 / 3] * 48)
    assert not admits([], silent=[1 / 3] * 48)
    assert admits(others, silent=[0.005] * 1000)
    assert delay_for_later_turn(REQUEST, Forecast.of([*others, REQUEST], 0.0), Capacity(CPU), budget_s=0) == 0


def test_audio_that_comes_in_blocks_falls_due_sooner():
    smooth, blocks = Costs(0.016, 0.1, max_rows=8), Costs(0.04, 0.1, max_rows=8, block_s=1.0)
    assert smooth.per_audio_second(6) == approx(blocks.per_audio_second(6), abs=0.01)
    assert admits(playing(5, 0.5), smooth)
    assert not admits(playing(5, 0.5), blocks)


def test_a_queue_of_newcomers_is_bounded_by_the_budget():
    short = Demand(3.0, prefill_s=3.0)
    assert admits([short] * 5, turn=short)
    assert not admits([short] * 5, turn=short, budget_s=0.1)


def test_a_refused_crowd_is_told_to_come_back_one_by_one():
    hints = RetryHints()
    crowd = [hints.spaced(0.01, now=0.0) for _ in range(100)]
    assert crowd[:3] == approx([0.25, 0.37, 0.49])
    assert max(crowd) == 4
    assert hints.spaced(0.25, now=10.0) == 0.25


def test_a_neighbour_on_the_device_takes_capacity():
    assert admits(playing(8, 0.5))
    assert not admits(playing(8, 0.5), neighbour=Neighbour(CPU, busy=0.0))


def test_whole_files_and_idle_clients_hold_no_capacity():
    dry = Job(0.0, playing=True, due_at=-60.0, share_after=1)
    never_told_of_playing = Job(-60.0, share_after=1, lead_s=3.0, ready_at=-60.0)
    file = Job(0.0, offline=True, remaining_s=9, ready_s=1)
    assert [job.demand(0.0) for job in (dry, never_told_of_playing, file)] == [None] * 3
    assert Job(0.0, playing=True, due_at=2.0, remaining_s=5).demand(0.0) == Demand(5, dry_at=2.0)


def test_a_costly_voice_takes_the_room_of_several():
    assert admits(playing(3, 0.5))
    assert not admits([demand._replace(weight=6) for demand in playing(3, 0.5)])


def test_a_turn_at_double_speed_is_double_the_load():
    single, double = (
        Forecast.of([Demand(99, 0, 0.0, 0, rate)], 0.0).work_s(Capacity(CPU), 5) for rate in (1, 2)
    )
    assert double == approx(2 * single)


def test_work_falls_due_from_just_before_the_listener_runs_dry_until_its_audio_is_made():
    turn, second = Forecast.of([Demand(4.0, dry_at=102.35)], now=100.0), Capacity(Costs(0.0, 1.0))
    assert [turn.work_s(second, horizon_s) for horizon_s in (1, 3, 5, 60)] == approx([0, 1, 3, 4], abs=1e-6)
    assert (turn + turn - turn).work_s(second, 5) == approx(3)
    assert (turn.count, (turn - turn).count) == (1, 0)


def test_a_machine_that_slows_is_noticed_within_seconds():
    learner = CostLearner(CPU)
    for step in range(200):
        learner.observe(0.051, Work(1, 1.0), step * 0.051)
    assert admits(playing(8, 0.5), learner.costs)
    for step in range(20):
        learner.observe(0.153, Work(1, 1.0), 10.2 + step * 0.153)
    assert learner.costs.per_audio > 2.2 * CPU.per_audio
    assert not admits(playing(8, 0.5), learner.costs)


def test_the_margin_is_the_forecasts_own_error():
    steady, fitful = CostLearner(CPU), CostLearner(CPU)
    for step in range(2000):
        steady.observe(0.08, Work(1, 1.0), step * 0.1)
        fitful.observe(0.11 if step // 20 % 2 else 0.05, Work(1, 1.0), step * 0.1)
    assert steady.error < 0.01
    assert 0.2 < fitful.error < 0.5


def test_two_trials_separate_fixed_cost_from_marginal():
    costs = Costs.fit(Trial(1, 0.055, 0.005, 0.04), Trial(4, 0.2, 0.008, 0.16), segment_s=5.0, max_rows=8)
    assert (costs.fixed_s, costs.per_audio, costs.per_start) == approx((0.004, 0.025, 0.01))
    assert costs.per_audio_second(8) < costs.per_audio_second(1)


def test_rounding_never_makes_a_fitted_cost_negative():
    trials = [Trial(1, 0.05, step / 1000, 0.37) for step in range(1, 200)]
    assert min(Costs.fit(trial, trial, segment_s=4.0, max_rows=8).fixed_s for trial in trials) == 0


@pytest.mark.parametrize("share", [0.1, 0.5, 1.0])
def test_a_conversation_counts_by_how_much_it_talks_and_fades_when_silent(share):
    talking = TalkingShare(now=0.0)
    for second in range(1, 121):
        talking.add(share, second)
    assert talking.at(120.0) == approx(share, rel=0.05)
    assert talking.at(240.0) < share / 50


def test_the_speaking_rate_is_learnt_with_its_error():
    rate = SpeakingRate()
    for number in range(300):
        rate.learn(100, 4.0 if number % 2 else 6.0)
    assert (rate.seconds(200), rate.error) == approx((10, 0.2), rel=0.1)


def test_lag_leaves_out_the_network_and_a_single_slow_round_trip():
    lag, seen = Lag(), []
    for round_trip_s in (0.05, 0.25, 0.05, 0.15, 0.25, 0.05):
        lag.observe(round_trip_s)
        seen.append(lag.seconds)
    assert seen == approx([0, 0, 0, 0, 0.1, 0])
