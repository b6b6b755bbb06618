"""The flow's cache is reserved, shared, bounded and given back."""

from dataclasses import replace

import numpy as np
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


def test_a_segment_that_outruns_its_estimate_takes_free_pages_and_sounds_the_same():
    decoder, tokens = tiny_decoder(pages=6), random_tokens(80)
    slot = decoder.open(DecodeRequest(0, VOICE, expected_frames=1))
    assert decibels(feed(decoder, slot, tokens, last=True), decode(tiny_decoder(), VOICE, tokens)) > 80
    assert pages_used(decoder, 6) == 6


def test_a_segment_longer_than_the_whole_pool_goes_on_as_under_a_window(caplog):
    decoder, tokens = tiny_decoder(pages=5), random_tokens(110)
    audio = decode(decoder, VOICE, tokens)
    assert decibels(audio, decode(tiny_decoder(flow_window_frames=25), VOICE, tokens)) > 80
    assert caplog.text.count("the cache is full") == 1
    assert pages_used(decoder, 5) == 0


def test_a_segment_that_outruns_a_full_pool_is_heard_to_its_end_and_spares_its_neighbour():
    decoder, tokens = tiny_decoder(pages=6), random_tokens(70)
    short, long = (decoder.open(DecodeRequest(0, VOICE, expected_frames=count)) for count in (40, 1))
    begun = feed(decoder, short, tokens[:20])
    assert len(feed(decoder, long, tokens, last=True)) == 70 * 960
    audio = np.concatenate([begun, feed(decoder, short, tokens[20:40], last=True)])
    assert decibels(audio, decode(tiny_decoder(), VOICE, tokens[:40])) > 80


@pytest.mark.parametrize("key", ["kept", ""])
def test_a_turn_s_next_segment_is_never_refused(key):
    decoder, voice = tiny_decoder(pages=8), replace(VOICE, key=key)
    first, _neighbour = (decoder.open(DecodeRequest(0, each)) for each in (voice, random_voice(60, 1)))
    decoder.close(first)
    longer = DecodeRequest(0, voice, expected_frames=200)
    with pytest.raises(OverloadedError):
        decoder.open(longer)
    decoder.open(replace(longer, continues=True))
    assert pages_used(decoder, 8) == 8


def test_a_voice_too_long_for_the_pool_fails_by_name():
    with pytest.raises(ConfigurationError, match="holds 4 s"):
        tiny_decoder(pages=4).open(DecodeRequest(0, random_voice(85)))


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
