"""The HTTP target against a server that is not Legato."""

import asyncio
import json
import struct
import threading
from contextlib import aclosing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from legato import ConfigurationError, NotFoundError, OverloadedError, UnavailableError
from legato.bench import HttpTarget

HEADER = (
    b"RIFF\xff\xff\xff\xffWAVELIST\3\0\0\0abc\0fmt "
    + struct.pack("<IHHIIHH", 16, 1, 1, 24_000, 48_000, 2, 16)
    + b"data\xff\xff\xff\xff"
)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen = (self.path, self.headers["Authorization"], body)
        self.close_connection = True
        self.server.answer(self)

    def send(self, status, *pieces, headers=()):
        """An empty piece ends the body."""
        self.send_response(status)
        for header in (("Transfer-Encoding", "chunked"), *headers):
            self.send_header(*header)
        self.end_headers()
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


async def collect(target):
    return [pcm async for pcm in target.speak("Hi.")]


@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/audio/speech"])
async def test_wav_that_is_cut_anywhere_gives_whole_samples(server, suffix):
    server.answer = lambda handler: handler.send(200, HEADER[:7], HEADER[7:] + b"a", b"abbc", b"c", b"")
    audio = await collect(HttpTarget(server.url + suffix, {"voice": "v"}, api_key="k"))
    assert b"".join(pcm.data for pcm in audio) == b"aabbcc"
    assert {(pcm.sample_rate, len(pcm.data) % 2) for pcm in audio} == {(24_000, 0)}
    body = {"input": "Hi.", "voice": "v", "response_format": "wav", "stream_format": "audio"}
    assert server.seen == ("/v1/audio/speech", "Bearer k", body)


async def test_audio_is_passed_on_as_it_comes_and_leaving_hangs_up(server):
    hung_up = threading.Event()

    def answer(handler):
        handler.send(200, HEADER, b"aa")
        handler.rfile.read()
        hung_up.set()

    server.answer = answer
    async with aclosing(HttpTarget(server.url).speak("Hi.")) as audio:
        assert (await anext(audio)).data == b"aa"
    assert await asyncio.to_thread(hung_up.wait, 60)


async def test_a_429_is_a_refusal_with_its_hint(server):
    hints = [("Retry-After", "2"), ("retry-after-ms", "1250")]
    server.answer = lambda handler: handler.send(429, b"busy", b"", headers=hints)
    with pytest.raises(OverloadedError, match="busy") as raised:
        await collect(HttpTarget(server.url))
    assert raised.value.retry_after_s == 1.25


@pytest.mark.parametrize(
    ("status", "pieces", "kind", "message"),
    [
        (404, [b'{"error": {"message": "no voice"}}', b""], NotFoundError, "^HTTP 404: no voice$"),
        (200, [HEADER, b"aa"], UnavailableError, "failed"),
        (200, [HEADER[:14], b""], UnavailableError, "failed"),
        (200, [b"ID3 and so on", b""], ConfigurationError, "not streamed WAV"),
    ],
)
async def test_faults_are_errors(server, status, pieces, kind, message):
    server.answer = lambda handler: handler.send(status, *pieces)
    with pytest.raises(kind, match=message):
        await collect(HttpTarget(server.url))


async def test_a_port_that_is_not_http_is_named(server):
    server.answer = lambda handler: handler.wfile.write(b"\0\0\x18\4\0\0\0\0\0")
    with pytest.raises(ConfigurationError, match="does not speak HTTP"):
        await collect(HttpTarget(server.url))
