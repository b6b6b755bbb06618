"""Cartesia's protocol on the wire. Its stock clients run in test_stock_clients.py."""

import io
import json
import random

import av
import numpy as np
import pytest

from tests.support.api import (
    CartesiaSocket,
    await_no_streams,
    body,
    cartesia_audio,
    kinds,
    only,
    refusal,
    sse_events,
)
from tests.support.deployments import voice_clip
from tests.support.sound import decibels, decode, samples

TEXT = "Hello there. How are you?"
LONG = "This goes on for a good while. " * 1000


@pytest.fixture
def socket(fake_server):
    with CartesiaSocket(fake_server) as socket:
        yield socket


def test_pieces_are_joined_exactly_as_sent(socket, speak):
    for piece in ["Hel", "lo the", "re.", " ", "How are you?"]:
        socket.push(
            "a", piece, more=True, model_id="sonic-3.6", voice={"mode": "id", "id": "default"}, language=None
        )
    socket.push("a", "")
    *chunks, done = socket.until("done")
    assert cartesia_audio(chunks) == speak(TEXT)
    assert {(c["type"], c["context_id"], c["done"], c["status_code"]) for c in chunks} == {
        ("chunk", "a", False, 206)
    }
    assert all(chunk["data"] and chunk["step_time"] >= 0 for chunk in chunks)
    assert done == {"type": "done", "context_id": "a", "done": True, "status_code": 200}


@pytest.mark.parametrize("delay_ms", [0, 50])
def test_text_is_spoken_once_its_buffer_delay_is_over(socket, delay_ms):
    socket.push("a", "No end to this", more=True, max_buffer_delay_ms=delay_ms)
    frames = socket.until("chunk")
    socket.push("a", " ")
    assert set(kinds(frames + socket.until("done"))) == {"chunk", "done"}


def test_each_flush_is_answered_after_its_audio(socket):
    socket.push("a", "", more=True, flush=True)
    assert socket.receive()["flush_id"] == 1
    for flush_id, text in [(2, "One"), (3, " two")]:
        socket.push("a", text, more=True, max_buffer_delay_ms=0)
        socket.push("a", "", more=True, flush=True)
        *chunks, flushed = socket.until("flush_done")
        assert {chunk["flush_id"] for chunk in chunks} == {flush_id}
        assert (flushed["flush_id"], flushed["flush_done"], flushed["done"]) == (flush_id, True, False)
    socket.push("a", "")
    assert kinds([socket.receive()]) == ["done"]


def test_a_context_with_nothing_to_say_is_done(socket):
    socket.push("a", " ")
    assert kinds([socket.receive()]) == ["done"]
    socket.push("b", "", flush=True)
    assert kinds(socket.until("done")) == ["flush_done", "done"]


def test_contexts_that_overlap_each_have_their_own_text_and_options(socket, speak):
    texts = {"a": "The first of them.", "b": "And here is the second one."}
    for context_id, speed in [("a", 1), ("b", 2)]:
        socket.push(context_id, texts[context_id][:5], more=True, generation_config={"speed": speed})
    socket.push("b", texts["b"][5:], generation_config={"speed": 0.5})
    frames = socket.until("done")
    socket.push("a", texts["a"][5:])
    frames += socket.until("done")
    assert cartesia_audio(frames, "a") == speak(texts["a"])
    assert cartesia_audio(frames, "b") == speak(texts["b"], speed=2)


def test_a_cancel_gets_no_answer_and_stops_its_context_alone(fake_server, socket, speak):
    socket.push("bystander", "Hello th", more=True)
    socket.push("a", LONG)
    socket.until("chunk")
    for context_id in ("a", "unknown"):
        socket.cancel(context_id)
    socket.push("bystander", "ere.")
    frames = socket.until("done")
    order = [frame["context_id"] for frame in frames]
    assert order == sorted(order) and set(kinds(frames)) == {"chunk", "done"}
    assert cartesia_audio(frames, "bystander") == speak("Hello there.")
    await_no_streams(fake_server)


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"voice": "nobody"}, 404),
        ({"model_id": "ink-whisper"}, 404),
        ({"voice": {"mode": "embedding", "embedding": [0.5]}}, 400),
        ({"output_format": {"container": "mp3"}}, 400),
        ({"output_format": {"sample_rate": 7}}, 400),
        ({"generation_config": {"speed": 9}}, 400),
        ({"max_buffer_delay_ms": -1}, 400),
        ({"language": "en", "normalization": "de-DE"}, 400),
        ({"transcript": "It said nope. And"}, 500),
    ],
    ids=str,
)
def test_a_failed_context_drops_its_text_and_the_socket_goes_on(socket, speak, fields, status):
    socket.push("a", **{"transcript": "Hello. ", "more": True} | fields)
    error = socket.receive()
    assert (error["type"], error["context_id"], error["status_code"], error["done"]) == (
        "error",
        "a",
        status,
        False,
    )
    assert error["title"] and error["message"] == error["error"] and "request_id" in error
    socket.push("a", "The rest of it.", more=True)
    socket.push("a", "")
    socket.push("a", TEXT)
    assert cartesia_audio(socket.until("done")) == speak(TEXT)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"normalization": "off"}, {"verbatim": True}),
        ({"normalization": "de-DE"}, {"language": "de-DE"}),
        ({"voice": {"id": "plain", "__experimental_controls": {"speed": "slow"}}}, {"speed": 0.85}),
        ({"voice": {"id": "plain", "__experimental_controls": {"speed": 0.5}}}, {"speed": 1.15}),
    ],
    ids=str,
)
def test_a_setting_means_what_ours_does(client, speak, theirs, ours):
    text = "It is due on 03/04/2025."
    heard = body(client.post("/tts/bytes", json={"transcript": text, **theirs}))
    assert heard == speak(text, **ours) != speak(text)


def test_what_the_model_lacks_is_not_refused(client, speak):
    fields = {"accent": "irish", "pronunciation_dict_id": "d1", "generation_config": {"emotion": "glad"}}
    assert body(client.post("/tts/bytes", json={"transcript": TEXT, **fields})) == speak(TEXT)


def test_a_socket_holds_only_so_many_contexts(socket):
    for number in range(65):
        socket.push(str(number), " ", more=True)
    error = socket.receive()
    assert (error["context_id"], error["status_code"]) == ("64", 429)


@pytest.mark.parametrize("container", ["raw", "wav"])
@pytest.mark.parametrize("encoding", ["pcm_s16le", "pcm_f32le", "pcm_mulaw", "pcm_alaw"])
def test_every_sample_format_in_either_container(client, speak, container, encoding):
    wanted = {"container": container, "encoding": encoding, "sample_rate": 8000}
    response = client.post("/tts/bytes", json={"transcript": TEXT, "output_format": wanted})
    data = body(response)
    if container == "wav":
        assert response.headers["content-type"] == "audio/wav"
        with av.open(io.BytesIO(data)) as file:
            assert (file.streams.audio[0].codec_context.name, file.streams.audio[0].codec_context.rate) == (
                encoding,
                8000,
            )
        assert int.from_bytes(data[40:44], "little") == len(data) - 44
        heard = decode(data, "wav", 8000)
    elif encoding == "pcm_f32le":
        heard = (np.frombuffer(data, "<f4") * 32768).astype("<i2").tobytes()
    else:
        heard = decode(data, {"pcm_s16le": "pcm"}.get(encoding, encoding[4:]), 8000)
    assert decibels(heard, speak(TEXT, sample_rate=8000)) > 30


def test_mp3_and_volume(client, speak):
    def post(**fields):
        return body(client.post("/tts/bytes", json={"transcript": TEXT, **fields}))

    mp3 = post(output_format={"container": "mp3", "sample_rate": 44_100, "bit_rate": 128_000})
    assert mp3 == speak(TEXT, response_format="mp3", sample_rate=44_100)
    for volume in (0.5, 4):
        expected = (samples(speak(TEXT)).astype(float) * volume).clip(-32768, 32767)
        assert abs(samples(post(generation_config={"volume": volume})) - expected).max() <= 0.5


def test_events_end_with_done(client, speak):
    events = sse_events(client.post("/tts/sse", json={"transcript": TEXT, "context_id": "a"}).text)
    assert cartesia_audio(events, "a") == speak(TEXT)
    assert [event["done"] for event in events] == [False] * (len(events) - 1) + [True]
    assert refusal(client.post("/tts/sse", json={})) == (400, "transcript")


def test_the_voice_list_ends_and_its_ids_speak(client):
    assert refusal(client.post("/voices/clone", data={"name": "Zoë"})) == (400, "clip")
    body(client.post("/voices/clone", data={"name": "Zoë"}, files={"clip": voice_clip(2)}))
    try:
        listed = client.get("/voices").json()["data"]
        assert [voice["id"] for voice in listed] == ["plain", "Zoë"]
        assert client.get("/voices/").json()["data"] == listed
        assert client.get("/voices?starting_after=Zoë").json()["data"] == []
        assert client.get("/voices?is_owner=true").json()["data"] == listed[1:]
        assert client.get("/voices/zoe\u0308").json() == listed[1]
        heard = {
            body(client.post("/tts/bytes", json={"transcript": "Hi.", "voice": voice})) for voice in listed
        }
        assert len(heard) == 2
    finally:
        assert client.delete("/voices/Zoë").status_code == 204
    assert refusal(client.get("/voices/Zoë")) == (404, "id")


MALFORMED = ["", "{", "[]", b"\0", '{"context_id": 5}', '{"context_id": "x", "transcript": 5}']


@pytest.mark.parametrize("seed", range(10))
def test_messages_in_any_order_leave_the_socket_sound(fake_server, socket, speak, seed):
    rng = random.Random(seed)
    choices = {
        "transcript": ["Hi. ", "Go", "", " ", "\ud83d", None],
        "continue": [True, True, False, None],
        "flush": [True, False, "maybe"],
        "cancel": [True, False, False],
        "voice": ["plain", "nobody", {}],
        "max_buffer_delay_ms": [0, 1],
    }
    for _ in range(40):
        fields = {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.6}
        message = json.dumps({"context_id": rng.choice("abc"), **fields})
        socket.raw.send(rng.choice(MALFORMED) if rng.random() < 0.1 else message)
    for context_id in "abc":
        socket.cancel(context_id)
    socket.push("last", TEXT)
    frames = socket.until("done")
    while frames[-1]["context_id"] != "last":
        frames += socket.until("done")
    assert cartesia_audio(frames, "last") == speak(TEXT)
    assert {error["status_code"] for error in only("error", frames)} <= {400, 404}
    await_no_streams(fake_server)
