"""A talker's frames depend on the request alone."""

from dataclasses import replace

import numpy as np
import pytest

from legato.contract.talker import Finish
from legato.contract.voices import Clip, VoiceSource
from legato.errors import InvalidRequestError
from tests.support.graphs import imitated_graphs
from tests.support.latent import assert_close, clip, load_talker, mixed_requests
from tests.support.talking import talk, talk_alone


@pytest.fixture(scope="module")
def requests(talker, pipeline):
    return mixed_requests(talker, pipeline)


@pytest.fixture(scope="module")
def alone(talker, requests):
    return [talk_alone(talker, request) for request in requests]


def assert_same(results, alone):
    for (frames, finish), expected in zip(results, alone, strict=True):
        assert finish is Finish.STOPPED
        assert np.array_equal(frames.tokens, expected.tokens)
        assert_close(frames.latents, expected.latents)


def test_random_weights_speak_for_as_long_as_the_text_suggests(alone, decoder):
    long_s, short_s, medium_s = (len(frames) * decoder.spec.frame_s for frames in alone)
    assert short_s <= medium_s < long_s
    assert 2 < long_s < 8


def test_batched_equals_alone(talker, requests, alone):
    assert_same(talk(talker, requests, stagger=2, sits_out=lambda n, step: (n + step) % 4 == 3), alone)
    assert talker.memory().used_bytes == 0


def test_a_voice_from_another_model_fails_before_it_reaches_a_step(talker, requests):
    voice = requests[0].voice
    for name in (name for name, array in voice.arrays.items() if array.ndim == 2):
        foreign = replace(voice, arrays={**voice.arrays, name: voice.arrays[name][:, 1:]})
        with pytest.raises(InvalidRequestError, match=name):
            talker.prompt(replace(requests[0], voice=foreign))


def test_the_seed_matters(talker, requests, alone):
    other = talk_alone(talker, replace(requests[0], seed=2, max_frames=1))
    assert np.abs(other.latents - alone[0].latents[:1]).max() > 0.5


def test_resuming_continues_exactly_with_prefill_in_slices(pipeline, folder, requests, alone):
    sliced = load_talker(pipeline, folder, max_num_batched_tokens=7)
    cuts = (1, 9, len(alone[0]) - 1)
    results = talk(sliced, [replace(requests[0], resume=alone[0][:cut]) for cut in cuts])
    assert_same(results, [alone[0][cut:] for cut in cuts])


def test_a_step_obeys_the_rules_of_a_cuda_graph(pipeline, folder, requests, alone):
    short = [replace(request, max_frames=3) for request in requests]
    with imitated_graphs():
        results = talk(load_talker(pipeline, folder, max_num_seqs=4, max_model_len=128), short, stagger=1)
    for (frames, _), expected in zip(results, alone, strict=True):
        assert_close(frames.latents, expected.latents[:3])


@pytest.mark.parametrize(
    "bad", [clip(0.2), Clip(np.zeros(16_000, np.float32), 16_000)], ids=["short", "silent"]
)
def test_a_useless_clip_is_refused(talker, bad):
    with pytest.raises(InvalidRequestError) as refusal:
        talker.prepare_voice(VoiceSource([bad]))
    assert refusal.value.param == "ref_audio"
