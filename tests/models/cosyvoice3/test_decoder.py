"""The audio depends on the tokens and the voice alone."""

import copy
import dataclasses

import numpy as np
import pytest
import torch

from benchmarks.pretend import pretend_cuda
from benchmarks.pretend.checkpoints import on_checkpoint
from legato.contract.decoder import DecodeRequest, Feed
from legato.contract.frames import Frames
from legato.contract.settings import StageSettings
from legato.contract.voices import Voice
from legato.deploy import load_plan
from legato.errors import InvalidRequestError
from legato.models.cosyvoice3.decoder import CosyVoice3Decoder, load
from legato.models.cosyvoice3.flow import Flow
from legato.nn.device import Placement
from tests.support.cosyvoice3 import (
    decode,
    decode_together,
    feed,
    random_tokens,
    random_voice,
    tiny_decoder,
    tiny_modules,
)
from tests.support.decoding import decibels
from tests.support.graphs import imitated_graphs

VOICE, TOKENS = random_voice(60), random_tokens(70)
# Two share a voice, and meet while its prompt is still being solved.
JOBS = [
    (random_voice(135, 1), random_tokens(45, 1), 15),
    (random_voice(135, 1), random_tokens(30, 2), 40),
    (random_voice(14, 2), random_tokens(62, 3), 25),
    (random_voice(51, 3), random_tokens(3, 4), 1),
    (VOICE, TOKENS, 70),
]


@pytest.fixture(scope="module")
def solo():
    return [decode(tiny_decoder(), voice, tokens) for voice, tokens, _ in JOBS]


@pytest.fixture
def flow_rows(monkeypatch):
    """The rows in each run of the flow."""
    rows, forward = [], Flow.forward
    monkeypatch.setattr(Flow, "forward", lambda *args: rows.append(len(args[1])) or forward(*args))
    return rows


@pytest.mark.parametrize("chunk", [1, 4, 15, 25])
def test_chunk_size_does_not_change_the_audio(solo, chunk):
    assert decibels(decode(tiny_decoder(), VOICE, TOKENS, chunk), solo[-1]) > 80


@pytest.mark.parametrize("rows", [2, 8])
def test_neighbours_do_not_change_the_audio(solo, rows, flow_rows):
    decoder = tiny_decoder(rows=rows)
    for audio, expected in zip(decode_together(decoder, JOBS), solo, strict=True):
        assert decibels(audio, expected) > 80
    assert 1 < max(flow_rows) <= rows
    assert decoder.memory().used_bytes == 0


def test_the_voice_and_the_tokens_do_change_it(solo):
    decoder = tiny_decoder()
    assert decibels(decode(decoder, random_voice(60, seed=9), TOKENS[:20])[:9600], solo[-1][:9600]) < 30
    assert decibels(decode(decoder, VOICE, random_tokens(20, seed=9))[:9600], solo[-1][:9600]) < 30


@pytest.mark.parametrize("count", [0, 1, 14, 15, 16, 17, 18, 19, 40])
def test_every_token_is_heard_once(count):
    assert len(decode(tiny_decoder(), random_voice(35), TOKENS[:count], chunk=15)) == count * 960


@pytest.mark.parametrize(
    ("prompt", "options", "first_edge"),
    [
        (35, {}, 15),
        (74, {}, 15),
        (74, {"first_block_frames": 5}, 5),
        (74, {"first_block_frames": 0}, 1),
        (30, {}, 20),  # trimming would leave less than a second of the voice
    ],
)
def test_audio_comes_when_the_decoder_says_it_will(prompt, options, first_edge):
    decoder = tiny_decoder(**options)
    slot = decoder.open(DecodeRequest(0, random_voice(prompt)))
    assert not len(feed(decoder, slot, TOKENS[:0]))
    assert decoder.wanted(slot) == first_edge + 3
    assert not len(feed(decoder, slot, TOKENS[: first_edge + 2]))
    assert len(feed(decoder, slot, TOKENS[:1])) == max(0, (first_edge - 2) * 960 - 8)
    assert decoder.wanted(slot) == 25


def test_each_block_is_solved_once_and_a_voices_only_for_its_first_stream(flow_rows):
    decoder, voice = tiny_decoder(), random_voice(110)
    decode(decoder, voice, TOKENS[:40], chunk=4)
    assert flow_rows == [4, 1, 1]
    decode(decoder, voice, TOKENS[:40], chunk=4)
    assert flow_rows[3:] == [1, 1]


def test_long_pauses_are_shortened_across_chunks():
    def with_pause(length):
        return np.concatenate([TOKENS[:6], np.resize([1, 28, 2323], length), TOKENS[:6], [2, 2]]).astype(
            np.int32
        )

    decoder, voice = tiny_decoder(), random_voice(12)
    audio = decode(decoder, voice, with_pause(13), chunk=4)
    assert len(audio) == 19 * 960
    assert decibels(audio, decode(decoder, voice, with_pause(5))) > 80


@pytest.mark.parametrize(
    "arrays",
    [
        {},
        VOICE.arrays | {"mel": VOICE.arrays["mel"][1:]},
        VOICE.arrays | {"tokens": VOICE.arrays["tokens"] + 6561},
    ],
)
def test_a_foreign_voice_is_refused(arrays):
    with pytest.raises(InvalidRequestError):
        tiny_decoder().open(DecodeRequest(0, Voice(key="foreign", arrays=arrays)))


def test_an_overflow_spoils_one_segment_and_taints_no_other(solo):
    decoder = tiny_decoder(pages=12)
    broken = dataclasses.replace(VOICE, key="", arrays=VOICE.arrays | {"mel": VOICE.arrays["mel"] * np.inf})
    slots = [decoder.open(DecodeRequest(0, voice)) for voice in (broken, VOICE)]
    bad, good = decoder.decode([Feed(slot, Frames.of_tokens(TOKENS[:18, None])) for slot in slots])
    assert np.isnan(bad.samples).any()
    decoder.close(slots[0])  # its pages are the next to be used
    rest = feed(decoder, slots[1], TOKENS[18:], last=True)
    assert decibels(np.concatenate([good.samples, rest]), solo[-1]) > 80


def test_padded_and_replayed_steps_give_the_same_audio(solo):
    with imitated_graphs():
        decoder = tiny_decoder(pages=24, rows=4)
        for audio, expected in zip(decode_together(decoder, JOBS), solo, strict=True):
            assert decibels(audio, expected) > 80


def test_a_step_waits_for_the_device_once(tiny_checkpoint):
    plan = on_checkpoint(load_plan("cosyvoice3"), tiny_checkpoint("cosyvoice3"), "triton")
    with pretend_cuda() as device:
        decoder = load(
            dataclasses.replace(plan.code2wav.settings, max_num_seqs=2, kv_cache_memory_bytes=2**23)
        )
        device.ready = True
        slots = [decoder.open(DecodeRequest(0, random_voice(12, seed))) for seed in range(2)]
        with device.trace() as trace:
            results = decoder.decode([Feed(slot, Frames.of_tokens(TOKENS[:18, None])) for slot in slots])
    assert all(len(result.samples) for result in results)
    assert [burst.graph for burst in trace.bursts if burst.graph] == ["flow_runner", "hift_runner"]
    assert (trace.round_trips, list(device.faults)) == (1, [])


def test_bfloat16_stays_close():
    flow, hift = tiny_modules(dtype=torch.bfloat16)
    placement = Placement(torch.device("cpu"), torch.bfloat16, ceiling_bytes=2**26)
    steady = copy.deepcopy(hift)
    steady.pitch.out.weight.zero_()  # or rounding shifts the phase, which spoils the comparison
    settings = StageSettings("cosyvoice3", "tiny")
    narrow = CosyVoice3Decoder(flow, steady, placement, settings)
    wide = CosyVoice3Decoder(
        tiny_modules()[0], steady, dataclasses.replace(placement, dtype=torch.float32), settings
    )
    voice = random_voice(12)
    assert decibels(decode(narrow, voice, TOKENS[:20]), decode(wide, voice, TOKENS[:20])) > 25


@pytest.mark.gpu
def test_cuda_graphs_equal_eager_and_the_cpu(solo, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    eager = decode_together(tiny_decoder(device="cuda:0", enforce_eager=True), JOBS)
    graphed = decode_together(tiny_decoder(device="cuda:0"), JOBS)
    for replayed, plain, on_cpu in zip(graphed, eager, solo, strict=True):
        assert decibels(replayed, plain) > 60
        assert decibels(plain, on_cpu) > 60


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_stays_finite_on_a_gpu(solo, dtype):
    for audio, expected in zip(
        decode_together(tiny_decoder(device="cuda:0", dtype=dtype), JOBS), solo, strict=True
    ):
        assert len(audio) == len(expected)
        assert audio.std() == pytest.approx(expected.std(), rel=0.1)
