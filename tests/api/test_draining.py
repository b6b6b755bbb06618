"""A stopping gateway sends its clients elsewhere, and loses none of their speech."""

import contextlib
import http.client
import signal
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from legato import Client, UnavailableError
from tests.support.api import (
    PATIENCE_S,
    SPEECH,
    CartesiaSocket,
    Socket,
    body,
    cartesia_audio,
    http_client,
    kinds,
    only,
)
from tests.support.deployments import FAKE_ENV, deploy_file, serve_pipeline
from tests.support.listeners import LISTENERS, SEEDED, ListenerError, over_http
from tests.support.nginx import documented_blocks, nginx
from tests.support.servers import address, free_port, start, wait_for
from tests.support.tap import stage

LONG = "This sentence is one of very many that make up a long speech. " * 15
TURN = "Here is one turn. It has two sentences."
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
_GOAWAY = 7


def await_frame(file, kind):
    while (head := file.read(9))[3] != kind:
        file.read(int.from_bytes(head[:3]))
    file.read(int.from_bytes(head[:3]))


def close_code(session):
    with pytest.raises(ConnectionClosed) as closed:
        session.receive()
    return closed.value.rcvd.code


def test_it_finishes_what_is_speaking_and_lets_go_of_the_rest():
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(
            serve_pipeline("fake", "--wyoming-port", 0, **SEEDED, limits={"drain_timeout_s": 200})
        )
        expected = b"".join(over_http(server, LONG))
        running = [stack.enter_context(contextlib.closing(hear(server, LONG))) for hear in LISTENERS.values()]
        starts = [next(filter(None, pieces)) for pieces in running]

        kept = stack.enter_context(contextlib.closing(http.client.HTTPConnection(*address(server.http_url))))
        kept.request("GET", "/health")
        kept.getresponse().read()
        channel = stack.enter_context(socket.create_connection(address(server.grpc_address), PATIENCE_S))
        channel.sendall(_HTTP2_PREFACE)
        frames = stack.enter_context(channel.makefile("rb"))
        await_frame(frames, kind=4)
        idle, speaking, cartesia = (
            stack.enter_context(kind(server)) for kind in (Socket, Socket, CartesiaSocket)
        )
        for session in (idle, speaking):
            session.send("session.config")
        speaking.send("input.text", text="Half of it. And")
        speaking.until("audio.done")
        arriving = stack.enter_context(socket.create_connection(address(server.http_url), PATIENCE_S))
        assert httpx.get(f"{server.http_url}/health").status_code == 200  # so `arriving` has been accepted

        server.process.send_signal(signal.SIGTERM)
        assert kept.sock.recv(1) == b""
        arriving.sendall(b"GET /health HTTP/1.1\r\nHost: legato\r\n\r\n")
        assert arriving.recv(12) == b"HTTP/1.1 503"
        await_frame(frames, _GOAWAY)
        channel.shutdown(socket.SHUT_RDWR)
        health = httpx.get(f"{server.http_url}/health")
        assert (health.status_code, health.headers["connection"]) == (503, "close")
        assert (idle.receive()["retryable"], close_code(idle)) == (True, 1012)
        assert (cartesia.receive()["retryable"], close_code(cartesia)) == (True, 1001)
        for name, listener in LISTENERS.items():
            with pytest.raises(ListenerError) as refused:
                list(listener(server, TURN))
            assert refused.value.status == 503, name

        done = speaking.say(" the rest.")[-1]
        assert (done["outcome"], done["total_sentences"]) == ("complete", 2)
        assert (speaking.receive()["code"], close_code(speaking)) == (503, 1012)
        with ThreadPoolExecutor(len(running)) as pool:
            heard = [start + rest for start, rest in zip(starts, pool.map(b"".join, running), strict=True)]
        assert [audio == expected for audio in heard] == [True] * len(LISTENERS)
        assert server.process.wait(60) == 0
        assert "Traceback" not in server.log


class ToldToReopen(Exception):
    pass


def http_turns(proxy):
    with http_client(proxy) as client:
        while True:
            yield body(client.post(SPEECH, json={"input": TURN, "response_format": "pcm"}))


def until_done(session, kind):
    frames = [session.receive()]
    while kinds(frames)[-1] not in (kind, "error"):
        frames.append(session.receive())
    if errors := only("error", frames):
        assert len(frames) == 1 and errors[0]["retryable"], "it was cut in the middle of a turn"
        raise ToldToReopen
    return frames


def websocket_turns(proxy):
    with Socket(proxy) as session:
        while True:
            with contextlib.suppress(ConnectionClosed):
                session.send("session.config", response_format="pcm", stream_audio=True)
                session.send("input.text", text=TURN)
                session.send("input.done")
            yield b"".join(only("bytes", until_done(session, "session.done")))


def cartesia_turns(proxy):
    with CartesiaSocket(proxy) as session:
        while True:
            with contextlib.suppress(ConnectionClosed):
                session.push("turn", TURN)
            yield cartesia_audio(until_done(session, "done"))


def grpc_turns(proxy):
    with Client(proxy.grpc_address) as client, client.live() as live:
        while True:
            heard = b""
            try:
                live.push(TURN)
                live.flush()
                for chunk in live.until_flushed():
                    heard += chunk.pcm
            except UnavailableError:
                assert not heard, "it was cut in the middle of a turn"
                raise ToldToReopen from None
            yield heard


@pytest.mark.slow
def test_a_stream_that_never_falls_silent_is_let_go_after_a_flush():
    with serve_pipeline("fake", limits={"drain_timeout_s": 8}) as server:
        turns = grpc_turns(server)
        whole = len(next(turns))
        server.process.terminate()
        with pytest.raises(ToldToReopen):
            for heard in turns:
                assert len(heard) == whole
        assert server.process.wait(60) == 0
        assert "before the stream had finished" not in server.log


@pytest.mark.slow
def test_restarting_two_gateways_in_turn_behind_nginx_loses_no_turn(tmp_path):
    def converse(turns):
        lengths = set()
        while not finished.is_set():
            with contextlib.suppress(ToldToReopen), contextlib.closing(turns(proxy)) as stream:
                while not finished.is_set():
                    lengths.add(len(next(stream)))
                    spoken[turns] += 1
                    time.sleep(0.05)
                continue
            reopened[turns] += 1
        return lengths

    def await_turns():
        before = spoken.copy()
        wait_for(lambda: all(call.done() or spoken[kind] > before[kind] + 4 for kind, call in calls), "turns")

    def start_gateway(number):
        own = ("--http-port", ports[f"10.0.0.{number}:8000"], "--grpc-port", ports[f"10.0.0.{number}:50051"])
        wiring = ("--talker", talker.address, "--code2wav", code2wav.address)
        return stack.enter_context(start("gateway", deploy, *wiring, *own, env=FAKE_ENV))

    names = [f"{host}{port}" for host in ("10.0.0.1:", "10.0.0.2:", "listen ") for port in (8000, 50051)]
    ports = {name: free_port() for name in names}
    config = documented_blocks()[1].replace("include legato-proxy.conf;", documented_blocks()[0])
    config = config.replace("proxy_pass http://127.0.0.1:8000;", "proxy_pass http://legato;")
    for name, port in ports.items():
        assert name in config
        config = config.replace(name, f"{'listen ' * name.startswith('listen')}127.0.0.1:{port}")
    proxy = SimpleNamespace(
        http_url=f"http://127.0.0.1:{ports['listen 8000']}", grpc_address=f"127.0.0.1:{ports['listen 50051']}"
    )
    deploy = deploy_file(tmp_path, "fake", options={"step_s": 0.02})
    spoken, reopened, finished = Counter(), Counter(), threading.Event()
    sockets = [websocket_turns, cartesia_turns, grpc_turns]
    with contextlib.ExitStack() as stack:
        talker, code2wav = (stack.enter_context(stage(name)) for name in ("talker", "code2wav"))
        gateways = [gateway.await_ready() for gateway in [start_gateway(1), start_gateway(2)]]
        stack.enter_context(nginx(config, ports["listen 8000"], tmp_path))
        pool = stack.enter_context(ThreadPoolExecutor(8))
        try:
            calls = [(kind, pool.submit(converse, kind)) for kind in [http_turns, *sockets] * 2]
            for number, gateway in enumerate(gateways, 1):
                await_turns()
                gateway.process.terminate()
                assert gateway.process.wait(60) == 0
                assert "Traceback" not in gateway.log
                start_gateway(number).await_ready()
            await_turns()
        finally:
            finished.set()
        assert [len(call.result()) for _, call in calls] == [1] * len(calls), "every turn is whole"
    assert min(reopened[kind] for kind in sockets) >= 2
