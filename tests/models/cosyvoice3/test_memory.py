"""The flow's cache is reserved, shared, bounded and given back."""

import pytest

from legato.contract.decoder import DecodeRequest, Feed
from legato.errors import ConfigurationError, OverloadedError
from tests.support.cosyvoice3 import decibels, decode, feed, random_tokens, random_voice, tiny_decoder

VOICE = random_voice(60)  # two shared pages, and ten tokens of a third


def pages_used(decoder, pages):
    memory = decoder.memory()
    return memory.used_bytes * pages / memory.limit_bytes


def test_streams_reserve_their_own_pages_and_share_the_voices():
    decoder, request = tiny_decoder(pages=10), DecodeRequest(0, VOICE, expected_frames=65)
    slots = [decoder.open(request), decoder.open(request)]
    assert pages_used(decoder, 10) == 2 + 3 + 3
    with pytest.raises(OverloadedError) as refusal:
        decoder.open(request)
    assert refusal.value.retry_after_s
    assert pages_used(decoder, 10) == 8

    decoder.close(slots.pop())
    slots.append(decoder.open(request))
    for slot in slots:
        decoder.close(slot)
    assert pages_used(decoder, 10) == 0


def test_idle_voices_make_room_and_come_back_the_same():
    decoder, tokens = tiny_decoder(pages=6), random_tokens(10)
    first = decode(decoder, VOICE, tokens)
    for seed in (1, 2):
        decode(decoder, random_voice(60, seed), tokens)
    assert decibels(decode(decoder, VOICE, tokens), first) > 80


def test_a_stream_that_leaves_in_mid_prompt_leaves_the_voice_usable():
    decoder, voice, tokens = tiny_decoder(rows=1), random_voice(85), random_tokens(10)
    slot = decoder.open(DecodeRequest(0, voice))
    decoder.decode([Feed(slot, decoder.spec.no_frames())])
    decoder.close(slot)
    assert decibels(decode(decoder, voice, tokens), decode(tiny_decoder(), voice, tokens)) > 80


def test_a_lone_segment_is_tried_whatever_its_estimate_and_fails_by_name():
    decoder = tiny_decoder(pages=4)
    slot = decoder.open(DecodeRequest(0, VOICE, expected_frames=2000))
    assert len(feed(decoder, slot, random_tokens(43)))
    with pytest.raises(ConfigurationError, match="holds 4 s"):
        feed(decoder, slot, random_tokens(25))
    decoder.close(slot)
    assert pages_used(decoder, 4) == 0


def test_a_segment_that_outruns_the_pool_cannot_take_a_neighbours_pages():
    decoder = tiny_decoder(pages=6)
    short, long = (decoder.open(DecodeRequest(0, VOICE, expected_frames=count)) for count in (40, 1))
    with pytest.raises(OverloadedError, match="mid-segment"):
        feed(decoder, long, random_tokens(70))
    assert len(feed(decoder, short, random_tokens(40), last=True)) == 40 * 960


def test_a_window_bounds_memory_and_is_still_the_same_in_any_chunks():
    tokens = random_tokens(130)
    chunked = decode(tiny_decoder(pages=5, flow_window_frames=25), VOICE, tokens, chunk=4)
    assert decibels(chunked, decode(tiny_decoder(flow_window_frames=25), VOICE, tokens)) > 80


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"pages": 3}, "gpu_memory_utilization"), ({"first_block_frames": 26}, "first_block")],
)
def test_unworkable_settings_fail_at_start_up(keys, message):
    with pytest.raises(ConfigurationError, match=message):
        tiny_decoder(**keys)
