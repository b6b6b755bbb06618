"""What the protocols do when speech fails, waits or is refused at a chosen moment. The turns are scripted."""

import asyncio
import contextlib
import json
import socket
import threading
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock, patch

import httpx
import pytest

from legato import Client, OverloadedError, UnavailableError
from legato.audio.encode import Encoder
from legato.contract.capabilities import Capabilities
from legato.contract.frames import FrameSpec
from legato.deploy import load_plan
from legato.deploy.plan import Limits
from legato.transport.launch import GatewayLaunch
from legato_gateway.api.ports import Ports
from legato_gateway.gateway import Gateway
from legato_gateway.keys import ApiKeys
from legato_gateway.request import Audio, SegmentEnded, SegmentStarted
from legato_gateway.session.dispatcher import Dispatcher
from legato_gateway.session.runner import TurnRunner
from legato_gateway.session.target import Target
from tests.support.api import SPEECH, Socket, converse, http_client, kinds, only, refusal, sse_events
from tests.support.scripted_speech import background_loop
from tests.support.servers import wait_for
from tests.support.sound import chirp

START = [SegmentStarted(0, "Hi.")]
SOUND = [Audio(chirp(0.5, 24_000), 0)]
END = [SegmentEnded(0, 1, False)]
WAIT = object()
CARTESIA_ROUTES = ["/tts/bytes", "/tts/sse"]
MODES = [{"response_format": "pcm"}, {"response_format": "mp3"}, {"stream": True}, {"response_format": "wav"}]


class ScriptedCore:
    """Plays the gateway. Its sessions are real, and `speak_script` takes the place of their turns."""

    model = SimpleNamespace(spec=FrameSpec(1, 0, 24_000, 960, 0, None), capabilities=Capabilities(300), id="")
    unready_reason = None
    open, call, session = Gateway.open, Gateway.call, Gateway.session

    def __init__(self, limits):
        self.plan = replace(load_plan("piper"), limits=limits)
        self.keys = ApiKeys({})
        self.script = []
        self.opened = 0
        self._dispatcher = Dispatcher(self.plan, self.keys, self._route)
        self.draining = self._dispatcher.draining

    def capabilities_for(self, *request, has_own_voice):
        return self.model.capabilities

    def pending(self):
        return {}

    @property
    def open_now(self):
        return len(self._dispatcher._running)

    def _route(self, options):
        self.options = options
        self.opened += 1
        admission = Mock(take_in=AsyncMock(), **{"fleet.why_unready.return_value": None})
        return [Target(plan=self.plan, model=self.model, options=options, admission=admission, voices=self)]


async def speak_script(runner):
    for step in runner._target.voices.script:
        if step is WAIT:
            await asyncio.Event().wait()
        if isinstance(step, Exception):
            raise step
        runner.state.outbox.put(step)


@pytest.fixture(scope="module", autouse=True)
def _scripted_turns():
    with patch.object(TurnRunner, "_speak", speak_script):
        yield


@contextlib.contextmanager
def protocols(**limits):
    core = ScriptedCore(Limits(**limits))

    async def start():
        ports = Ports(core, GatewayLaunch(grpc_port=0, http_port=0, wyoming_port=0))
        core.http_url, core.grpc_address = ports.http_url, ports.grpc_address
        core.http_address = "127.0.0.1", int(ports.http_url.rpartition(":")[2])
        core.wyoming_address = "127.0.0.1", int(ports.wyoming_address.rpartition(":")[2])
        return ports, asyncio.create_task(ports.serve())

    async def stop(ports, serving):
        core.draining.set()
        await ports.drain()
        await asyncio.gather(ports.close(), serving)

    with background_loop() as run:
        servers = run(start())
        try:
            yield core
        finally:
            run(stop(*servers))


@pytest.fixture(scope="module")
def core():
    with protocols() as core:
        yield core


@pytest.fixture(scope="module")
def impatient():
    with protocols(idle_timeout_s=0.3) as core:
        yield core


@pytest.fixture
def client(core):
    with http_client(core) as client:
        yield client


def post_and_never_read(core, fields, path=SPEECH, missing_bytes=0):
    content = json.dumps(fields).encode()
    connection = socket.create_connection(core.http_address, timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: test\r\nContent-Length: {len(content) + missing_bytes}\r\n\r\n"
    connection.sendall(head.encode() + content)
    return connection


@pytest.mark.parametrize("mode", MODES)
def test_a_refusal_before_the_first_audio_is_the_status(core, client, mode):
    core.script = [*START, OverloadedError("full", retry_after_s=0.25)]
    response = client.post(SPEECH, json={"input": "Hi."} | mode)
    assert refusal(response) == (429, None)
    assert (response.headers["retry-after"], response.headers["retry-after-ms"]) == ("1", "250")
    assert len(response.headers["x-request-id"]) == 16


@pytest.mark.parametrize("mode", MODES[:3])
def test_a_failure_in_mid_stream_breaks_the_connection(core, client, mode):
    core.script = [*START, *SOUND, UnavailableError("the stage is gone")]
    received = b""
    with (
        client.stream("POST", SPEECH, json={"input": "Hi."} | mode) as response,
        pytest.raises(httpx.RemoteProtocolError),
    ):
        for data in response.iter_raw():
            received += data
    assert response.status_code == 200
    assert received
    if "stream" in mode:
        error = sse_events(received.decode())[-1]["error"]
        assert (error["code"], error["partial_audio"], error["action"]) == (503, True, "discard")


def test_a_late_failure_at_the_other_doors(core, client):
    core.script = [*START, *SOUND, UnavailableError("the stage is gone")]
    assert refusal(client.post(SPEECH, json={"input": "Hi."})) == (503, None)

    frames = converse(core, "Hi.", stream_audio=True)
    assert kinds(frames) == ["audio.start", "bytes", "bytes", "audio.done", "error", "session.done"]
    assert frames[3]["error"] and frames[4]["partial_audio"] and frames[4]["retryable"]

    with Client(core.grpc_address) as sdk, pytest.raises(UnavailableError, match="the stage is gone"):
        sdk.synthesize("Hi.").read()


@pytest.mark.parametrize("script", [[], START, START + SOUND], ids=["queued", "before audio", "midway"])
def test_hanging_up_frees_a_stream_that_is_making_no_progress(core, script):
    @contextlib.contextmanager
    def websocket():
        with Socket(core) as session:
            session.send("session.config")
            session.send("input.text", text="Hi.")
            yield

    @contextlib.contextmanager
    def cartesia_websocket():
        with Socket(core, path="/tts/websocket") as session:
            session.raw.send('{"transcript": "Hi."}')
            yield

    def wyoming():
        connection = socket.create_connection(core.wyoming_address)
        connection.sendall(b'{"type": "synthesize", "data": {"text": "Hi."}}\n')
        return connection

    core.script = [*script, WAIT]
    with Client(core.grpc_address) as sdk:
        for call in (
            *(lambda mode=mode: post_and_never_read(core, {"input": "Hi."} | mode) for mode in MODES),
            lambda: post_and_never_read(core, {"items": [{"input": "Hi."}] * 20}, f"{SPEECH}/batch"),
            websocket,
            cartesia_websocket,
            wyoming,
            *(partial(post_and_never_read, core, {"transcript": "Hi."}, path) for path in CARTESIA_ROUTES),
            lambda: sdk.synthesize("Hi."),
            lambda: sdk.synthesize(iter(["Hi."])),
        ):
            with call():
                wait_for(lambda: core.open_now, "the stream to open")
            wait_for(lambda: not core.open_now, "the stream to be freed")


def test_the_websocket_cancels_a_stream_that_is_making_no_progress(core):
    core.script = [*START, WAIT]
    with Socket(core) as session:
        session.send("session.config")
        session.send("input.text", text="Hi.")
        session.until("audio.start")
        session.send("input.cancel")
        assert kinds(session.until("session.cancelled")) == [
            "audio.done",
            "session.done",
            "session.cancelled",
        ]
        assert core.open_now == 0


def test_a_client_that_never_reads_is_dropped(impatient):
    """It is given as long as the audio in the buffers would play, so this fills them with little."""
    impatient.script = [*START, *SOUND * 10_000, WAIT]
    fields = {"transcript": "Hi.", "output_format": {"encoding": "pcm_f32le", "sample_rate": 48_000}}
    with post_and_never_read(impatient, fields, "/tts/sse"):
        wait_for(lambda: impatient.opened and not impatient.open_now, "the stream to be dropped")


def test_a_client_that_stops_sending_is_told(impatient):
    with post_and_never_read(impatient, {"input": "Hi."}, missing_bytes=1) as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"
    with Socket(impatient) as session:
        session.send("session.config")
        assert only("error", [session.receive()])[0]["code"] == 408


def test_a_slow_encoder_holds_up_no_other_request(core, client, monkeypatch):
    encode, entered, release = Encoder.encode, threading.Event(), threading.Event()

    def stuck_on_mp3(encoder, pcm):
        if encoder.encoding.value == "mp3":
            entered.set()
            release.wait()
        return encode(encoder, pcm)

    monkeypatch.setattr(Encoder, "encode", stuck_on_mp3)
    core.script = START + SOUND + END
    with post_and_never_read(core, {"input": "Hi.", "response_format": "mp3"}):
        try:
            assert entered.wait(60)
            assert (
                client.post(SPEECH, json={"input": "Hi.", "response_format": "pcm"}).content == SOUND[0].pcm
            )
        finally:
            release.set()


def test_a_long_chunk_fits_a_stock_grpc_client(core):
    core.script = [*START, Audio(bytes(5 << 20), 0), *END]
    with Client(core.grpc_address) as sdk:
        assert [len(chunk.pcm) for chunk in sdk.synthesize("Hi.")] == [1 << 20] * 5


def test_health_says_why_speech_cannot_be_made(core, client, monkeypatch):
    monkeypatch.setattr(core, "unready_reason", "no talker is ready")
    response = client.get("/health")
    assert (response.status_code, response.json()["error"]["message"]) == (503, "no talker is ready")


def test_a_speaker_embedding_is_one_vector_or_one_for_each_speaker(core, client, monkeypatch):
    def post(embedding):
        return client.post(SPEECH, json={"input": "Hi.", "speaker_embedding": embedding})

    monkeypatch.setattr(core.model, "capabilities", Capabilities(300, speaker_embedding_width=2))
    core.script = START + SOUND + END
    for embedding, numbers in [([1, 2], (1, 2)), ([[1, 2]], (1, 2)), ([[1, 2], [3, 4]], (1, 2, 3, 4))]:
        assert post(embedding).status_code == 200
        assert core.options.speaker_embedding == numbers
    for embedding in ([[1], [2]], [[1, 2], [3]], [[]], [[1, 2], 3], [[[1, 2]]]):
        assert refusal(post(embedding)) == (400, "speaker_embedding")
