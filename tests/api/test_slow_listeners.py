"""Clients that read at the speed of playback. LISTEN_S=240 has them do so to the very end."""

import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import Socket, await_no_streams
from tests.support.gateways import reconfigured
from tests.support.listeners import BYTES_PER_S, LISTENERS, over_http

FIVE_SECONDS = "This sentence is one of very many that make up four minutes of speech. "
FOUR_MINUTES = FIVE_SECONDS * 48
LISTEN_S = float(os.environ.get("LISTEN_S", 65))
"""Long enough for either end's ping to go unanswered, were it stuck behind the audio."""


@pytest.fixture
def impatient(fake_server):
    with reconfigured(fake_server, limits={"idle_timeout_s": 1}) as server:
        yield server


def play(pieces, seconds):
    """Takes the first `seconds` of audio at the speed of playback."""
    heard, began = bytearray(), None
    for pcm in pieces:
        began = began or time.monotonic()
        heard += pcm
        time.sleep(max(0, began + min(seconds, len(heard) / BYTES_PER_S) - time.monotonic()))
        if len(heard) >= seconds * BYTES_PER_S:
            break
    return heard


@pytest.mark.parametrize(
    ("total_s", "seconds"), [(40, 3), pytest.param(240, LISTEN_S, marks=pytest.mark.slow)]
)
def test_speech_arrives_whole_on_every_protocol(impatient, total_s, seconds):
    def listen(listener):
        pieces = listener(impatient, text)
        try:
            return "whole" if play(pieces, seconds) + b"".join(pieces) == expected else "changed"
        except Exception as error:
            return repr(error)

    text = FIVE_SECONDS * (total_s // 5)
    expected = b"".join(over_http(impatient, text))
    assert len(expected) > total_s * BYTES_PER_S
    with ThreadPoolExecutor(len(LISTENERS)) as pool:
        results = dict(zip(LISTENERS, pool.map(listen, LISTENERS.values()), strict=True))
    assert results == dict.fromkeys(LISTENERS, "whole")


@pytest.mark.parametrize(
    "protocol", ["over_http", "over_websocket", "over_cartesia_websocket", "over_wyoming"]
)
def test_little_is_made_ahead_of_a_listener(fake_server, protocol):
    def made_s():
        return fake_server.metrics()("legato_audio_seconds_total")

    before_s = made_s()
    with contextlib.closing(LISTENERS[protocol](fake_server, FOUR_MINUTES)) as pieces:
        play(pieces, 0.5)
        assert made_s() - before_s < 35
    await_no_streams(fake_server)


def test_hanging_up_on_audio_that_waits_is_no_error(fake_server):
    """The server's log is checked for tracebacks after every test."""

    def hang_up(listener):
        with contextlib.closing(listener(fake_server, FOUR_MINUTES)) as pieces:
            play(pieces, 0.5)

    with ThreadPoolExecutor(len(LISTENERS)) as pool:
        list(pool.map(hang_up, LISTENERS.values()))
    await_no_streams(fake_server)


def test_a_socket_is_idle_only_once_its_audio_has_played(impatient):
    with Socket(impatient) as socket:
        socket.send("session.config", response_format="pcm")
        socket.say("This takes about three seconds to play.")
        time.sleep(1.5)
        assert socket.say("Yes.")[-1]["outcome"] == "complete"
        assert socket.receive()["code"] == 408
