"""Any OpenAI-style speech server, as a target."""

import asyncio
import http.client
import json
import socket
import ssl
import struct
import threading
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlsplit

from legato.bench.target import Pcm
from legato.errors import ConfigurationError, LegatoError, SynthesisError, UnavailableError

_ROUTE = "/v1/audio/speech"
_CONNECT_TIMEOUT_S = 5.0
_BY_STATUS = {kind.http_status: kind for kind in LegatoError.__subclasses__()} | {500: SynthesisError}


class HttpTarget:
    """Asks for streamed WAV, which such servers share and whose header states the rate.

    Each request blocks a thread of its own in `http.client`, so that a bare install needs no HTTP library.
    """

    def __init__(
        self,
        url: str,
        body: Mapping[str, Any] | None = None,
        *,
        api_key: str | None = None,
        ca_file: str | None = None,
    ) -> None:
        self._url = url
        try:
            parts = urlsplit(url)
            self._host, self._port = parts.hostname or "", parts.port
            self._tls = ssl.create_default_context(cafile=ca_file) if parts.scheme == "https" else None
        except (ValueError, OSError) as error:
            raise ConfigurationError(f"cannot use {url}: {error}") from error
        if not self._host:
            raise ConfigurationError(f"cannot use {url}: it names no host")
        self._path = parts.path.rstrip("/").removesuffix(_ROUTE).removesuffix("/v1") + _ROUTE
        self._body = {"response_format": "wav", "stream_format": "audio", **(body or {})}
        self._headers = {"Content-Type": "application/json"}
        if api_key:
            self._headers["Authorization"] = f"Bearer {api_key}"

    async def speak(self, text: str) -> AsyncGenerator[Pcm, None]:
        loop = asyncio.get_running_loop()
        inbox: asyncio.Queue[Pcm | LegatoError | None] = asyncio.Queue()
        hangup = _Hangup()

        def post(item: Pcm | LegatoError | None) -> None:
            with suppress(RuntimeError):  # the loop has closed, so nobody is listening
                loop.call_soon_threadsafe(inbox.put_nowait, item)

        threading.Thread(target=self._fetch, args=(text, hangup, post), daemon=True).start()
        try:
            while (item := await inbox.get()) is not None:
                if isinstance(item, LegatoError):
                    raise item
                yield item
        finally:
            hangup.trigger()

    def _fetch(self, text: str, hangup: "_Hangup", post: Callable[[Pcm | LegatoError | None], None]) -> None:
        try:
            with closing(self._connection()) as connection:
                connection.connect()
                connection.sock.settimeout(None)
                hangup.attach(connection.sock)
                connection.request(
                    "POST", self._path, json.dumps({**self._body, "input": text}), self._headers
                )
                with connection.getresponse() as response:
                    if response.status != http.client.OK:
                        raise _error_of(response)
                    for pcm in _read_wav(response):
                        post(pcm)
        except LegatoError as error:
            post(error)
        except http.client.RemoteDisconnected:
            post(UnavailableError(f"{self._url} closed the connection without an answer"))
        except (http.client.BadStatusLine, http.client.LineTooLong):
            post(ConfigurationError(f"{self._url} does not speak HTTP; give a gRPC address as host:port"))
        except (OSError, ValueError, struct.error, http.client.HTTPException) as error:
            post(UnavailableError(f"the request to {self._url} failed: {error}"))
        finally:
            post(None)

    def _connection(self) -> http.client.HTTPConnection:
        if self._tls is None:
            return http.client.HTTPConnection(self._host, self._port, timeout=_CONNECT_TIMEOUT_S)
        return http.client.HTTPSConnection(
            self._host, self._port, timeout=_CONNECT_TIMEOUT_S, context=self._tls
        )


class _Hangup:
    """Ends another thread's request, whether or not it has connected yet."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self._triggered = False

    def attach(self, connected: socket.socket) -> None:
        self._socket = connected
        if self._triggered:
            self.trigger()

    def trigger(self) -> None:
        self._triggered = True
        if self._socket is not None:
            with suppress(OSError):  # already closed
                self._socket.shutdown(socket.SHUT_RDWR)


def _read_wav(response: http.client.HTTPResponse) -> Iterator[Pcm]:
    if response.read(12)[8:] != b"WAVE":
        raise ConfigurationError(f"the server sent {response.getheader('Content-Type')}, not streamed WAV")
    channels = rate = bits = 0
    while (section := struct.unpack("<4sI", response.read(8)))[0] != b"data":
        content = response.read(section[1] + section[1] % 2)
        if section[0] == b"fmt ":
            channels, rate, bits = struct.unpack_from("<2xHI6xH", content)
    if (channels, bits) != (1, 16) or not rate:
        raise ConfigurationError(f"expected mono 16-bit audio, not {channels} channels of {bits} bits")
    pending = b""
    while data := response.read1(1 << 18):
        pending += data
        whole = len(pending) & ~1
        yield Pcm(pending[:whole], rate)
        pending = pending[whole:]
    if response.length:
        raise UnavailableError("the connection closed before the end of the audio")


def _error_of(response: http.client.HTTPResponse) -> LegatoError:
    message = response.read(4096).decode(errors="replace")
    with suppress(ValueError, KeyError, TypeError):  # not OpenAI's shape of error: show it as it came
        message = json.loads(message)["error"]["message"]
    retry_after_s = None
    for header, unit_s in (("Retry-After", 1.0), ("Retry-After-Ms", 0.001)):
        with suppress(ValueError):
            retry_after_s = float(response.getheader(header, "")) * unit_s
    kind = _BY_STATUS.get(response.status, SynthesisError)
    return kind(f"HTTP {response.status}: {message}", retry_after_s=retry_after_s)
