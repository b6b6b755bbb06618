import json
import random

import pytest

from tests.support.api import Socket, await_no_streams, converse, kinds, only, read_wav
from tests.support.sound import decibels, decode

LONG = "This goes on for a good while. " * 1000
# On a busy machine the gateway holds back the start of a long text, unless the client buffers.
STREAMED = {"response_format": "pcm", "stream_audio": True, "startup_buffer_s": 60}


@pytest.fixture
def socket(piper_server):
    with Socket(piper_server) as socket:
        yield socket


def test_a_file_for_each_sentence(socket):
    socket.send("session.config")
    start, file, done, *_, end = frames = socket.say("Hello there. Good", "bye.")
    assert kinds(frames) == [*["audio.start", "bytes", "audio.done"] * 2, "session.done"]
    indexes = {"utterance_index": 0, "sentence_index": 0}
    described = {"sentence_text": "Hello there.", "format": "wav", "sample_rate": 22_050, "model": "piper"}
    assert start == {"type": "audio.start", **indexes, **described}
    assert read_wav(file)[1] == 22_050
    assert done == {"type": "audio.done", **indexes, "total_bytes": len(file), "error": False}
    assert end == {"type": "session.done", "utterance_index": 0, "total_sentences": 2, "outcome": "complete"}
    socket.send("session.close")
    assert socket.close_code() == 1000


@pytest.mark.parametrize("format", ["mulaw", "opus"])
def test_audio_streams_in_other_formats(piper_server, format):
    frames = converse(
        piper_server, "Hello there.", response_format=format, sample_rate=8000, stream_audio=True
    )
    pieces = only("bytes", frames)
    assert only("audio.done", frames)[0]["total_bytes"] == sum(map(len, pieces))
    assert len(pieces) > 1
    assert len(decode(b"".join(pieces), format, 8000)) > 8000


def test_speech_starts_at_the_first_clause_and_at_a_flush(socket):
    socket.send("session.config")
    socket.send("input.text", text="Let me see, one")
    assert socket.until("audio.done")[0]["sentence_text"] == "Let me see,"
    socket.send("input.flush")
    assert socket.until("audio.done")[0]["sentence_text"] == "one"


def test_utterances_sent_at_once_are_spoken_in_turn_each_with_its_config(socket):
    for rate, text in [(8000, "One."), (16_000, " "), (48_000, "Two.")]:
        socket.send("session.config", sample_rate=rate)
        socket.send("input.text", text=text)
        socket.send("input.done")
    first, blank, last = (socket.until("session.done") for _ in range(3))
    assert (read_wav(first[1])[1], read_wav(last[1])[1]) == (8000, 48_000)
    assert (kinds(blank), blank[0]["total_sentences"]) == (["session.done"], 0)
    assert [frames[-1]["utterance_index"] for frames in (first, blank, last)] == [0, 1, 2]


def test_cancel_ends_every_utterance_and_the_session_goes_on(piper_server, socket):
    socket.send("session.config", **STREAMED)
    for _ in range(2):
        socket.send("input.text", text=LONG)
        socket.send("input.done")
    socket.until("bytes")
    socket.send("input.cancel")
    frames = socket.until("session.cancelled")
    assert [done["outcome"] for done in only("session.done", frames)] == ["cancelled"] * 2
    assert len(only("audio.done", frames)) == len(only("audio.start", frames)) + 1
    await_no_streams(piper_server)

    socket.send("input.cancel")
    assert kinds([socket.receive()]) == ["session.cancelled"]
    start, *_, done = socket.say("Again.")
    assert (start["sentence_text"], start["utterance_index"], done["outcome"]) == ("Again.", 2, "complete")


def test_an_emoji_may_arrive_in_halves(piper_server):
    frames = converse(piper_server, "Well done \ud83c", "\udf89 indeed \ud835", "\udc00.")
    assert frames[0]["sentence_text"] == "Well done indeed A."


def test_a_failed_utterance_drops_its_text_and_the_session_goes_on(socket):
    socket.send("session.config", voice="nobody")
    error, done = socket.say("Hello there. ", "More of it. ")
    assert (error["code"], error["param"], error["retryable"]) == (404, "voice", False)
    assert (done["outcome"], done["total_sentences"]) == ("failed", 0)
    socket.send("session.config")
    assert socket.say("Hello.")[-1]["outcome"] == "complete"


@pytest.mark.parametrize(
    "frame",
    ['{"type": "input.text", "text": "Hi"}', '{"type": "session.config", "sample_rate": 7}', "Hi", b"{}"],
)
def test_a_fault_before_a_valid_config_is_fatal(socket, frame):
    socket.raw.send(frame)
    assert socket.receive()["type"] == "error"
    assert socket.close_code() == 1008


def test_text_over_the_limit_closes_the_session(socket):
    socket.send("session.config")
    socket.send("input.text", text="a" * 100_001)
    assert "max_text_chars" in socket.receive()["message"]
    assert socket.close_code() == 1008


MALFORMED = [
    *("", "{", "[]", "null", "{}", "[" * 5000, "9" * 5000, b"\x00\x01", '{"type": ["input.done"]}'),
    *('{"type": "input.txt"}', '{"type": "input.text"}', '{"type": "input.text", "text": 5}'),
    *('{"type": "session.config", "speed": NaN}', '{"type": "session.config", "model": "\\ud800"}'),
    *('{"type": "session.config", "ref_audio": {}}', '{"type": "\\udc00"}'),
]
WELL_FORMED = [
    json.dumps({"type": "session.config", "max_new_tokens": 3}),
    json.dumps({"type": "session.config", "voice": "nobody"}),
    *(json.dumps({"type": "input.text", "text": text}) for text in ("Hi. ", "Go", "", " ", "🎉", "\0")),
    *(json.dumps({"type": f"input.{kind}"}) for kind in ("flush", "done", "done", "cancel")),
]


@pytest.fixture(scope="module")
def hello(piper_server):
    return converse(piper_server, "Hi. Last.", seed=1)[1]


@pytest.mark.parametrize("seed", range(20))
def test_frames_in_any_order_get_errors_and_leave_the_session_sound(piper_server, socket, hello, seed):
    rng = random.Random(seed)
    sent = [rng.choice(rng.choice([MALFORMED, WELL_FORMED, WELL_FORMED])) for _ in range(25)]
    for frame in [WELL_FORMED[0], *sent, '{"type": "input.done"}']:
        socket.raw.send(frame)
    socket.send("session.config", seed=1)
    socket.send("input.text", text="Hi. Last.")
    socket.send("input.done")
    frames = socket.until("audio.start")
    while frames[-1]["sentence_text"] != "Last.":
        frames += socket.until("audio.start")
    assert decibels(only("bytes", frames)[-1], hello) > 60
    frames += socket.until("session.done")

    assert len(only("error", frames)) >= sum(frame in MALFORMED for frame in sent)
    assert all(error["code"] in (400, 404) for error in only("error", frames))
    assert len(only("session.cancelled", frames)) == sent.count(WELL_FORMED[-1])
    ends = [done["utterance_index"] for done in only("session.done", frames)]
    assert ends == list(range(len(ends)))
    brackets = [kind for kind in kinds(frames) if kind.startswith("audio.")]
    assert brackets == ["audio.start", "audio.done"] * (len(brackets) // 2)
    await_no_streams(piper_server)
