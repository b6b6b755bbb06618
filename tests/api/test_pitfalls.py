"""Faults that users of other speech servers have met in protocols, formats and text."""

import base64

import pytest

from legato import Client, Outcome
from tests.support.api import (
    SPEECH,
    body,
    converse,
    data_uri,
    only,
    read_wav,
    sse_audio,
    sse_events,
)
from tests.support.guarded_server import CLIP, KEY
from tests.support.sound import aligned, decibels, decode, samples
from tests.support.texts import OSEI, UNPUNCTUATED_CHINESE, UNPUNCTUATED_ENGLISH

RATE = 22_050
FIVE = "One is here. Two is near. Three is far. Four is a star. Five is the end."
FORTY = [f"Go {word}." for word in ["up", "down", "left", "right"] * 10]


def texts(frames):
    return [start["sentence_text"] for start in only("audio.start", frames)]


def test_one_seed_gives_one_audio_on_every_protocol(piper_server, http):
    text = "It costs **$5**, she said, and left. Bye!"
    fields = {"input": text, "seed": 7}
    pcm = {"seed": 7, "response_format": "pcm"}
    with Client(piper_server.grpc_address) as client:
        expected = client.synthesize(text, seed=7).read()
        heard = {"gRPC, by character": client.synthesize(iter(text), seed=7).read()}
    batch = http.post(f"{SPEECH}/batch", json={"items": [fields]}).json()
    heard |= {
        "raw": body(http.post(SPEECH, json=fields | pcm)),
        "SSE": b"".join(sse_audio(sse_events(http.post(SPEECH, json=fields | pcm | {"stream": True}).text))),
        "whole wav": read_wav(body(http.post(SPEECH, json=fields)))[0],
        "whole flac": decode(
            body(http.post(SPEECH, json=fields | {"response_format": "flac"})), "flac", RATE
        ),
        "batch": read_wav(base64.b64decode(batch["results"][0]["audio_data"]))[0],
        "WebSocket": b"".join(only("bytes", converse(piper_server, *text, stream_audio=True, **pcm))),
        "WebSocket, in files": b"".join(
            read_wav(file)[0] for file in only("bytes", converse(piper_server, text, seed=7))
        ),
    }
    assert [protocol for protocol, audio in heard.items() if decibels(audio, expected) < 60] == []
    assert body(http.post(SPEECH, json=fields | pcm | {"seed": 8}))[:RATE] != expected[:RATE]


def test_five_sentences_stream_as_one_wav_and_one_mp3(http):
    def stream(format):
        fields = {"input": FIVE, "seed": 1, "response_format": format, "stream_format": "audio"}
        return body(http.post(SPEECH, json=fields))

    pcm, wav, mp3 = stream("pcm"), stream("wav"), stream("mp3")
    assert (wav.count(b"RIFF"), len(wav)) == (1, 44 + len(pcm))
    assert decibels(decode(wav, "wav", RATE), pcm) > 60

    heard = decode(mp3, "mp3", RATE)
    assert b"ID3" not in mp3[:16] and mp3[-128:-125] != b"TAG"
    assert len(heard) - len(pcm) < 2 * RATE // 8
    assert decibels(aligned(heard, pcm), pcm) > 12
    assert abs(samples(heard)[-200:]).max() < 300


@pytest.mark.parametrize("text", ["😀🎉", "...", "**"])
def test_nothing_to_say_is_a_brief_silence(http, text):
    assert read_wav(body(http.post(SPEECH, json={"input": text}))) == (bytes(2 * RATE // 5), RATE)


def test_a_quarter_second_pause_at_22050_hz_is_whole_samples(http):
    """That is 5,512.5 of them."""
    fields = {"input": 'One <break time="250ms"/> two.', "response_format": "pcm", "stream": True}
    chunks = sse_audio(sse_events(body(http.post(SPEECH, json=fields)).decode()))
    assert any(chunk and not any(chunk) for chunk in chunks)
    assert all(len(chunk) % 2 == 0 for chunk in chunks)


def test_four_hundred_words_without_punctuation_are_spoken_whole(piper_server):
    frames = converse(piper_server, UNPUNCTUATED_ENGLISH, speed=4, response_format="pcm")
    assert " ".join(texts(frames)) == UNPUNCTUATED_ENGLISH
    assert len(texts(frames)) > 4
    for text, pcm in zip(texts(frames), only("bytes", frames), strict=True):
        assert len(pcm) / 2 / RATE > 0.04 * len(text.split())
    assert frames[-1]["outcome"] == "complete"


@pytest.mark.slow
def test_six_hundred_chinese_characters_without_punctuation_are_spoken_whole(guarded):
    frames = converse(guarded, UNPUNCTUATED_CHINESE, key=KEY, ref_audio=data_uri(CLIP), ref_text="你好。")
    assert "".join(texts(frames)) == UNPUNCTUATED_CHINESE
    assert [len(text) <= 80 for text in texts(frames)] == [True] * len(only("bytes", frames))


def test_forty_sentences_are_all_heard(piper_server):
    with Client(piper_server.grpc_address) as client, client.synthesize(" ".join(FORTY), speed=2) as audio:
        loud = {chunk.segment for chunk in audio if abs(samples(chunk.pcm)).max() > 1000}
    assert loud == set(range(40))
    assert audio.result.outcome is Outcome.COMPLETE


def test_a_small_cap_cuts_each_of_forty_sentences_and_is_flagged(piper_server, http):
    with Client(piper_server.grpc_address) as client:
        with client.synthesize(" ".join(FORTY), max_new_tokens=4) as audio:
            assert {chunk.segment for chunk in audio} == set(range(40))
        assert audio.result.outcome is Outcome.CAPPED

    fields = {"input": " ".join(FORTY[:2]), "max_new_tokens": 4}
    headers = http.post(SPEECH, json=fields).headers
    assert (headers["x-legato-outcome"], headers["x-vllm-omni-output-tokens"]) == ("capped", "8")
    assert sse_events(http.post(SPEECH, json=fields | {"stream": True}).text)[-1]["outcome"] == "capped"
    assert http.post(f"{SPEECH}/batch", json={"items": [fields]}).json()["results"][0]["outcome"] == "capped"
    assert converse(piper_server, FORTY[0], max_new_tokens=4)[-1]["outcome"] == "capped"


def test_osei_a_character_at_a_time_is_four_segments(piper_server):
    assert texts(converse(piper_server, *OSEI, speed=3)) == [
        "Doctor Osei paid four dollars and seventy-five cents in twenty twenty-one.",
        "The answer is no.",
        "Try later.",
        "Bye",
    ]


def test_marks_sound_exactly_like_the_words_that_a_person_would_say(http):
    def say(text, **fields):
        fields |= {
            "input": text,
            "seed": 3,
            "speed": 2,
            "response_format": "pcm",
            "split_granularity": "none",
        }
        return body(http.post(SPEECH, json=fields))

    written = "**Call** 555-0199 (today) — it's $2."
    spoken = "Call five five five, zero one nine nine, today, it's two dollars."
    assert decibels(say(written), say(spoken, verbatim=True)) > 60
    assert len(say(written, verbatim=True)) != len(say(written))
