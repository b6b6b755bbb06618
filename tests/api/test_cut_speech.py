"""Speech that runs into the server's cap on frames is never a normal end. The client's own cap is one."""

import json

import httpx
import pytest

from legato import Client
from tests.support.api import (
    SPEECH,
    CartesiaSocket,
    body,
    converse,
    http_client,
    kinds,
    refusal,
    sse_events,
)
from tests.support.deployments import serve_pipeline
from tests.support.listeners import LISTENERS, ListenerError
from tests.support.servers import wait_for

CAP = 30
CUT = "This sentence is a good deal too long for the cap. Not this."
FRAME_BYTES = 1920


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    log = tmp_path_factory.mktemp("cut") / "turns.jsonl"
    stage = {"default_sampling_params": {"max_tokens": CAP, "seed": 1}}
    with serve_pipeline("fake", "--wyoming-port", 0, "--turn-log", log, stage=stage) as server:
        server.turns = lambda: [json.loads(line) for line in log.read_text().splitlines()]
        yield server
        assert "Traceback" not in server.log


@pytest.fixture(scope="module")
def http(server):
    with http_client(server) as client:
        yield client


@pytest.mark.parametrize(
    ("protocol", "status"),
    [
        ("over_http", None),
        ("over_cartesia_bytes", None),
        ("over_cartesia_sse", 500),
        ("over_cartesia_websocket", 500),
        ("over_wyoming", 500),
        ("over_elevenlabs_websocket", 500),
        ("over_deepgram_websocket", 500),
    ],
)
def test_a_protocol_without_an_outcome_gives_the_audio_and_then_an_error(server, protocol, status):
    heard = bytearray()
    with pytest.raises(ListenerError) as failure:
        for piece in LISTENERS[protocol](server, CUT):
            heard += piece
    assert failure.value.status == status
    assert len(heard) > (CAP + 10) * FRAME_BYTES, "the sentence after the cut is spoken too"
    assert b"".join(LISTENERS[protocol](server, "Not this."))


def test_a_cartesia_file_is_refused_and_a_cartesia_socket_goes_on(server, http):
    fields = {"transcript": CUT, "output_format": {"container": "wav"}}
    assert refusal(http.post("/tts/bytes", json=fields)) == (500, None)
    with CartesiaSocket(server) as socket:
        socket.push("cut", CUT)
        assert "done" not in kinds(socket.until("error"))
        socket.push("whole", "Not this.")
        assert {frame["context_id"] for frame in socket.until("done")} == {"whole"}


def test_a_protocol_with_an_outcome_says_capped(server, http):
    with Client(server.grpc_address) as client:
        stream = client.synthesize(CUT)
        assert stream.read() and stream.result.capped
    assert http.post(SPEECH, json={"input": CUT}).headers["x-legato-outcome"] == "capped"
    assert sse_events(http.post(SPEECH, json={"input": CUT, "stream": True}).text)[-1]["outcome"] == "capped"
    assert converse(server, CUT)[-1]["outcome"] == "capped"


def test_only_a_cap_that_the_client_set_ends_a_raw_stream_cleanly(http):
    fields = {"input": CUT, "response_format": "pcm"}
    for own_cap in (5, CAP):
        assert body(http.post(SPEECH, json=fields | {"max_new_tokens": own_cap}))
    with pytest.raises(httpx.RemoteProtocolError):
        http.post(SPEECH, json=fields | {"max_new_tokens": CAP + 1})


def test_the_turn_log_and_the_metrics_say_which_turn_was_cut(server):
    before, counted = len(server.turns()), server.metrics()("legato_turns_total", outcome="capped")
    with Client(server.grpc_address) as client, client.live() as stream:
        stream.push(CUT)
        stream.flush()
        assert list(stream.until_flushed())
        wait_for(lambda: server.turns()[before:], "the first turn to end")
        stream.push("Not this.")
        stream.end()
        stream.read()
    assert [turn["outcome"] for turn in server.turns()[before:]] == ["capped", "complete"]
    assert stream.result.capped
    assert server.metrics()("legato_turns_total", outcome="capped") == counted + 1
