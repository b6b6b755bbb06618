"""Piper stands in for a model: it says plain words well, and reads another model's markup aloud."""

from dataclasses import replace

import pytest

from legato import Client, Options, Outcome
from legato.verify.feature_scoring import score_feature
from legato.verify.features import FEATURES, Feature
from legato.verify.speaking import try_feature
from legato.verify.whisper import Transcriber, character_error_rate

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


def test_chinese_is_compared_whatever_its_script_and_digits():
    assert character_error_rate("这本书有三百六十五页。", "這本書有365頁") == 0
    assert character_error_rate("今天天气很好。", "今天天气不好") == pytest.approx(1 / 6)
    assert character_error_rate("今天", "") == 1
