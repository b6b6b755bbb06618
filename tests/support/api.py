"""Small clients for the HTTP and WebSocket protocols."""

import base64
import io
import json
import wave
from functools import partial

import httpx
import pytest
import websockets.exceptions
import websockets.sync.client

from tests.support.servers import wait_for

SPEECH = "/v1/audio/speech"
VOICES = "/v1/audio/voices"
PATIENCE_S = 240
TRUSTED = httpx.create_ssl_context()
"""Shared by all clients, because loading the certificates takes longer than most requests."""


def http_client(server, key=None):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return httpx.Client(base_url=server.http_url, headers=headers, timeout=PATIENCE_S, verify=TRUSTED)


def new_token(server, key, **fields):
    with http_client(server, key) as client:
        return client.post("/access-token", json=fields).raise_for_status().json()["token"]


def body(response):
    assert response.status_code == 200, response.text
    return response.content


def refusal(response):
    """The status and the field at fault, once the error's shape has been checked."""
    error = response.json()["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    assert error["code"] == response.status_code
    return response.status_code, error["param"]


def sse_events(text):
    events = []
    for block in text.removesuffix("\n\n").split("\n\n"):
        name, data = block.split("\n")
        events.append(json.loads(data.removeprefix("data: ")))
        assert name == f"event: {events[-1]['type']}"
    return events


def sse_audio(events):
    return [base64.b64decode(event["audio"]) for event in events if event["type"] == "speech.audio.delta"]


def read_wav(data):
    """The samples and the rate, of a file whose header must be true."""
    with wave.open(io.BytesIO(data)) as file:
        assert 44 + 2 * file.getnframes() == len(data)
        return file.readframes(file.getnframes()), file.getframerate()


def data_uri(audio):
    return f"data:audio/wav;base64,{base64.b64encode(audio).decode()}"


def await_no_streams(server):
    wait_for(lambda: server.metrics()("legato_open_streams") == 0, "the streams to be freed")


class Socket:
    """Frames are received as dicts, or as bytes if they are binary."""

    def __init__(self, server, key=None, path=f"{SPEECH}/stream", origin=None, headers=None):
        self._connect = partial(
            websockets.sync.client.connect,
            f"ws{server.http_url.removeprefix('http')}{path}",
            origin=origin,
            additional_headers=(headers or {}) | ({"Authorization": f"Bearer {key}"} if key else {}),
            open_timeout=PATIENCE_S,
            max_size=None,
            max_queue=None,
        )

    def __enter__(self):
        self._connecting = self._connect()
        self.raw = self._connecting.__enter__()
        return self

    def __exit__(self, *details):
        self._connecting.__exit__(*details)

    def send(self, kind, **fields):
        self.raw.send(json.dumps({"type": kind, **fields}))

    def receive(self):
        frame = self.raw.recv(PATIENCE_S)
        return frame if isinstance(frame, bytes) else json.loads(frame)

    def until(self, kind):
        frames = [self.receive()]
        while kinds(frames[-1:]) != [kind]:
            frames.append(self.receive())
        return frames

    def close_code(self):
        """Reads on until the server closes."""
        with pytest.raises(websockets.exceptions.ConnectionClosed) as closed:
            while True:
                self.receive()
        return closed.value.rcvd.code

    def say(self, *pushes):
        for text in pushes:
            self.send("input.text", text=text)
        self.send("input.done")
        return self.until("session.done")


def kinds(frames):
    return ["bytes" if isinstance(frame, bytes) else frame["type"] for frame in frames]


def only(kind, frames):
    return [frame for frame, its_kind in zip(frames, kinds(frames), strict=True) if its_kind == kind]


def converse(server, *pushes, key=None, **config):
    with Socket(server, key) as socket:
        socket.send("session.config", **config)
        return socket.say(*pushes)


class CartesiaSocket(Socket):
    def __init__(self, server, key=None, origin=None, query=""):
        super().__init__(server, key, f"/tts/websocket{query}", origin)

    def push(self, context_id, transcript, more=False, **fields):
        self.raw.send(
            json.dumps({"context_id": context_id, "transcript": transcript, "continue": more, **fields})
        )

    def cancel(self, context_id):
        self.raw.send(json.dumps({"context_id": context_id, "cancel": True}))


def cartesia_audio(frames, context_id=None):
    chunks = [frame for frame in only("chunk", frames) if context_id in (None, frame["context_id"])]
    return b"".join(base64.b64decode(chunk["data"]) for chunk in chunks)
