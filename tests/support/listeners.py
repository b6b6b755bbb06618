"""One stock client for each protocol, with its library's own settings, behind one signature.

Each is a generator of 24 kHz PCM that reads only as fast as it is iterated, and hangs up when it is closed.
"""

import base64
import contextlib
import io
import json
import socket
from urllib.parse import quote

import grpc
import httpx
import websockets.exceptions
import websockets.sync.client
from wyoming.event import read_event, write_event
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice

from legato.transport.rpc import error_from_rpc
from legato.v1 import speech_pb2 as pb
from legato.v1.speech_pb2_grpc import SpeechStub
from tests.support.api import PATIENCE_S, SPEECH, TRUSTED

RATE = 24_000
BYTES_PER_S = 2 * RATE
SEEDED = {"stage": {"default_sampling_params": {"seed": 1}}}
"""For `serve_pipeline`: not every protocol can send a seed."""
_PIECE_BYTES = 4800


class ListenerError(Exception):
    """`status` is HTTP's number for the error, or None if the connection broke without one."""

    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = 400 if status == 422 else status  # ElevenLabs' number for it


def bearer(key):
    return {"Authorization": f"Bearer {key}"} if key else {}


def cartesia_fields(voice="default", **fields):
    output_format = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": RATE}
    return {"model_id": "sonic-3", "voice": voice, "output_format": output_format, **fields}


def socket_url(server, path):
    return f"ws{server.http_url.removeprefix('http')}{path}"


def wyoming_address(server):
    return "127.0.0.1", int(server.await_log(r"Wyoming is on \S+:(\d+)")[1])


def over_grpc(server, text, key=None, voice="default"):
    request = pb.SynthesizeRequest(text=text, options={"voice": voice, "format": {"sample_rate": RATE}})
    with grpc.insecure_channel(server.grpc_address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
        metadata = [(name.lower(), value) for name, value in bearer(key).items()]
        try:
            for message in SpeechStub(channel).Synthesize(request, metadata=metadata):
                yield message.audio.data
        except grpc.RpcError as failure:
            error = error_from_rpc(failure)
            raise ListenerError(error.http_status, error.message) from None


@contextlib.contextmanager
def _post(server, path, fields, key, headers=bearer):
    url = server.http_url + path
    try:
        with httpx.stream(
            "POST", url, json=fields, headers=headers(key), timeout=PATIENCE_S, verify=TRUSTED
        ) as response:
            if response.status_code != 200:
                raise ListenerError(response.status_code, response.read().decode())
            yield response
    except httpx.TransportError as error:
        raise ListenerError(None, repr(error)) from None


def _events(response):
    return (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))


def over_http(server, text, key=None, voice="default"):
    fields = {"input": text, "voice": voice, "response_format": "pcm", "sample_rate": RATE}
    with _post(server, SPEECH, fields, key) as response:
        yield from response.iter_bytes(_PIECE_BYTES)


def as_a_whole_file(server, text, key=None, voice="default"):
    with _post(server, SPEECH, {"input": text, "voice": voice, "sample_rate": RATE}, key) as response:
        for index, data in enumerate(response.iter_bytes(_PIECE_BYTES)):
            yield data if index else data[44:]


def over_sse(server, text, key=None, voice="default"):
    fields = {"input": text, "voice": voice, "response_format": "pcm", "sample_rate": RATE, "stream": True}
    with _post(server, SPEECH, fields, key) as response:
        for event in _events(response):
            if error := event.get("error"):
                raise ListenerError(error["code"], error["message"])
            yield base64.b64decode(event.get("audio", ""))


def over_cartesia_bytes(server, text, key=None, voice="default"):
    with _post(server, "/tts/bytes", cartesia_fields(voice, transcript=text), key) as response:
        yield from response.iter_bytes(_PIECE_BYTES)


def _cartesia_audio(events):
    for event in events:
        if event["type"] == "error":
            raise ListenerError(event["status_code"], event["message"])
        if event["done"]:
            return
        yield base64.b64decode(event.get("data", ""))
    raise ListenerError(None, "no `done` came")


def over_cartesia_sse(server, text, key=None, voice="default"):
    with _post(server, "/tts/sse", cartesia_fields(voice, transcript=text), key) as response:
        yield from _cartesia_audio(_events(response))


@contextlib.contextmanager
def _connect(server, path, key, headers=bearer):
    url = socket_url(server, path)
    try:
        with websockets.sync.client.connect(
            url, additional_headers=headers(key), open_timeout=PATIENCE_S, close_timeout=0.1
        ) as connection:
            yield connection
    except websockets.exceptions.InvalidStatus as error:
        raise ListenerError(error.response.status_code, error.response.body.decode()) from None
    except websockets.exceptions.ConnectionClosed as error:
        raise ListenerError(None, repr(error)) from None


def over_websocket(server, text, key=None, voice="default"):
    config = {"voice": voice, "response_format": "pcm", "sample_rate": RATE, "stream_audio": True}
    with _connect(server, f"{SPEECH}/stream", key) as connection:
        connection.send(json.dumps({"type": "session.config", **config}))
        with contextlib.suppress(websockets.exceptions.ConnectionClosed):  # an error may say why
            connection.send(json.dumps({"type": "input.text", "text": text}))
            connection.send(json.dumps({"type": "input.done"}))
        while True:
            if isinstance(frame := connection.recv(PATIENCE_S), bytes):
                yield frame
            elif (event := json.loads(frame))["type"] == "error":
                raise ListenerError(event["code"], event["message"])
            elif event["type"] == "session.done":
                return


def over_cartesia_websocket(server, text, key=None, voice="default"):
    with _connect(server, "/tts/websocket", key) as connection:
        connection.send(json.dumps(cartesia_fields(voice, context_id="one", transcript=text)))
        yield from _cartesia_audio(map(json.loads, connection))


def _xi_api_key(key):
    return {"xi-api-key": key} if key else {}


def over_elevenlabs(server, text, key=None, voice="default"):
    path = f"/v1/text-to-speech/{quote(voice or 'default')}/stream?output_format=pcm_{RATE}"
    with _post(server, path, {"text": text}, key, _xi_api_key) as response:
        yield from response.iter_bytes(_PIECE_BYTES)


def over_elevenlabs_websocket(server, text, key=None, voice="default"):
    """With the key in the first message."""
    path = f"/v1/text-to-speech/{quote(voice or 'default')}/multi-stream-input?output_format=pcm_{RATE}"
    with _connect(server, path, None) as connection:
        connection.send(json.dumps({"context_id": "one", "text": " ", **_xi_api_key(key)}))
        with contextlib.suppress(websockets.exceptions.ConnectionClosed):  # an error may say why
            connection.send(json.dumps({"context_id": "one", "text": text, "close_context": True}))
        while not (event := json.loads(connection.recv(PATIENCE_S))).get("isFinal"):
            if "error" in event:
                raise ListenerError(event["code"], event["message"])
            yield base64.b64decode(event["audio"])


def _token(key):
    return {"Authorization": f"Token {key}"} if key else {}


def over_deepgram(server, text, key=None, voice="default"):
    path = f"/v1/speak?encoding=linear16&container=none&model={quote(voice)}"
    with _post(server, path, {"text": text}, key, _token) as response:
        yield from response.iter_bytes(_PIECE_BYTES)


def over_deepgram_websocket(server, text, key=None, voice="default"):
    with _connect(server, f"/v1/speak?model={quote(voice)}", key, _token) as connection:
        with contextlib.suppress(websockets.exceptions.ConnectionClosed):  # an error may say why
            connection.send(json.dumps({"type": "Speak", "text": text}))
            connection.send(json.dumps({"type": "Flush"}))
        while True:
            if isinstance(frame := connection.recv(PATIENCE_S), bytes):
                yield frame
            elif (event := json.loads(frame))["type"] == "Error":
                raise ListenerError(event["status_code"], event["description"])
            elif event["type"] == "Flushed":
                return


def over_wyoming(server, text, key=None, voice="default"):
    """As Home Assistant streams. Its audio is at the model's rate."""
    named = SynthesizeVoice(voice)
    with socket.create_connection(wyoming_address(server), PATIENCE_S) as link, link.makefile("rb") as file:
        request = io.BytesIO()  # in one write, since an error closes the connection
        for message in (SynthesizeStart(named), SynthesizeChunk(text), Synthesize(text), SynthesizeStop()):
            write_event(message.event(), request)
        link.sendall(request.getvalue())
        while event := read_event(file):
            if event.type == "error":
                raise ListenerError(int(event.data["code"]), event.data["text"])
            if event.type == "synthesize-stopped":
                return
            yield event.payload or b""
    raise ListenerError(None, "the connection closed")


LISTENERS = {
    listener.__name__: listener
    for listener in (
        *(over_grpc, over_http, over_sse, as_a_whole_file, over_websocket),
        *(over_cartesia_bytes, over_cartesia_sse, over_cartesia_websocket, over_wyoming),
        *(over_elevenlabs, over_elevenlabs_websocket, over_deepgram, over_deepgram_websocket),
    )
}
