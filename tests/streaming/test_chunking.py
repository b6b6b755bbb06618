from pytest import approx

from legato.contract.frames import FrameSpec
from legato.deploy.plan import ChunkPlan
from legato.streaming.chunking import Chunker, start_delay

SPEC = FrameSpec(1, 0, 24_000, 960, lookahead=3, reach=None)


def sizes(chunker, slack_s, count=4, available=999, wanted=1, cost=0.1, wait_s=0.0):
    found = []
    for _ in range(count):
        found.append(chunker.size(available, wanted, slack_s, cost, wait_s))
        chunker.sent(found[-1])
    return found


def test_fixed_chunks_follow_the_file_whatever_the_slack():
    assert sizes(Chunker(ChunkPlan(5, 15, 0, adaptive=False), SPEC), -1.0) == [8, 15, 15, 15]


def test_adaptive_chunks_start_from_the_files_size_and_grow_to_a_bound():
    assert sizes(Chunker(ChunkPlan(5, 15, 0), SPEC), 9.0, count=5) == [8, 15, 30, 50, 50]
    assert sizes(Chunker(ChunkPlan(5, 15, 0, max_frames=20), SPEC), 9.0) == [8, 15, 20, 20]


def test_a_chunk_shrinks_to_what_the_slack_can_pay_for():
    assert sizes(Chunker(ChunkPlan(5, 200, 0), SPEC), 0.81, count=2, cost=0.5) == [8, 20]


def test_a_nearly_dry_stream_sends_what_there_is_if_it_releases_audio():
    assert sizes(Chunker(ChunkPlan(5, 15, 0), SPEC), 0.3, count=2, available=6) == [8, 6]
    assert sizes(Chunker(ChunkPlan(5, 15, 0), SPEC), 0.3, count=2, available=6, wanted=9) == [8, 9]


def test_a_dry_stream_gets_chunks_that_it_can_catch_up_on():
    assert sizes(Chunker(ChunkPlan(5, 15, 0), SPEC), -0.5, count=2, wait_s=0.15) == [8, 11]


def test_chunks_end_on_block_edges():
    blocks = FrameSpec(1, 0, 24_000, 960, lookahead=3, reach=None, alignment=25)
    assert sizes(Chunker(ChunkPlan(15, 15, 0), blocks), 9.0, wanted=25) == [18, 25, 50, 50]


def test_the_talker_may_always_get_a_whole_chunk_ahead():
    chunker = Chunker(ChunkPlan(5, 300, 0, adaptive=False), SPEC)
    assert chunker.lead(wanted=1, slack_s=0.0) >= 300


def test_the_second_block_is_talked_while_the_first_is_decoded():
    blocks = FrameSpec(1, 0, 24_000, 960, lookahead=3, reach=None, alignment=25)
    assert Chunker(ChunkPlan(15, 25, 0), blocks).lead(wanted=18, slack_s=0.0) == 18 + 25


def test_the_start_is_held_back_only_as_long_as_needed():
    assert start_delay(buffered_s=0.1, remaining_s=9, next_in_s=0.02, cost=0.1) == 0
    assert start_delay(buffered_s=0.1, remaining_s=9, next_in_s=0.3, cost=0.1) == approx(0.2)
    assert start_delay(buffered_s=1.0, remaining_s=10, next_in_s=1.0, cost=2.0) == approx(14.4)
    assert start_delay(buffered_s=0.1, remaining_s=0, next_in_s=5.0, cost=2.0) == 0
