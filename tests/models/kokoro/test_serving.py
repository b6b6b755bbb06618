"""Kokoro through the three services, as Kokoro-FastAPI's clients and the SDK call it."""

import httpx
import pytest

from legato import Client
from tests.support.command import legato
from tests.support.deployments import serve_pipeline

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(folder):
    keys = {"lexicon": {"Zorp": "[[mˈun]]"}, "voice_aliases": {"alloy": "af_bella(2)+af_sky(1)"}}
    with serve_pipeline("kokoro", "--model", folder, **keys) as server:
        yield server


def post(server, text="Hi.", **fields):
    body = {"model": "kokoro", "input": text, "response_format": "pcm", "seed": 1, **fields}
    return httpx.post(f"{server.http_url}/v1/audio/speech", json=body, timeout=120)


def speak(server, *text, **fields):
    return post(server, *text, **fields).raise_for_status().content


def test_a_blend_is_a_voice_of_its_own_however_it_is_written(server):
    blend = speak(server, voice="af_bella(2)+af_sky(1)")
    assert blend == speak(server, voice="AF_Bella(4) + af_sky(2)") == speak(server, voice="alloy")
    assert blend != speak(server, voice="af_bella") == speak(server, voice="af_bella(3)")
    assert speak(server) == speak(server, voice="af_heart")


@pytest.mark.parametrize(
    ("voice", "status", "message"),
    [
        ("af_nobody", 404, "unknown voice 'af_nobody'"),
        ("af_sky+af_nobody", 404, "unknown voice 'af_nobody'"),
        ("af_sky(x)+af_bella", 400, "not a valid blend"),
        ("jf_alpha", 400, "Japanese"),
    ],
)
def test_a_bad_voice_is_refused_by_name(server, voice, status, message):
    response = post(server, voice=voice)
    assert response.status_code == status and message in response.json()["error"]["message"]


def test_each_voice_reads_in_its_own_language(server):
    assert speak(server, "25.", voice="ef_dora") == speak(server, "veinticinco.", voice="ef_dora")
    assert post(server, voice="ef_dora", language="en").status_code == 400
    with Client(server.grpc_address) as client:
        languages = {voice.name: voice.language for voice in client.voices()}
    assert (len(languages), languages["bf_emma"], languages["hf_alpha"]) == (41, "en-GB", "hi")


def test_the_lexicon_is_spoken_and_its_word_is_timed(server):
    assert speak(server, "The Zorp.") == speak(server, "The moon.")
    with Client(server.grpc_address) as client:
        audio = client.synthesize("The Zorp.", word_timestamps=True)
        length_s = len(audio.read()) / 2 / 24_000
    assert [(word.text, word.estimated) for word in audio.words] == [("The", False), ("Zorp.", False)]
    assert audio.words[0].start_s < 0.06 < audio.words[1].start_s < audio.words[1].end_s < length_s


def test_a_segment_of_too_many_phonemes_loses_no_word(server):
    # Slow speech has a lower limit, 127 tokens, which keeps this short.
    text = "Extraordinarily uncharacteristic misunderstandings notwithstanding " * 2
    with Client(server.grpc_address) as client:
        audio = client.synthesize(text, speed=0.25, split="none", word_timestamps=True)
        length_s = len(audio.read()) / 2 / 24_000
    assert [word.text for word in audio.words] == text.split()
    assert all(1 < word.end_s - word.start_s < 8 for word in audio.words) and audio.words[-1].end_s < length_s


def test_legato_read_follows_the_voices_language(folder):
    assert legato("read", "25", "--deploy", "kokoro", "--model", folder, "--voice", "if_sara")[0].startswith(
        b"venticinque"
    )
