"""Deepgram's protocol on the wire. Its stock clients run in test_stock_clients.py."""

import pytest
from websockets.exceptions import InvalidStatus

from tests.support.api import Socket, await_no_streams, body, kinds, only
from tests.support.sound import decode

TEXT = "Hello there. How are you?"
LONG = "This goes on for a good while. " * 1000


@pytest.fixture
def socket(fake_server):
    with Socket(fake_server, path="/v1/speak") as socket:
        assert socket.receive()["type"] == "Metadata"
        yield socket


@pytest.mark.parametrize(
    ("query", "format", "rate"),
    [
        ("", "mp3", 22_050),
        ("encoding=linear16", "wav", 24_000),
        ("encoding=mulaw", "wav", 8000),
        ("encoding=alaw&container=none&sample_rate=16000", "alaw", 16_000),
        ("encoding=opus&bit_rate=650000", "opus", 48_000),
        ("encoding=opus&container=ogg&bit_rate=4000", "opus", 48_000),
        ("encoding=mp3&bit_rate=650000", "mp3", 22_050),
        ("encoding=flac", "flac", 48_000),
        ("encoding=aac&bit_rate=4000", "aac", 22_050),
    ],
)
def test_each_encoding_has_deepgrams_defaults(client, speak, query, format, rate):
    response = client.post(f"/v1/speak?{query}", json={"text": TEXT})
    seconds = len(decode(body(response), format, rate)) / 2 / rate
    assert seconds == pytest.approx(len(speak(TEXT)) / 48_000, abs=0.12)
    assert response.headers["x-legato-sample-rate"] == str(rate)
    assert (response.headers["content-type"] == "audio/wav") == (format == "wav")


@pytest.mark.parametrize("model", ["plain", "fake"])
def test_model_names_a_voice_or_a_model(client, speak, model):
    query = f"encoding=linear16&container=none&speed=1.5&model={model}&tag=a&mip_opt_out=False"
    assert body(client.post(f"/v1/speak?{query}", json={"text": TEXT})) == speak(TEXT, speed=1.5)


@pytest.mark.parametrize(
    "query", ["callback=x", "container=wav", "sample_rate=7", "encoding=g729", "speed=9"]
)
def test_errors_have_deepgrams_shape(client, query):
    response = client.post(f"/v1/speak?{query}", json={"text": TEXT})
    assert (response.status_code, response.json()["err_code"]) == (400, "INVALID_REQUEST")
    assert response.json()["err_msg"] == response.headers["dg-error"]


def test_a_hosted_voice_is_refused_at_the_handshake_with_advice(fake_server):
    with (
        pytest.raises(InvalidStatus) as refused,
        Socket(fake_server, path="/v1/speak?model=aura-2-helena-en"),
    ):
        pass
    assert refused.value.response.status_code == 404
    assert "voice_aliases" in refused.value.response.headers["dg-error"]


def test_each_flush_is_answered_in_order_after_its_audio(socket, speak):
    texts = [TEXT, "", *["Hi"] * 70]  # more than a session holds at once
    for text in texts:
        socket.send("Speak", text=text)
        socket.send("Flush")
    expected = {TEXT: speak(TEXT), "": b"", "Hi": speak("Hi")}
    for number, text in enumerate(texts):
        *pieces, flushed = socket.until("Flushed")
        assert (b"".join(pieces), flushed["sequence_id"]) == (expected[text], number)


def test_a_finished_sentence_is_spoken_and_close_speaks_the_rest(socket, speak):
    socket.send("Speak", text="One moment. ")
    frames = socket.until("bytes")
    socket.send("Speak", text="And the rest")
    socket.send("Close")
    frames += socket.raw
    assert set(kinds(frames)) == {"bytes"} and socket.close_code() == 1000
    assert len(b"".join(frames)) == len(speak("One moment. And the rest"))


def test_no_audio_of_the_cleared_text_follows_cleared(fake_server, socket, speak):
    for _ in range(2):
        socket.send("Speak", text=LONG)
        socket.send("Flush")
    socket.until("bytes")
    socket.send("Clear")
    socket.send("Speak", text=TEXT)
    socket.send("Flush")
    assert not only("Flushed", socket.until("Cleared"))
    assert b"".join(socket.until("Flushed")[:-1]) == speak(TEXT)
    await_no_streams(fake_server)


@pytest.mark.parametrize(("kind", "status", "code"), [("Speak", 500, 1011), ("Shout", 400, 1008)])
def test_an_error_is_named_and_closes_the_socket(socket, kind, status, code):
    socket.send(kind, text="It said nope. And")
    error = socket.receive()
    assert (error["type"], error["status_code"], socket.close_code()) == ("Error", status, code)
