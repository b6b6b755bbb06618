"""Whole mode and emotion control, through the services and vLLM-Omni's HTTP fields."""

import httpx
import numpy as np
import pytest

from legato.audio.silence import SilenceMeter
from tests.support.api import body, data_uri, read_wav
from tests.support.indextts2 import hum
from tests.support.servers import serve
from tests.support.sound import wav_file

pytestmark = pytest.mark.slow


def data_url(clip):
    return data_uri(wav_file((clip.samples * 32767).astype("<i2").tobytes(), clip.sample_rate))


@pytest.fixture(scope="module")
def speak(tiny):
    few_steps = '{"1": {"hf_overrides": {"diffusion_steps": 2}}}'
    with serve(
        "indextts2_whole", "--model", tiny.folder, "--device", "cpu", "--stage-overrides", few_steps
    ) as server:

        def post(text="Hello there.", **extra_params):
            fields = {"input": text, "ref_audio": data_url(hum(1)), "seed": 1, "max_new_tokens": 25}
            return httpx.post(
                f"{server.http_url}/v1/audio/speech",
                json={**fields, "extra_params": extra_params},
                timeout=300,
            )

        yield post


def samples(response):
    pcm, rate = read_wav(body(response))
    assert rate == 22_050
    return np.frombuffer(pcm, "<i2").astype(int)


def test_each_kind_of_emotion_reaches_the_talker(speak):
    usual, acted = samples(speak()), data_url(hum(1, pitch=230))
    assert len(usual) == 43 * 256
    assert np.abs(samples(speak(emo_audio=acted, emo_alpha=0)) - usual).max() <= 1
    for params in ({"emo_audio": acted}, {"emo_vector": [1] + [0] * 7}, {"use_emo_text": True}):
        assert np.abs(samples(speak(**params)) - usual).max() > 10


def test_segments_are_joined_by_the_makers_pause(speak):
    both = samples(speak("This is the first sentence. This is the second one."))
    first, added = both[: 43 * 256], both[43 * 256 : -43 * 256]
    meter = SilenceMeter(22_050)
    meter.feed(first.astype("<i2").tobytes())
    assert meter.trailing_s + len(added) / 22_050 == pytest.approx(0.2)
    assert not added.any()


def test_a_bad_emotion_is_a_400_that_names_it(speak):
    response = speak(emo_vector=[2] * 8)
    assert response.status_code == 400
    assert "emo_vector" in response.json()["error"]["message"]
