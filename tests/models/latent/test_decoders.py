"""A decoder's audio depends on the frames alone."""

import numpy as np
import pytest

from legato.contract.decoder import DecodeRequest
from legato.contract.settings import StageSettings
from legato.errors import OverloadedError, SynthesisError
from legato_code2wav.role import Code2WavRole
from tests.support.decoding import feed
from tests.support.graphs import imitated_graphs
from tests.support.latent import assert_close, load_decoder, play, play_together, random_frames

# The two Ming models have one VAE.
pytestmark = pytest.mark.parametrize("pipeline", ["voxcpm2", "ming_tts"], indirect=True)


@pytest.fixture(scope="module")
def frames(decoder):
    return random_frames(decoder, 26)


@pytest.fixture(scope="module")
def whole(decoder, frames):
    return play(decoder, frames)


@pytest.mark.parametrize("chunk", [1, 4, 15, 25])
def test_chunked_equals_whole(decoder, frames, whole, chunk):
    assert len(whole) == len(frames) * decoder.spec.samples_per_frame
    assert_close(play(decoder, frames, chunk), whole)


def test_one_patch_gives_audio_and_a_bare_end_flushes_the_rest(decoder, frames, pipeline):
    slot = decoder.open(DecodeRequest(0))
    assert decoder.wanted(slot) == 1
    first = feed(decoder, slot, frames[:1])
    rest = feed(decoder, slot, frames[:0], last=True)
    decoder.close(slot)
    assert len(first) / decoder.spec.sample_rate == {"voxcpm2": 0.16, "ming_tts": 0.25}[pipeline]
    assert_close(np.concatenate([first, rest]), play(decoder, frames[:1]))


def test_no_frames_give_no_audio(decoder, frames):
    slot = decoder.open(DecodeRequest(0))
    assert len(feed(decoder, slot, frames[:0], last=True)) == 0
    decoder.close(slot)


def test_batched_equals_alone(decoder):
    segments = [random_frames(decoder, length, seed=length) for length in (9, 3, 20, 6)]
    for together, segment in zip(play_together(decoder, segments, [1, 1, 17, 3]), segments, strict=True):
        assert_close(together, play(decoder, segment))


def test_a_fresh_slot_takes_over_exactly_from_its_reach_and_no_less(decoder, frames, whole):
    cut, size = 20, int(decoder.spec.samples_per_frame)
    slot = decoder.open(DecodeRequest(0))
    heard = len(feed(decoder, slot, frames[:cut]))
    decoder.close(slot)

    def taken_over(context):
        return play(decoder, frames[cut - context :], first_frame=cut - context)[
            heard - (cut - context) * size :
        ]

    assert_close(taken_over(decoder.spec.reach), whole[heard:], tolerance=1e-5)
    assert np.abs(taken_over(decoder.spec.reach - 3) - whole[heard:]).max() > 1e-4


def test_a_pass_obeys_the_rules_of_a_cuda_graph(pipeline, folder, decoder):
    segments = [random_frames(decoder, length, seed=length) for length in (5, 4, 3)]
    with imitated_graphs():
        results = play_together(load_decoder(pipeline, folder, max_num_seqs=4), segments, [1, 1, 1])
    for together, segment in zip(results, segments, strict=True):
        assert_close(together, play(decoder, segment))


def test_bad_latents_fail_their_own_segment_only(pipeline, folder, decoder, frames):
    role = Code2WavRole(StageSettings(pipeline=pipeline, model=str(folder)))
    bad = random_frames(decoder, 1)
    bad.latents[0, 0] = np.nan
    slots = [role.model.open(DecodeRequest(0)) for _ in range(2)]
    failed, spared = role.step([(slots[0], (bad, True)), (slots[1], (frames[:1], True))])
    assert isinstance(failed, SynthesisError)
    expected = 32767 * play(decoder, frames[:1]).clip(-1, 1)
    assert np.abs(np.frombuffer(spared.pcm, "<i2") - expected).max() <= 1


def test_streams_are_refused_once_memory_is_full(pipeline, folder):
    decoder = load_decoder(pipeline, folder, kv_cache_memory_bytes=100_000)
    slots = []
    with pytest.raises(OverloadedError):
        for _ in range(10):
            slots.append(decoder.open(DecodeRequest(0)))
    assert 0 < decoder.memory().used_bytes <= 100_000
    decoder.close(slots.pop())
    decoder.open(DecodeRequest(0))
