from dataclasses import replace

from pytest import approx

from legato.contract.frames import FrameSpec
from legato.contract.settings import ChunkPlan
from legato.streaming.costs import Costs
from legato.streaming.forecast import Capacity, Neighbour
from legato.streaming.pacer import DeadlinePacer, Pacer, Progress, StageLoad

SPEC = FrameSpec(1, 0, 24_000, 960, lookahead=3, reach=None)
BLOCKS = FrameSpec(1, 0, 24_000, 960, lookahead=3, reach=None, alignment=25)
PLAN = ChunkPlan(5, 15, 0)


def load(cost=0.1, wait_s=0.0, error=0.0, shared=False, talker_cost=0.02):
    decoder = Costs(0.0, cost)
    talker = Capacity(Costs(0.0, talker_cost), neighbour=Neighbour(decoder, 0.0) if shared else None)
    return StageLoad(talker, Capacity(decoder, error, wait_s=wait_s), alone=not wait_s)


def sizes(pacer, slack_s, count=4, at_hand=999, wanted=1, **costs):
    found = []
    for _ in range(count):
        found.append(pacer.chunk(Progress(slack_s, wanted=wanted), load(**costs), at_hand).frames)
        pacer.sent(found[-1])
    return found


def start_delay_s(
    in_hand_s, remaining_s, others_s=0.0, length_error=0.0, rate=1.0, pacer=DeadlinePacer, **costs
):
    progress = Progress(in_hand_s, untalked_s=remaining_s, wanted=25)
    costs.setdefault("talker_cost", 0.0)
    paced = pacer(PLAN, SPEC, playback_rate=rate)
    return paced.start_delay_s(progress, load(**costs), others_s, length_error)


def test_fixed_chunks_follow_the_file_whatever_the_slack():
    assert sizes(DeadlinePacer(ChunkPlan(5, 15, 0, adaptive=False), SPEC), -1.0) == [8, 15, 15, 15]


def test_adaptive_chunks_start_from_the_files_size_and_grow_to_a_bound():
    assert sizes(DeadlinePacer(PLAN, SPEC), 20.0, count=5, at_hand=0) == [8, 15, 30, 50, 50]
    assert sizes(DeadlinePacer(ChunkPlan(5, 15, 0, max_frames=20), SPEC), 20.0) == [8, 20, 20, 20]


def test_a_chunk_takes_along_up_to_four_seconds_that_are_at_hand():
    assert sizes(DeadlinePacer(PLAN, SPEC), 20.0, count=2, at_hand=70) == [8, 70]
    assert sizes(DeadlinePacer(PLAN, SPEC), 20.0, count=2) == [8, 100]


def test_a_talker_whose_frames_cost_next_to_nothing_gets_credit_for_many():
    assert DeadlinePacer(PLAN, SPEC).credit(Progress(0.1), load(talker_cost=0.001), 0, 0) == 200


def test_a_chunk_shrinks_to_what_the_slack_can_pay_for_with_the_forecasts_margin():
    assert sizes(DeadlinePacer(ChunkPlan(5, 200, 0), SPEC), 0.81, count=2, cost=0.5) == [8, 20]
    assert sizes(DeadlinePacer(ChunkPlan(5, 200, 0), SPEC), 0.81, count=2, cost=0.5, error=0.25) == [8, 16]


def test_a_nearly_dry_turn_sends_what_there_is_if_it_releases_audio():
    assert sizes(DeadlinePacer(PLAN, SPEC), 0.3, count=2, at_hand=6) == [8, 6]
    assert sizes(DeadlinePacer(PLAN, SPEC), 0.3, count=2, at_hand=6, wanted=9) == [8, 9]


def test_a_dry_turn_gets_chunks_that_it_can_catch_up_on():
    assert sizes(DeadlinePacer(PLAN, SPEC), -0.5, count=2, wait_s=0.15) == [8, 11]


def test_chunks_end_on_block_edges():
    assert sizes(DeadlinePacer(ChunkPlan(15, 15, 0), BLOCKS), 20.0, wanted=25, at_hand=0) == [18, 25, 50, 50]


def test_the_baseline_ignores_the_listener():
    assert sizes(Pacer(PLAN, SPEC), -1.0, at_hand=6) == [8, 15, 30, 50]
    assert start_delay_s(0.1, 10, cost=2.0, pacer=Pacer) == 0


def test_the_talker_may_always_get_a_whole_chunk_ahead():
    pacer = DeadlinePacer(ChunkPlan(5, 300, 0, adaptive=False), SPEC)
    assert pacer.credit(Progress(0.0), load(), unspent=0, missing=0) >= 300


def test_the_second_block_is_talked_while_the_first_is_decoded_unless_that_delays_it():
    pacer, start = DeadlinePacer(ChunkPlan(15, 25, 0), BLOCKS), Progress(wanted=18)
    assert pacer.credit(start, load(), unspent=0, missing=18) == 18
    pacer.sent(18)
    decoding = start._replace(undecoded=18)
    assert pacer.credit(decoding, load(), unspent=0, missing=0) == 25
    assert pacer.credit(decoding, load(shared=True), unspent=0, missing=0) == 0


def test_credit_is_topped_up_only_when_that_is_worth_a_message():
    pacer, progress = DeadlinePacer(PLAN, SPEC), Progress(1.0)
    assert pacer.credit(progress, load(), unspent=30, missing=0) == 30
    assert pacer.credit(progress, load(), unspent=20, missing=0) == 50
    assert pacer.credit(progress, load(), unspent=30, missing=31) == 50


def test_the_start_is_held_back_only_as_long_as_needed():
    assert start_delay_s(0.1, 9, cost=0.02) == 0
    assert start_delay_s(0.1, 9, cost=0.3) == approx(0.2)
    assert start_delay_s(0.1, 9, cost=0.02, others_s=0.3) == approx(0.22)
    assert start_delay_s(0.1, 0, cost=2.0) == 0


def test_slow_hardware_is_held_for_what_it_will_fall_behind_with_both_errors():
    assert start_delay_s(2.0, 10, cost=2.0) == approx(10)
    assert start_delay_s(2.0, 10, cost=2.0, error=0.1, length_error=0.2) == approx(14.4)
    assert start_delay_s(1.0, 10, cost=1.0, rate=2) == approx(5)


def test_a_decoder_of_whole_segments_gets_each_in_one_chunk_and_the_start_waits_for_the_next():
    pacer = DeadlinePacer(PLAN, replace(SPEC, whole_segments=True))
    assert min(sizes(pacer, None) + sizes(pacer, 0.1)) > 100_000
    assert not pacer.wants_text(Progress()) and pacer.wants_text(Progress(0.5))
    after_a_short_segment = Progress(0.5, untalked_s=20.0, whole_s=10.0)
    assert pacer.start_delay_s(after_a_short_segment, load(), 0.0, 0.0) == approx(10 * (0.1 + 0.02) - 0.5)
