"""References, stored voices and keys, on the tiny CosyVoice3 checkpoint."""

import base64
import os
from urllib.parse import quote

import pytest

from legato import AuthenticationError, Client
from tests.support.api import SPEECH, VOICES, body, data_uri, http_client, read_wav, refusal
from tests.support.guarded_server import CLIP, KEY, MAX_REFERENCE_BYTES, media_server, wav_file
from tests.support.sound import chirp, decibels, ffmpeg

HELLO = {"input": "Hello there.", "seed": 1}
TRANSCRIPT = "A rising tone."


@pytest.fixture(scope="module")
def clone(guarded_http):
    return lambda uri: guarded_http.post(SPEECH, json=HELLO | {"ref_audio": uri, "ref_text": TRANSCRIPT})


@pytest.fixture(scope="module")
def is_the_clips_voice(clone):
    expected = body(clone(data_uri(CLIP)))
    return lambda response: decibels(body(response), expected) > 60


@pytest.mark.parametrize(
    "conversion",
    [["-ar", 8000, "-f", "wav"], ["-ar", 48_000, "-ac", 2, "-f", "wav"], ["-f", "mp3"]],
    ids=["8 kHz", "stereo 48 kHz", "mp3"],
)
def test_ordinary_recordings_give_speech(clone, conversion):
    pcm, rate = read_wav(body(clone(data_uri(ffmpeg(CLIP, writing=conversion)))))
    assert rate == 24_000
    assert any(pcm)


@pytest.mark.parametrize(
    ("audio", "fault"),
    [
        (wav_file(chirp(0.2, 16_000), 16_000), "too short"),
        (wav_file(chirp(45, 8000), 8000), "45"),
        (wav_file(bytes(64_000), 16_000), "silent"),
        (CLIP[: len(CLIP) // 2], "truncated"),
        (b"<html>Not found</html>", "reference audio"),
        (CLIP + bytes(MAX_REFERENCE_BYTES), "max_reference_bytes"),
    ],
    ids=["0.2 s", "45 s", "silence", "truncated", "not audio", "too large"],
)
def test_a_bad_recording_is_a_400_that_names_the_fault(clone, is_the_clips_voice, audio, fault):
    response = clone(data_uri(audio))
    assert refusal(response) == (400, "ref_audio")
    assert fault in response.json()["error"]["message"]
    assert is_the_clips_voice(clone(data_uri(CLIP)))


def test_every_spelling_of_a_reference(guarded, guarded_http, clone, is_the_clips_voice):
    path = guarded.media_dir / "my clip.wav"
    path.write_bytes(CLIP)
    (guarded.media_dir / "alias.wav").symlink_to(path)
    spellings = [
        f"data:audio/x-wav;base64,{base64.encodebytes(CLIP).decode()}",
        f"DATA:;base64,{base64.urlsafe_b64encode(CLIP).decode().rstrip('=')}",
        [data_uri(CLIP)],
        f"http://{guarded.media.host}/clip.wav",
        f"http://{guarded.media.host}/redirect?/clip.wav",
        *(path.as_uri(), str(path), "alias.wav"),
    ]
    assert [uri for uri in spellings if not is_the_clips_voice(clone(uri))] == []
    references = [{"audio_path": data_uri(CLIP), "text": TRANSCRIPT}]
    assert is_the_clips_voice(guarded_http.post(SPEECH, json=HELLO | {"references": references}))


def test_urls_and_paths_are_off_by_default(http, tmp_path):
    (tmp_path / "clip.wav").write_bytes(CLIP)
    with media_server() as media:
        for uri, flag in [
            (f"http://{media.host}/clip.wav", "--allowed-media-domains"),
            ((tmp_path / "clip.wav").as_uri(), "--allowed-local-media-path"),
        ]:
            assert flag in http.post(SPEECH, json=HELLO | {"ref_audio": uri}).json()["error"]["message"]
    assert media.requests == []


def test_a_host_that_is_not_allowed_is_never_contacted(guarded, clone):
    with media_server() as other:
        direct = f"http://{other.host}/clip.wav"
        for uri in (
            direct,
            f"http://{guarded.media.host}/redirect?{quote(direct)}",
            f"http://{guarded.media.host}@{other.host}/clip.wav",
        ):
            assert f"may not be fetched from {other.host}" in clone(uri).json()["error"]["message"]
    assert other.requests == []


@pytest.mark.parametrize(
    ("path", "fault"),
    [("/gone.wav", "status 404"), ("/loop", "redirects"), ("/huge.wav", "max_reference_bytes")],
)
def test_a_fetch_that_fails_says_why(guarded, clone, path, fault):
    response = clone(f"http://{guarded.media.host}{path}")
    assert refusal(response) == (400, "ref_audio")
    assert fault in response.json()["error"]["message"]


def test_https_needs_a_certificate_that_the_gateway_trusts(guarded, clone, is_the_clips_voice):
    assert is_the_clips_voice(clone(f"https://{guarded.trusted.host}/clip.wav"))
    refused = clone(f"https://{guarded.untrusted.host}/clip.wav")
    assert refusal(refused) == (400, "ref_audio")
    assert "certificate verify failed" in refused.json()["error"]["message"]
    assert guarded.untrusted.requests == []


def test_nothing_outside_the_folder_is_read_or_shown_to_exist(guarded, clone):
    inside = guarded.media_dir
    outside = inside.with_name("media-private")
    outside.mkdir()
    (outside / "clip.wav").write_bytes(CLIP)
    (inside / "link.wav").symlink_to(outside / "clip.wav")
    (inside / "linked").symlink_to(outside)
    (inside / "loop").symlink_to(inside / "loop")
    os.mkfifo(inside / "pipe")
    uris = [
        *((outside / "clip.wav").as_uri(), (outside / "absent.wav").as_uri(), "../media-private/clip.wav"),
        *(f"{inside.as_uri()}/%2e%2e/media-private/clip.wav", "link.wav", "linked/clip.wav"),
        *("loop", "pipe", ".", "a\0b"),
    ]
    messages = {clone(uri).json()["error"]["message"] for uri in uris}
    assert messages == {"ref_audio is not a readable file in the allowed folder"}


@pytest.mark.parametrize(
    "uri", ["data:audio/wav;base64,@@@", "data:audio/wav,RIFF", "data:;base64,é", "http://"]
)
def test_a_malformed_uri_is_refused(clone, uri):
    assert refusal(clone(uri)) == (400, "ref_audio")


def upload(client, audio=CLIP, **fields):
    form = {"name": "Ama", "consent": "form-12", "ref_text": TRANSCRIPT} | fields
    return client.post(VOICES, data=form, files={"audio_sample": ("a.wav", audio, "audio/wav")})


def test_a_voice_from_upload_to_deletion(guarded, guarded_http, is_the_clips_voice):
    added = upload(guarded_http, speaker_description="warm").json()
    assert added["success"]
    assert added["voice"] | {"created_at": 0} == {
        **{"name": "Ama", "consent": "form-12", "created_at": 0, "file_size": len(CLIP)},
        **{"mime_type": "audio/wav", "embedding_source": "audio", "embedding_dim": None},
        **{"ref_text": TRANSCRIPT, "speaker_description": "warm", "shared": True},
    }
    listed = {
        "voices": ["Ama"],
        "uploaded_voices": [added["voice"]],
        "models": {"Ama": "cosyvoice3"},
        "languages": {},
        "key": None,
        "admin": True,
    }
    assert guarded_http.get(VOICES).json() == listed
    for fields in ({"voice": "ama"}, {"speaker": "AMA"}, {"voice": "nova", "model": "house-model"}):
        assert is_the_clips_voice(guarded_http.post(SPEECH, json=HELLO | fields))
    with Client(guarded.grpc_address, api_key=KEY) as client:
        assert [(voice.name, voice.duration_s) for voice in client.voices()] == [("Ama", 1.2)]

    assert guarded_http.delete(f"{VOICES}/ama").json()["success"]
    assert refusal(guarded_http.delete(f"{VOICES}/ama"))[0] == 404
    assert refusal(guarded_http.post(SPEECH, json=HELLO | {"voice": "Ama"})) == (404, "voice")


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"name": "../ama"}, "name"),
        ({"name": "Default"}, "name"),
        ({"consent": ""}, "consent"),
        ({"consent": " "}, "consent"),
        ({"audio": b""}, "audio_sample"),
        ({"audio": b"not audio"}, "ref_audio"),
        ({"speaker_embedding": "[1, 2]"}, "audio_sample"),
        ({"speaker_embedding": "[1,", "audio": b""}, "speaker_embedding"),
    ],
)
def test_a_bad_upload_stores_nothing(guarded_http, fields, param):
    assert refusal(upload(guarded_http, **fields)) == (400, param)
    assert guarded_http.get(VOICES).json()["voices"] == []


def test_a_body_over_the_limit_is_a_413(guarded_http):
    huge = bytes(4 * MAX_REFERENCE_BYTES)
    assert refusal(guarded_http.post(SPEECH, content=iter([huge])))[0] == 413
    assert refusal(upload(guarded_http, audio=huge))[0] == 413


@pytest.mark.parametrize("key", [None, "wrong", KEY[:-1], KEY + "x"])
def test_every_grpc_method_needs_the_whole_key(guarded, key):
    with Client(guarded.grpc_address, api_key=key) as client:
        for call in (
            client.info,
            client.voices,
            lambda: client.add_voice("Ama", CLIP),
            lambda: client.delete_voice("Ama"),
            lambda: client.synthesize("Hi.").read(),
            lambda: client.synthesize(iter("Hi.")).read(),
        ):
            with pytest.raises(AuthenticationError):
                call()
    with http_client(guarded, key) as client:
        assert refusal(upload(client)) == (401, None)
