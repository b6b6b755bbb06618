"""Every protocol tells its caller of text that an unclosed block hid, and of words that take no time."""

from legato import Client
from tests.support.api import SPEECH, CartesiaSocket, converse, http_client, only, sse_events

OPEN = "<think>Hm, so"
TEXT = f"Hello. {OPEN}"


def test_grpc_and_the_sdk(fake_server):
    with Client(fake_server.grpc_address) as client, client.live() as stream:
        seen = []
        for text in (TEXT, "</think>Yes.", TEXT):
            stream.push(text)
            stream.flush()
            list(stream.until_flushed())
            seen.append(stream.dropped_chars)
        stream.end()
        stream.read()
    assert (seen, stream.result.dropped_chars) == ([len(OPEN), 0, len(OPEN)], len(OPEN))


def test_openai(fake_server):
    with http_client(fake_server) as http:
        file = http.post(SPEECH, json={"input": TEXT, "response_format": "wav"})
        events = sse_events(http.post(SPEECH, json={"input": TEXT, "stream_format": "sse"}).text)
        batch = http.post(f"{SPEECH}/batch", json={"items": [{"input": TEXT}]}).json()
    endings = events[-1], batch["results"][0], converse(fake_server, TEXT)[-1]
    assert [ending["dropped_chars"] for ending in endings] == [len(OPEN)] * 3
    assert file.headers["X-Legato-Dropped-Chars"] == str(len(OPEN))


def test_cartesia(fake_server):
    with CartesiaSocket(fake_server) as socket:
        socket.push("a", TEXT, more=True, flush=True)
        assert socket.until("flush_done")[-1]["dropped_chars"] == len(OPEN)
        socket.push("a", "!")
        assert socket.until("done")[-1]["dropped_chars"] == len(OPEN) + 1


def test_words_after_the_last_spoken_one_are_reported_at_a_flush_and_at_the_end(fake_server):
    with CartesiaSocket(fake_server) as socket:
        socket.push("a", "It is **done**. 🎉", more=True, flush=True, add_timestamps=True)
        socket.push("a", " Ready? 👍")
        times = [frame["word_timestamps"] for frame in only("timestamps", socket.until("done"))]
    assert [word for each in times for word in each["words"]] == [
        "It",
        "is",
        "**done**.",
        "🎉",
        "Ready?",
        "👍",
    ]
    starts = [start for each in times for start in each["start"]]
    assert starts == sorted(starts)
