"""The KV cache when it is short: admission, waiting and preemption."""

import random
from dataclasses import replace
from unittest.mock import patch

import pytest

from legato.contract.frames import Frames
from legato.contract.talker import Finish
from legato.engine import state
from legato.engine.head import Prefix
from legato.errors import InvalidRequestError, OverloadedError
from legato.nn.backbone import PAGE_SIZE
from tests.engine.toy import POSITION_BYTES, assert_same, request, toy_talker
from tests.support.talking import talk

PAGE_BYTES = PAGE_SIZE * POSITION_BYTES
LONG = [request(20, 130, seed) for seed in range(3)]
"""Each is admitted for three pages, and grows to five."""


def with_pages(pages, **settings):
    return toy_talker(kv_cache_memory_bytes=pages * PAGE_BYTES, **settings)


@pytest.fixture(scope="module")
def roomy():
    return toy_talker()


@pytest.fixture(scope="module")
def solo(roomy):
    return [frames for frames, _ in talk(roomy, LONG, credit=200)]


def test_a_slot_counts_for_its_length_and_not_for_its_cap(roomy):
    slot = roomy.open(roomy.prompt(request(20, frames=400)))
    assert roomy.memory().used_bytes == 3 * PAGE_BYTES
    roomy.step([(slot, 40)])
    assert roomy.memory().used_bytes == 4 * PAGE_BYTES
    roomy.close(slot)
    assert roomy.memory().used_bytes == 0


def test_a_full_cache_refuses_newcomers_until_a_slot_closes():
    talker = with_pages(6)
    prompt = talker.prompt(LONG[0])
    _, other = talker.open(prompt), talker.open(prompt)
    with pytest.raises(OverloadedError):
        talker.open(prompt)
    assert talker.memory().used_bytes == talker.memory().limit_bytes == 6 * PAGE_BYTES
    talker.close(other)
    talker.open(prompt)


def test_open_segments_are_limited_and_a_refusal_takes_up_no_place(monkeypatch):
    monkeypatch.setattr(state, "MOST_SEGMENTS", 2)
    talker = with_pages(4)
    talker.open(talker.prompt(LONG[0]))
    with pytest.raises(OverloadedError, match="KV cache"):
        talker.open(talker.prompt(LONG[1]))
    talker.open(talker.prompt(request(2, frames=2)))
    with pytest.raises(OverloadedError, match="2 segments"):
        talker.open(talker.prompt(request(2, frames=2)))


def test_a_prompt_that_can_never_fit_is_invalid_and_one_that_just_fits_is_spoken(roomy):
    talker = with_pages(2)
    with pytest.raises(InvalidRequestError, match="65 positions"):
        talker.prompt(request(65))
    [(frames, finish)] = talk(talker, [request(60)], credit=50)
    assert finish is Finish.CAPPED
    assert_same(frames, talk(roomy, [request(60, frames=5)])[0][0])


def test_the_slot_that_has_sat_out_longest_is_preempted_and_later_continues(solo):
    talker = with_pages(9)
    stalled, paused, running = slots = [talker.open(talker.prompt(one)) for one in LONG]
    starts = [talker.step([(slot, 70)])[0].frames for slot in slots]
    assert len(talker.step([(running, 20)])[0].frames) == 7, "it first fills the pages that it has"
    talker.step([(running, 20)])
    assert (stalled.pages, paused.pages, running.pages) == (0, 3, 4)
    assert_same(Frames.join([starts[0], talker.step([(stalled, 200)])[0].frames]), solo[0])


def test_a_less_urgent_slot_waits_and_preempts_none_that_is_more_urgent():
    talker = with_pages(6)
    urgent, other = (talker.open(talker.prompt(one)) for one in LONG[:2])
    talker.step([(urgent, 70), (other, 77)])  # the second fills its three pages
    with patch.object(talker.engine.runner, "prefill", side_effect=AssertionError("computed again")):
        results = talker.step([(urgent, 2), (other, 2)])
    assert [(len(spoken.frames), spoken.finish) for spoken in results] == [(2, None), (0, None)]


@pytest.mark.parametrize("seed", range(3))
def test_in_any_order_of_urgency_every_slot_finishes_with_the_frames_of_a_roomy_cache(solo, seed):
    """The prefill's slices are short, so that slots could undo each other's for ever."""
    talker, draw = with_pages(9, max_num_batched_tokens=16), random.Random(seed)
    talker.engine.runner.queues_steps = bool(seed)
    shared = {"prefix": Prefix("voice", 10)}
    slots = [
        talker.open(talker.prompt(replace(one, params=shared) if one is LONG[0] else one)) for one in LONG
    ]
    made, unfinished = {slot: [] for slot in slots}, list(slots)
    with patch.object(talker.engine.runner, "release", wraps=talker.engine.runner.release) as release:
        for _ in range(200):
            chosen = draw.sample(unfinished, min(len(unfinished), draw.randint(1, 3)))
            work = [(slot, draw.choice([1, 2, 7])) for slot in chosen]
            for (slot, most), spoken in zip(work, talker.step(work), strict=True):
                assert len(spoken.frames) <= most
                made[slot].append(spoken.frames)
                if spoken.finish:
                    unfinished.remove(slot)
    assert release.call_count > len(slots), "none was preempted"
    for slot, expected in zip(slots, solo, strict=True):
        assert_same(Frames.join(made[slot]), expected)
        talker.close(slot)
    assert talker.memory().used_bytes == 0


def test_two_slots_that_take_turns_in_room_for_one_each_make_a_frame_in_every_call():
    talker = with_pages(6, max_num_batched_tokens=16)
    slots = [talker.open(talker.prompt(one)) for one in LONG[:2]]
    talker.step([(slot, 78) for slot in slots])
    talker.step([(slots[0], 20)])
    assert [len(talker.step([(slot, 1)])[0].frames) for slot in slots[::-1] * 3] == [1] * 6


def test_kept_prefixes_give_way_to_slots(roomy):
    talker = with_pages(22)
    plain = [request(300, 24, 3), request(245, 24, 4)]
    shared = replace(plain[0], params={"prefix": Prefix("voice", 270)})
    expected = [frames for frames, _ in talk(roomy, plain, credit=24)]
    assert_same(talk(talker, [shared], credit=24)[0][0], expected[0])
    assert talker.memory().used_bytes == 0
    assert_same(talk(talker, plain, credit=24)[1][0], expected[1])
    assert_same(talk(talker, [shared], credit=24)[0][0], expected[0])
