"""The talker at the model interface."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from legato.contract.frames import Frames
from legato.contract.talker import Finish, TalkRequest
from legato.contract.voices import Clip, Voice, VoiceSource
from legato.errors import InvalidRequestError
from tests.engine.toy import assert_same
from tests.support.graphs import imitated_graphs
from tests.support.indextts2 import hum
from tests.support.talking import talk, talk_alone


@pytest.fixture(scope="module")
def requests(voice):
    texts = ["Hello.", "你好，世界！", "A rather longer sentence, to make the rows uneven."]
    return [TalkRequest(text, seed, voice, max_frames=30) for seed, text in enumerate(texts)]


def test_it_speaks_for_a_while_and_stops(tiny_talker, voice):
    ((frames, finish),) = talk(tiny_talker, [TalkRequest("Hello.", 1, voice)])
    assert finish is Finish.STOPPED
    assert 80 < len(frames) < 140
    assert frames.tokens.max() < 8192
    assert frames.latents.shape == (len(frames), 128)


def test_batched_equals_solo_with_and_without_graphs(tiny, tiny_talker, requests):
    with imitated_graphs():
        graphed = talk(tiny.talker(max_num_seqs=4, max_model_len=256), requests, stagger=3)
    for together in (graphed, talk(tiny_talker, requests, stagger=3)):
        for (frames, _), request in zip(together, requests, strict=True):
            assert_same(frames, talk_alone(tiny_talker, request))


def test_the_layouts_for_one_thread_and_for_several_say_the_same(tiny, requests, monkeypatch):
    said = []
    for threads in (1, 2):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        said.append(talk_alone(tiny.talker(), requests[0]))
    assert_same(*said)


@pytest.mark.parametrize("cut", [1, 29])
def test_another_replica_resumes_from_the_frames(tiny_talker, requests, cut):
    whole = talk_alone(tiny_talker, requests[0])
    rest = talk_alone(tiny_talker, replace(requests[0], resume=whole[:cut]))
    assert_same(Frames.join([whole[:cut], rest]), whole)


def test_the_stage_s_sampling_keys_take_effect(tiny, voice):
    talker = tiny.talker(sampling={"temperature": 0.0, "max_tokens": 8}, options={"emo_text_model": False})
    (one, finish), (other, _) = talk(talker, [TalkRequest("Hello.", seed, voice) for seed in (1, 2)])
    assert (len(one), finish) == (8, Finish.CAPPED)
    assert_same(one, other)
    with pytest.raises(InvalidRequestError, match="reads emotion from text"):
        talker.prompt(TalkRequest("Hello.", 1, voice, params={"emo_text": "Hooray!"}))


def test_text_seed_and_each_kind_of_emotion_matter(tiny_talker, prepared, voice):
    usual = TalkRequest("Hello.", 1, voice, max_frames=4)
    variants = [
        usual,
        replace(usual, text="Goodbye."),
        replace(usual, seed=2),
        replace(usual, voice=Voice(arrays=prepared.talker)),
        replace(usual, voice=Voice(arrays=prepared.talker), params={"emo_alpha": 0.5}),
        replace(usual, params={"emo_vector": [1, 0, 0, 0, 0, 0, 0, 0]}),
        replace(usual, params={"use_emo_text": True}),
    ]
    assert len({talk_alone(tiny_talker, request).latents.tobytes() for request in variants}) == len(variants)


def test_emotion_from_text_outranks_a_vector(tiny_talker, voice):
    def speak(**params):
        return talk_alone(tiny_talker, TalkRequest("Hello.", 1, voice, max_frames=3, params=params))

    # Random weights name no emotion, which means calm.
    assert_same(speak(emo_text="Hooray!", emo_vector=[1] + [0] * 7), speak(emo_vector=[0] * 7 + [1]))


def test_use_random_holds_from_one_segment_to_the_next(tiny_talker, voice):
    def prompt(seed, stream_seed):
        params = {"emo_vector": [0.1] * 8, "use_random": True}
        return tiny_talker.embed_prompt(
            TalkRequest("Hi.", seed, voice, params=params, stream_seed=stream_seed)
        ).inputs

    assert prompt(1, stream_seed=5).equal(prompt(2, stream_seed=5))
    assert not prompt(1, stream_seed=5).equal(prompt(1, stream_seed=6))


def test_a_segment_over_the_text_limit_is_refused(tiny_talker, voice):
    with pytest.raises(InvalidRequestError, match="at most 600"):
        tiny_talker.prompt(TalkRequest("a " * 601, 1, voice))


def test_a_voice_is_required(tiny_talker):
    with pytest.raises(InvalidRequestError, match="reference audio"):
        tiny_talker.prompt(TalkRequest("Hello.", 1))


@pytest.mark.parametrize(
    ("clips", "param", "message"),
    [
        ([hum(0.2)], "ref_audio", "at least 0.5 s"),
        ([Clip(np.zeros(16_000, np.float32), 16_000)], "ref_audio", "silent"),
        ([hum(1), hum(0.1, role="emo_audio")], "emo_audio", "at least 0.5 s"),
        ([hum(1, role="emo_audio")], "ref_audio", "exactly one"),
    ],
)
def test_unusable_clips_are_refused(tiny_talker, clips, param, message):
    with pytest.raises(InvalidRequestError, match=message) as refusal:
        tiny_talker.prepare_voice(VoiceSource(clips))
    assert refusal.value.param == param


@pytest.mark.parametrize(("seconds", "rate", "frames"), [(0.5, 48_000, 43), (45, 8000, 1291)])
def test_up_to_15_s_of_a_clip_is_used_at_any_rate(tiny_talker, seconds, rate, frames):
    prepared = tiny_talker.prepare_voice(VoiceSource([hum(seconds, rate)]))
    assert prepared.decoder["mel"].shape == (frames, 80)
    assert all(np.isfinite(array).all() for array in (*prepared.talker.values(), *prepared.decoder.values()))
