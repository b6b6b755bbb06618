"""The size of the flow's cache decides who waits and who is refused, and never what is heard."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from legato.contract.decoder import DecodeRequest, Feed
from legato.contract.frames import Frames
from legato.errors import ConfigurationError, InvalidRequestError, OverloadedError
from legato.transport import wire
from legato.v1 import stages_pb2 as pb
from legato_code2wav.warm_up import time_decoder
from tests.support.cosyvoice3 import decode, feed, random_tokens, random_voice, tiny_decoder
from tests.support.decoding import decibels

VOICE = random_voice(60)  # two shared pages, and ten tokens of a third
# Each is a voice and its tokens. They need 7, 5 and 4 pages, or 5, 5 and 3 under a window of one block.
JOBS = [
    (VOICE, random_tokens(110)),
    (VOICE, random_tokens(60, 1)),
    (random_voice(14, 1), random_tokens(70, 2)),
]


def pages_used(decoder, pages):
    memory = decoder.memory()
    return memory.used_bytes * pages / memory.limit_bytes


@functools.cache
def alone(job, window=0):
    return decode(tiny_decoder(flow_window_frames=window), *JOBS[job])


def take_turns(decoder, jobs):
    """Feed each job 25 tokens a step, with a different one the most urgent each time."""
    slots = {job: decoder.open(DecodeRequest(0, JOBS[job][0], continues=True)) for job in jobs}
    parts, order, fed = {job: [] for job in jobs}, list(jobs), 0
    while order:
        work = [
            Feed(slots[job], Frames.of_tokens(tokens[fed : fed + 25, None]), fed + 25 >= len(tokens))
            for job in order
            for tokens in [JOBS[job][1]]
        ]
        for job, result in zip(list(order), decoder.decode(work), strict=True):
            parts[job].append(result.samples)
            if result.finished:
                order.remove(job)
        order, fed = order[1:] + order[:1], fed + 25
    return [np.concatenate(parts[job]) for job in jobs]


@pytest.mark.parametrize(
    ("window", "pages", "jobs"),
    [(0, 7, [0, 1, 2]), (0, 10, [0, 1, 2]), (0, 5, [1, 2]), (25, 5, [0, 1, 2]), (25, 8, [0, 1, 2])],
)
def test_a_full_cache_does_not_change_the_audio(window, pages, jobs):
    decoder = tiny_decoder(pages=pages, rows=3, flow_window_frames=window)
    for job, audio in zip(jobs, take_turns(decoder, jobs), strict=True):
        assert decibels(audio, alone(job, window)) > 80
    assert pages_used(decoder, pages) == 0


def test_pages_are_taken_as_blocks_are_solved_and_freed_with_the_last():
    decoder, tokens = tiny_decoder(pages=10), JOBS[1][1]
    slot = decoder.open(DecodeRequest(0, VOICE, expected_frames=150))
    assert pages_used(decoder, 10) == 0
    feed(decoder, slot, tokens[:18])
    assert pages_used(decoder, 10) == 2 + 1
    feed(decoder, slot, tokens[18:43])
    assert pages_used(decoder, 10) == 2 + 2
    feed(decoder, slot, tokens[43:], last=True)
    assert pages_used(decoder, 10) == 0


def test_only_a_turn_that_has_not_sounded_is_refused():
    decoder, request = tiny_decoder(pages=4), DecodeRequest(0, VOICE)
    first, _second = decoder.open(request), decoder.open(request)
    with pytest.raises(OverloadedError) as refusal:
        decoder.open(request)
    assert refusal.value.retry_after_s
    decoder.close(first)
    decoder.open(DecodeRequest(0, random_voice(60, 1), continues=True))


def test_a_refusal_for_the_vocoders_state_leaves_nothing_behind():
    decoder, request = tiny_decoder(pages=4), DecodeRequest(0, random_voice(12))
    finished = [decoder.open(request) for _ in range(4)]
    decoder.decode([Feed(slot, decoder.spec.no_frames(), last=True) for slot in finished])
    with pytest.raises(OverloadedError):
        decoder.open(request)
    for slot in finished:
        decoder.close(slot)
    assert len([decoder.open(request) for _ in range(4)]) == 4


@pytest.mark.parametrize(
    "request_",
    [DecodeRequest(0, VOICE, expected_frames=41), DecodeRequest(0, random_voice(110), continues=True)],
)
def test_a_segment_that_cannot_fit_is_refused_when_it_opens(request_):
    with pytest.raises(InvalidRequestError, match=r"need 5 s .* holds 4 s.*gpu_memory_utilization"):
        tiny_decoder(pages=4).open(request_)


def test_a_segment_that_outruns_the_whole_cache_fails_and_spares_its_neighbour():
    decoder, (voice, tokens) = tiny_decoder(pages=5), JOBS[1]
    long, short = (decoder.open(DecodeRequest(0, voice, expected_frames=1)) for _ in range(2))
    begun = feed(decoder, long, JOBS[0][1][:50])
    assert decibels(begun, alone(0)[: len(begun)]) > 80
    work = [
        Feed(long, Frames.of_tokens(JOBS[0][1][50:, None])),
        Feed(short, Frames.of_tokens(tokens[:, None])),
    ]
    failure, result = decoder.decode(work)
    assert isinstance(failure, InvalidRequestError)
    audio = np.concatenate([result.samples, feed(decoder, short, tokens[:0], last=True)])
    assert decibels(audio, alone(1)) > 80


def test_idle_voices_make_room_and_come_back_the_same():
    decoder, tokens = tiny_decoder(pages=6), random_tokens(10)
    first = decode(decoder, VOICE, tokens)
    for voice in (random_voice(60, 1), replace(random_voice(60, 2), key="")):
        decode(decoder, voice, tokens)
    assert decibels(decode(decoder, VOICE, tokens), first) > 80


def test_a_stream_that_leaves_in_mid_prompt_leaves_the_voice_usable():
    decoder, voice, tokens = tiny_decoder(rows=1), random_voice(85), random_tokens(10)
    slot = decoder.open(DecodeRequest(0, voice))
    decoder.decode([Feed(slot, decoder.spec.no_frames())])
    decoder.close(slot)
    assert decibels(decode(decoder, voice, tokens), decode(tiny_decoder(), voice, tokens)) > 80


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"pages": 3}, "gpu_memory_utilization"), ({"first_block_frames": 26}, "first_block")],
)
def test_unworkable_settings_fail_at_start_up(keys, message):
    with pytest.raises(ConfigurationError, match=message):
        tiny_decoder(**keys)


def test_a_young_segment_counts_for_over_half_of_what_it_will_need():
    decoder, request = tiny_decoder(pages=12), DecodeRequest(0, VOICE, expected_frames=190)
    assert len([decoder.open(request) for _ in range(2)]) == 2
    with pytest.raises(OverloadedError):
        decoder.open(request)


def test_the_smallest_cache_still_warms_up():
    frames = wire.pack_frames(Frames.of_tokens(random_tokens(50)[:, None]))
    sample = pb.Sample(frames=frames, voice=wire.pack_arrays(random_voice(75).arrays))
    assert time_decoder(tiny_decoder(pages=4), sample, max_rows=4).per_audio > 0
