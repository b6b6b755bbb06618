"""Piper stands in for a model: it says plain words well, and reads another model's markup aloud."""

from dataclasses import replace

import pytest

from legato import Client, Options, Outcome
from legato.contract.voices import Voice
from legato.verify.feature_scoring import score_feature
from legato.verify.features import FEATURES, Feature
from legato.verify.speaking import try_feature
from legato.verify.whisper import Transcriber, character_error_rate
from tests.support.latent import clip, load_talker, voices
from tests.support.model_inputs import requests

DESIGN = FEATURES["voxcpm2"][0]
PLAIN = replace(DESIGN, text=DESIGN.words)
MUSIC = Feature("music", "La la la.", "music", meant="")


@pytest.fixture(scope="module")
def speak(piper_server):
    with Client(piper_server.grpc_address) as client:
        yield lambda feature: try_feature(client, feature, [], Options(seed=0))


@pytest.fixture(scope="module")
def score():
    transcriber = Transcriber()
    return lambda feature, take: score_feature(transcriber, feature, take, max_wer=0.1)


@pytest.mark.slow
def test_the_right_words_pass_and_markup_or_other_words_fail(speak, score):
    take = speak(PLAIN)
    assert not score(PLAIN, take).fault
    assert "was read aloud" in score(DESIGN, speak(DESIGN)).fault
    assert "above the limit" in score(replace(PLAIN, meant="Something else entirely."), take).fault
    assert "above the limit" in score(replace(PLAIN, meant="今天天气很好。", language="zh"), take).fault


@pytest.mark.slow
def test_music_must_sound_and_end_and_a_refusal_is_no_fault(speak, score):
    take = speak(MUSIC)
    assert not score(MUSIC, take).fault
    assert "silent" in score(MUSIC, replace(take, pcm=bytes(len(take.pcm)))).fault
    assert (
        "length cap" in score(MUSIC, replace(take, result=replace(take.result, outcome=Outcome.CAPPED))).fault
    )
    refused = score(MUSIC, speak(replace(MUSIC, options=Options(extra_params={"task": "music"}))))
    assert "task" in refused.skipped and not refused.fault


@pytest.mark.slow
@pytest.mark.parametrize("pipeline", ["voxcpm2", "cosyvoice3", "indextts2", "ming_tts"])
def test_a_model_takes_each_of_its_features(pipeline, tiny_checkpoint):
    """`legato verify` passes over a refusal, so it would not notice one that should not be."""
    talker = load_talker(pipeline, tiny_checkpoint(pipeline))
    for feature in FEATURES[pipeline]:
        params = feature.options.get("extra_params", {})
        assert set(params) <= set(talker.capabilities.params)
        clips = [clip(0.6, transcript="Words." * feature.transcribed)] * feature.clips
        fields = {"params": params, "instructions": feature.options.get("instructions", "")}
        voice = voices(talker, *clips)[0] if clips else Voice(feature.options.get("voice", ""))
        assert [
            talker.prompt(one) for one in requests(talker.capabilities, feature.text, voice=voice, **fields)
        ]


def test_chinese_is_compared_whatever_its_script_and_digits():
    assert character_error_rate("这本书有三百六十五页。", "這本書有365頁") == 0
    assert character_error_rate("今天天气很好。", "今天天气不好") == pytest.approx(1 / 6)
    assert character_error_rate("今天", "") == 1
