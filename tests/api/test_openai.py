"""The real `openai` package, with only its base URL and key set."""

import time

import openai
import pytest

from tests.support.api import SPEECH, body, read_wav
from tests.support.deployments import voice_clip
from tests.support.sound import decode

TEXT = "Thank you for calling. Your order costs $4.75, and it will arrive on March 3."


@pytest.fixture(scope="module")
def client(piper_server):
    with openai.OpenAI(base_url=f"{piper_server.http_url}/v1", api_key="unused") as client:
        yield client


@pytest.mark.torch
def test_whisper_understands_the_default_mp3(client):
    from legato.verify.whisper import Transcriber

    mp3 = client.audio.speech.create(model="tts-1", voice="alloy", input=TEXT, extra_body={"seed": 1}).content
    whisper = Transcriber()
    assert whisper.word_error_rate([TEXT], [whisper.transcribe(decode(mp3, "mp3", 16_000), 16_000)]) <= 0.15


def test_streamed_pcm_has_the_right_length_at_24_khz(client, http):
    native, rate = read_wav(body(http.post(SPEECH, json={"input": "Hello there.", "seed": 1})))
    with client.audio.speech.with_streaming_response.create(
        model="gpt-4o-mini-tts",
        voice="coral",
        input="Hello there.",
        response_format="pcm",
        extra_body={"seed": 1},
    ) as response:
        assert sum(map(len, response.iter_bytes())) == pytest.approx(len(native) * 24_000 / rate, abs=2)


def test_models_are_listed(client):
    assert "tts-1" in [model.id for model in client.models.list()]
    assert client.models.retrieve("tts-1").id == "tts-1"
    assert client.models.retrieve("piper").capabilities["can_clone"] is False
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("someone/else")


def test_a_created_voice_is_used_by_its_id(fake_server):
    with openai.OpenAI(base_url=f"{fake_server.http_url}/v1", api_key="unused") as client:
        voice = client.audio.voices.create(
            name="Ama", consent="form-12", audio_sample=("a.wav", voice_clip(1))
        )
        assert (voice.id, voice.name, voice.object) == ("Ama", "Ama", "audio.voice")
        assert abs(voice.created_at - time.time()) < 600
        cloned, plain = (
            client.audio.speech.create(
                model="tts-1", voice=choice, input="Hi.", response_format="pcm"
            ).content
            for choice in ({"id": voice.id}, "alloy")
        )
        client.audio.voices.delete(voice.id)
    assert cloned != plain


def test_errors_have_their_types(client):
    with pytest.raises(openai.NotFoundError, match="nobody"):
        client.audio.speech.create(model="tts-1", voice="nobody", input="Hi.")
    with pytest.raises(openai.BadRequestError) as raised:
        client.audio.speech.create(model="tts-1", voice="alloy", input="Hi.", speed=9)
    assert raised.value.param == "speed"
