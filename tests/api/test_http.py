import base64
import io
import json

import av
import pytest
from websockets.exceptions import InvalidStatus

from legato.audio.formats import Encoding
from tests.support.api import SPEECH, VOICES, Socket, body, read_wav, refusal, sse_audio, sse_events
from tests.support.sound import decibels, decode, samples

HELLO = {"input": "Hello there.", "seed": 1}


@pytest.fixture(scope="module")
def hello_s(http):
    pcm, rate = read_wav(body(http.post(SPEECH, json=HELLO)))
    assert rate == 22_050
    return len(pcm) / 2 / rate


@pytest.mark.parametrize("encoding", Encoding)
def test_every_format_at_the_telephone_rate(http, hello_s, encoding):
    response = http.post(SPEECH, json=HELLO | {"response_format": encoding.value, "sample_rate": 8000})
    heard = samples(decode(body(response), encoding.value, 8000))
    assert -0.001 < len(heard) / 8000 - hello_s < (0.3 if encoding.value in ("mp3", "aac") else 0.001)
    assert abs(heard).max() > 3000
    assert response.headers["content-type"] == encoding.media_type
    assert response.headers["x-legato-sample-rate"] == "8000"
    assert ("content-length" in response.headers) == (encoding.value in ("wav", "flac"))


@pytest.mark.parametrize(
    ("fields", "container", "rate"),
    [
        ({}, "wav", 22_050),
        ({"model": "piper", "voice": "default", "speaker_embedding": None, "unheard_of": 1}, "wav", 22_050),
        ({"model": "tts-1", "voice": "Alloy", "speed": 1, "instructions": ""}, "mp3", 24_000),
        (
            {"model": "gpt-4o-mini-tts-2025-12-15", "voice": {"id": "ash"}, "sample_rate": 16_000},
            "mp3",
            16_000,
        ),
        ({"model": "TTS-1"}, "mp3", 24_000),
        ({"language": "English", "task_type": "CustomVoice", "response_format": "FLAC"}, "flac", 22_050),
    ],
)
def test_defaults_follow_the_model_name(http, fields, container, rate):
    with av.open(io.BytesIO(body(http.post(SPEECH, json=HELLO | fields)))) as file:
        assert (file.format.name, file.streams.audio[0].codec_context.rate) == (container, rate)


def test_the_seed_that_a_response_states_repeats_it(http):
    first = http.post(SPEECH, json={"input": "Hello there."})
    again = http.post(SPEECH, json={"input": "Hello there.", "seed": int(first.headers["x-legato-seed"])})
    assert abs(samples(body(first)) - samples(body(again))).max() <= 1
    assert first.headers["x-request-id"] != again.headers["x-request-id"]


def test_events_end_with_usage(http):
    response = http.post(SPEECH, json=HELLO | {"stream": True, "response_format": "pcm"})
    *deltas, done = sse_events(response.text)
    assert response.headers["content-type"] == "text/event-stream"
    assert {(delta["type"], delta["response_format"]) for delta in deltas} == {("speech.audio.delta", "pcm")}
    frames = len(b"".join(sse_audio(deltas))) // 512
    usage = {"input_tokens": 12, "output_tokens": frames, "total_tokens": 12 + frames}
    assert done["type"] == "speech.audio.done"
    assert usage.items() < done["usage"].items()


def test_a_body_needs_no_content_type_and_may_have_a_bom(http):
    assert http.post(SPEECH, content=json.dumps(HELLO).encode("utf-8-sig")).status_code == 200


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"input": " \n"}, 400),
        ({"input": None}, 400),
        ({"input": ["Hello"]}, 400),
        ({"input": "a" * 100_001}, 400),
        ({"model": "whisper-1"}, 404),
        ({"voice": "nobody"}, 404),
        ({"voice": 7}, 400),
        ({"response_format": "wma"}, 400),
        ({"sample_rate": 96_000}, 400),
        ({"sample_rate": 0}, 400),
        ({"speed": 0}, 400),
        ({"speed": "NaN"}, 400),
        ({"seed": 2**63}, 400),
        ({"max_new_tokens": 0}, 400),
        ({"initial_codec_chunk_frames": 10**6}, 400),
        ({"stream_format": "json"}, 400),
        ({"instructions": "Whisper it."}, 400),
        ({"language": "French"}, 400),
        ({"task_type": "VoiceDesign"}, 400),
        ({"duration_seconds": 3}, 400),
        ({"speaker_embedding": [0.5]}, 400),
        ({"extra_params": {"emo_alpha": 1}}, 400),
        ({"ref_text": "Without its audio."}, 400),
        ({"ref_audio": "data:audio/wav;base64,AAAA"}, 400),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_field_is_refused_by_name_before_any_stream_starts(http, fields, status):
    for mode in ({}, {"stream": True}, {"response_format": "mp3"}):
        assert refusal(http.post(SPEECH, json=HELLO | mode | fields)) == (status, *fields)


@pytest.mark.parametrize(
    "content",
    [b"", b"{", b"[]", b"\xff\xfe", b"[" * 5000, b'{"input": "Hi.", "x": 0.%s}' % (b"3" * 200)],
    ids=range(6),
)
def test_a_body_that_is_no_request_is_a_400(http, content):
    for route in (SPEECH, f"{SPEECH}/batch", VOICES):
        assert refusal(http.post(route, content=content))[0] == 400


def test_wrong_routes_and_methods_have_the_same_shape(http):
    assert refusal(http.get("/v1/"))[0] == 404
    assert refusal(http.get(SPEECH))[0] == 405


@pytest.mark.parametrize(("path", "field"), [("/v1/text-to-speech/a", "detail"), ("/v1/speak", "err_msg")])
def test_a_wrong_method_has_the_shape_of_its_vendors_errors(http, path, field):
    response = http.get(path)
    assert (response.status_code, response.headers["allow"], field in response.json()) == (405, "POST", True)


def test_items_of_a_batch_take_defaults_and_fail_alone(http):
    items = [
        {"input": "One.", "sample_rate": None},
        {"input": "Two.", "speaker": "nobody"},
        {"input": "Three.", "response_format": "mp3"},
        {"speed": 2},
    ]
    batch = http.post(
        f"{SPEECH}/batch", json={"items": items, "voice": "alloy", "sample_rate": 16_000}
    ).json()
    one, two, three, four = batch["results"]
    assert (batch["total"], batch["succeeded"], batch["failed"]) == (4, 2, 2)
    assert [result["index"] for result in batch["results"]] == [0, 1, 2, 3]
    assert read_wav(base64.b64decode(one["audio_data"], validate=True))[1] == 16_000
    assert (two["status"], two["code"], four["code"]) == ("error", 404, 400)
    assert "nobody" in two["error"]
    assert (three["status"], three["media_type"]) == ("success", "audio/mpeg")


@pytest.mark.parametrize("items", [[], [HELLO] * 33, [{"input": "a" * 50_001}] * 2], ids=range(3))
def test_a_batch_is_limited(http, items):
    assert refusal(http.post(f"{SPEECH}/batch", json={"items": items})) == (400, "items")


def test_models_voices_health_and_metrics(http):
    names = [model["id"] for model in http.get("/v1/models").json()["data"]]
    assert names == ["en_US-ljspeech-medium", "piper", "tts-1", "tts-1-hd", "gpt-4o-mini-tts"]
    voices = http.get(VOICES).json()
    assert (voices["voices"], voices["uploaded_voices"]) == (["en_US-ljspeech-medium"], [])
    assert voices["languages"]["en_US-ljspeech-medium"].startswith("en")
    assert http.get("/health").json() == {"status": "ok"}
    assert "legato_first_audio_seconds" in http.get("/metrics").text


def test_any_key_is_accepted_while_none_is_set(http):
    assert http.get("/v1/models", headers={"Authorization": "Bearer sk-anything"}).status_code == 200


@pytest.mark.parametrize(
    "text", ["On its way \ud83d", "\ude80On its way", "On its\ud83d\ud83d way"], ids=range(3)
)
def test_half_of_an_emoji_is_dropped(http, text):
    whole = body(http.post(SPEECH, json=HELLO | {"input": "On its way"}))
    assert decibels(body(http.post(SPEECH, content=json.dumps(HELLO | {"input": text}))), whole) > 60
    batch = http.post(f"{SPEECH}/batch", content=json.dumps({"items": [{"input": text}]})).json()
    assert batch["succeeded"] == 1
    assert body(http.post("/tts/bytes", content=json.dumps({"transcript": text})))


@pytest.mark.parametrize(
    ("asked", "meant"),
    [
        ("/v1//audio/speech", SPEECH),
        ("/audio/speech", SPEECH),
        ("/v1/v1/audio/speech", SPEECH),
        ("/v1/audio/speech/audio/speech", SPEECH),
        ("/models", "/v1/models"),
        ("/audio/voices", VOICES),
        ("/v1/tts/bytes", "/tts/bytes"),
        ("/openwebui/v1//audio/voices", "/openwebui/v1/audio/voices"),
    ],
)
def test_a_wrong_base_url_is_told_the_right_path(http, asked, meant):
    response = http.post(asked, json=HELLO)
    assert refusal(response) == (404, None)
    assert f"The path is {meant}:" in response.text


def test_a_socket_on_a_wrong_path_is_told_too(piper_server):
    with pytest.raises(InvalidStatus) as raised, Socket(piper_server, path="/audio/speech/stream"):
        pass
    assert f"The path is {SPEECH}/stream:" in raised.value.response.body.decode()


def test_open_webui_gets_objects_under_its_own_base_path(http):
    voice = {"id": "en_US-ljspeech-medium", "name": "en_US-ljspeech-medium"}
    assert http.get(f"/openwebui{VOICES}").json() == {"voices": [voice]}
    assert {"id": "tts-1"} in http.get("/openwebui/v1/audio/models").json()["models"]
    response = http.post(f"/openwebui{SPEECH}", json=HELLO | {"model": "tts-1", "voice": voice["id"]})
    assert len(decode(body(response), "mp3", 8000)) > 8000
