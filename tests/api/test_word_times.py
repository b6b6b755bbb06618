"""Each protocol delivers the words that the core times: the client's own, and never after their audio."""

import base64
import queue

import grpc
import pytest

from legato.v1 import speech_pb2 as pb
from legato.v1.speech_pb2_grpc import SpeechStub
from tests.support.api import (
    PATIENCE_S,
    SPEECH,
    CartesiaSocket,
    Socket,
    await_no_streams,
    http_client,
    kinds,
    only,
    refusal,
    sse_events,
)

TEXT = "  Dr. Osei 🎉 paid $4.75 today. Thank you!"
WORDS = ["Dr.", "Osei", "paid", "$4.75", "today.", "Thank", "you!"]
RATE = 8000
FIELDS = {"seed": 3, "speed": 1.25, "word_timestamps": True, "response_format": "pcm", "sample_rate": RATE}
CARTESIA = {"seed": 3, "generation_config": {"speed": 1.25}, "add_timestamps": True}
CARTESIA |= {"output_format": {"sample_rate": RATE}}
Live = pb.SynthesizeLiveRequest


def grpc_words(message):
    return [
        {field.name: getattr(word, field.name) for field in pb.Word.DESCRIPTOR.fields}
        for word in message.words
    ]


def over_grpc(server):
    options = {"seed": 3, "speed": 1.25, "word_timestamps": True, "format": {"sample_rate": RATE}}
    with grpc.insecure_channel(server.grpc_address) as channel:
        for message in SpeechStub(channel).Synthesize(pb.SynthesizeRequest(text=TEXT, options=options)):
            yield message.audio.data or grpc_words(message.words)


def over_sse(server):
    with http_client(server) as client:
        for event in sse_events(client.post(SPEECH, json=FIELDS | {"input": TEXT, "stream": True}).text):
            yield event.get("words") or base64.b64decode(event.get("audio", ""))


def in_a_batch(server):
    with http_client(server) as client:
        (result,) = client.post(f"{SPEECH}/batch", json=FIELDS | {"items": [{"input": TEXT}]}).json()[
            "results"
        ]
    return [result["words"], base64.b64decode(result["audio_data"])]


def as_a_sockets_second_turn(server, stream_audio=True):
    with Socket(server) as socket:
        socket.send("session.config", **FIELDS, stream_audio=stream_audio)
        socket.say("Something else first.")
        frames = socket.say(*TEXT)
    assert {event["utterance_index"] for event in only("audio.words", frames)} == {1}
    return [frame if isinstance(frame, bytes) else frame.get("words", []) for frame in frames]


def in_a_sockets_files(server):
    return as_a_sockets_second_turn(server, stream_audio=False)


def from_cartesia(events):
    for event in events:
        times = event.get("word_timestamps", {"words": [], "start": [], "end": []})
        rows = zip(times["words"], times["start"], times["end"], strict=True)
        yield [{"text": text, "start_s": start_s, "end_s": end_s} for text, start_s, end_s in rows]
        yield base64.b64decode(event.get("data", ""))


def as_a_second_context(server):
    with CartesiaSocket(server) as socket:
        for context_id, text in enumerate(["Something else first.", TEXT]):
            socket.push(str(context_id), text, **CARTESIA)
            frames = socket.until("done")
    return from_cartesia(frames)


def over_cartesia_sse(server):
    with http_client(server) as client:
        return from_cartesia(sse_events(client.post("/tts/sse", json=CARTESIA | {"transcript": TEXT}).text))


def collect(items):
    """The words, once each is known to have come before its audio; and the audio's length."""
    words, heard_s = [], 0.0
    for item in items:
        if isinstance(item, bytes):
            heard_s += len(item) / 2 / RATE
        else:
            assert all(word["start_s"] >= heard_s - 0.002 for word in item)
            words += item
    return words, heard_s


@pytest.fixture(scope="module")
def expected(piper_server):
    words, heard_s = collect(over_grpc(piper_server))
    assert [word["text"] for word in words if word["text"] != "🎉"] == WORDS
    assert [TEXT[word["text_start"] : word["text_end"]] for word in words] == [word["text"] for word in words]
    assert heard_s - 0.5 < words[-1]["end_s"] <= heard_s + 0.002
    assert not any(word["estimated"] for word in words)
    return words


@pytest.mark.parametrize(
    "protocol",
    [
        over_sse,
        in_a_batch,
        as_a_sockets_second_turn,
        in_a_sockets_files,
        as_a_second_context,
        over_cartesia_sse,
    ],
)
def test_a_protocol_gives_the_same_words_as_grpc(piper_server, expected, protocol):
    words, _ = collect(protocol(piper_server))
    for word, same in zip(words, expected, strict=True):
        assert word == pytest.approx({name: same[name] for name in word}, abs=0.002)


@pytest.mark.parametrize("fields", [{}, {"response_format": "mp3"}, {"stream_format": "audio"}])
def test_plain_audio_has_no_place_for_them(http, fields):
    response = http.post(SPEECH, json={"input": "Hi.", "word_timestamps": True, **fields})
    assert refusal(response) == (400, "word_timestamps")


def test_none_come_unasked(piper_server):
    with Socket(piper_server) as socket, CartesiaSocket(piper_server) as cartesia:
        socket.send("session.config")
        cartesia.push("a", "Hi.")
        assert {"audio.words", "timestamps"}.isdisjoint(kinds(socket.say("Hi.") + cartesia.until("done")))


@pytest.mark.parametrize("encoding", ["ENCODING_PCM", "ENCODING_MP3"])
def test_an_interrupt_drops_the_turn_and_later_times_follow_the_audio_that_was_sent(fake_server, encoding):
    long_text, requests = "This goes on for a good while. " * 2000, queue.SimpleQueue()
    requests.put(
        Live(options={"word_timestamps": True, "format": {"encoding": encoding, "sample_rate": RATE}})
    )
    requests.put(Live(text=long_text))
    with grpc.insecure_channel(fake_server.grpc_address) as channel:
        call = SpeechStub(channel).SynthesizeLive(iter(requests.get, None), timeout=PATIENCE_S)
        next(message for message in call if message.HasField("audio"))
        for request in (Live(interrupt={}), Live(text="Yes?"), Live(end={}), None):
            requests.put(request)
        next(message for message in call if message.HasField("interrupted"))
        *rest, last = call
    (word,) = [word for message in rest for word in message.words.words]
    resumed_s = next(message.audio.sample_offset for message in rest if message.HasField("audio")) / RATE
    assert (word.text, word.text_start) == ("Yes?", len(long_text))
    assert resumed_s - 0.002 <= word.start_s < resumed_s + 0.1
    assert last.finished.outcome == pb.OUTCOME_COMPLETE
    assert last.finished.samples / RATE < min(1000, resumed_s + 1)
    await_no_streams(fake_server)


def test_the_language_reaches_the_core_from_every_protocol(piper_server, http):
    """The voice speaks English alone."""
    assert refusal(http.post(SPEECH, json={"input": "Hi.", "language": "fr"})) == (400, "language")
    assert refusal(http.post("/tts/bytes", json={"transcript": "Hi.", "language": "fr"})) == (400, "language")
    with Socket(piper_server) as socket, CartesiaSocket(piper_server) as cartesia:
        socket.send("session.config", language="fr")
        assert socket.say("Hi.")[0]["param"] == "language"
        cartesia.push("a", "Hi.", language="fr")
        assert "language" in cartesia.receive()["message"]
    with (
        grpc.insecure_channel(piper_server.grpc_address) as channel,
        pytest.raises(grpc.RpcError, match="language"),
    ):
        list(SpeechStub(channel).Synthesize(pb.SynthesizeRequest(text="Hi.", options={"language": "fr"})))


@pytest.mark.parametrize("speed", [1.3, 2, 4])
def test_a_speed_that_the_talker_and_the_gateway_share_scales_audio_and_words(piper_server, speed):
    def speak(speed):
        fields = FIELDS | {"input": "Dr. Osei paid $4.75 today.", "speed": speed, "stream": True}
        with http_client(piper_server) as client:
            events = sse_events(client.post(SPEECH, json=fields).text)
        audio_s = sum(len(base64.b64decode(event.get("audio", ""))) for event in events) / 2 / RATE
        return [audio_s, *(word["start_s"] for event in events for word in event.get("words", []))]

    assert speak(speed) == pytest.approx([time_s / speed for time_s in speak(1)], abs=0.03)
