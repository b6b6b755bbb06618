"""Connections that send nothing, too much, or what only some HTTP libraries send."""

import contextlib
import json
import resource
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import httptools  # noqa: F401 - uvicorn would choose it, and lose the body of an upgrade request
import httpx
import pytest

from tests.support import servers
from tests.support.api import SPEECH, VOICES, Socket, body, http_client, refusal
from tests.support.certificates import self_signed
from tests.support.deployments import serve_pipeline
from tests.support.listeners import SEEDED, ListenerError, over_grpc, over_http, wyoming_address
from tests.support.servers import address

LONG = "This sentence is one of very many that make up a long speech. " * 25


@contextlib.contextmanager
def descriptor_limits(soft, hard):
    """Servers that start inside have these limits."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(servers, "LEGATO", ["prlimit", f"--nofile={soft}:{hard}", *servers.LEGATO])
        yield


@pytest.fixture(scope="module")
def cramped():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    with descriptor_limits(256, 1024), serve_pipeline("fake", "--wyoming-port", 0, **SEEDED) as server:
        yield server


@contextlib.contextmanager
def silent_connections(target, count):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(socket.create_connection(target, 30)) for _ in range(count)]


def test_the_soft_limit_is_raised(cramped):
    assert cramped.children("gateway")[0].rlimit(resource.RLIMIT_NOFILE) == (1024, 1024)


@pytest.mark.parametrize("port", ["http", "wyoming", pytest.param("grpc", marks=pytest.mark.slow)])
def test_eleven_hundred_silent_connections_keep_nobody_out(cramped, port):
    def served(listener):
        with contextlib.suppress(ListenerError):
            return b"".join(listener(cramped, "Hello."))
        time.sleep(0.5)
        return None

    expected = b"".join(over_http(cramped, LONG))
    running = [listener(cramped, LONG) for listener in (over_http, over_grpc)]
    starts = [next(pieces) for pieces in running]
    targets = {"http": address(cramped.http_url), "grpc": address(cramped.grpc_address)}
    with silent_connections(targets.get(port) or wyoming_address(cramped), 1100):
        for listener in (over_http, over_grpc):
            servers.wait_for(lambda listener=listener: served(listener), "a new request to be served", 20)
            assert cramped.children("gateway")[0].num_fds() < 900
        for start, pieces in zip(starts, running, strict=True):
            assert start + b"".join(pieces) == expected


@pytest.mark.slow
def test_a_connection_with_no_request_is_closed_after_ten_seconds(cramped, tmp_path):
    def lasts_s(target, sends):
        began = time.monotonic()
        with socket.create_connection(target, 25) as connection, contextlib.suppress(ConnectionError):
            connection.sendall(sends)
            while connection.recv(4096):
                pass
        return time.monotonic() - began

    cert, key = self_signed(tmp_path)
    with (
        serve_pipeline("fake", "--tls-cert", cert, "--tls-key", key) as secure,
        ThreadPoolExecutor(8) as pool,
    ):
        cases = [
            *((address(server.http_url), b"") for server in (cramped, secure)),
            *((address(server.grpc_address), b"") for server in (cramped, secure)),
            (address(cramped.http_url), b"POST /v1/audio/speech HTTP/1.1\r\nHost: te"),
            (wyoming_address(cramped), b""),
        ]
        with httpx.Client(verify=ssl.create_default_context(cafile=cert)) as kept:
            first = kept.get(f"{secure.http_url}/health").extensions["network_stream"]
            times = list(pool.map(lambda case: lasts_s(*case), cases))
            assert first.get_extra_info("is_readable") is False, "a connection that was used stays open"
    assert [9 < seconds < 20 for seconds in times] == [True] * len(cases), times


def test_an_offer_to_upgrade_to_h2c_is_passed_over(cramped):
    as_java_sends = {
        "Connection": "Upgrade, HTTP2-Settings",
        "Upgrade": "h2c",
        "HTTP2-Settings": "AAEAAEAAAAIAAAABAAMAAABkAAQBAAAAAAUAAEAA",
    }
    with http_client(cramped) as client:
        plain = body(client.post(SPEECH, json={"input": "Hello."}))
        for _ in range(2):
            assert body(client.post(SPEECH, json={"input": "Hello."}, headers=as_java_sends)) == plain
    assert "upgrade" not in cramped.log.lower()


@pytest.mark.parametrize("item", [b"0,", b"[],", b"[[[[[[[[]]]]]]]],", b'{"a":1},'])
def test_millions_of_values_are_refused_unparsed(cramped, item):
    """Were it parsed, the answer would be speech: the field is one that is ignored."""
    content = b'{"input": "Hi.", "transcript": "Hi.", "unknown": [%s0]}' % (item * (15_000_000 // len(item)))
    with http_client(cramped) as client:
        for route in (SPEECH, f"{SPEECH}/batch", "/tts/bytes"):
            response = client.post(route, content=content)
            assert refusal(response) == (413, None)
            assert "values" in response.text
    with Socket(cramped) as session:
        session.raw.send(content.replace(b"{", b'{"type": "session.config", ', 1).decode())
        assert session.receive()["code"] == 413


def test_a_text_of_nothing_but_commas_is_not_taken_for_values(cramped):
    with http_client(cramped) as client:
        response = client.post(SPEECH, content=json.dumps({"input": ",[{" * 33_333, "voice": "nobody"}))
    assert refusal(response) == (404, "voice")


def test_a_temporary_folder_with_no_room_is_named(cramped):
    """The limit on a file's size fails a write as a full disk does, and needs no mount."""
    gateway = cramped.children("gateway")[0]
    before = gateway.rlimit(resource.RLIMIT_FSIZE)
    gateway.rlimit(resource.RLIMIT_FSIZE, (1 << 20, before[1]))
    try:
        with http_client(cramped) as client:
            whole = client.post(SPEECH, json={"input": LONG})
            batch = client.post(f"{SPEECH}/batch", json={"items": [{"input": LONG}, {"input": "Hi."}]}).json()
            upload = client.post(
                VOICES, data={"name": "ama", "consent": "yes"}, files={"audio_sample": bytes(3 << 20)}
            )
            assert body(client.post(SPEECH, json={"input": LONG, "stream_format": "audio"}))
    finally:
        gateway.rlimit(resource.RLIMIT_FSIZE, before)
    assert refusal(whole) == refusal(upload) == (503, None)
    assert "temporary folder" in whole.text and "temporary folder" in upload.text
    assert [result.get("code") for result in batch["results"]] == [503, None]
    assert "Traceback" not in cramped.log
