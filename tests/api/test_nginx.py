"""Behind real nginx: as it comes, when it speaks HTTP/1.0 to us, and as docs/http.md sets it up."""

import contextlib
from types import SimpleNamespace

import pytest

from tests.support.api import Socket
from tests.support.deployments import serve_pipeline
from tests.support.listeners import LISTENERS, ListenerError, over_http
from tests.support.nginx import documented_blocks, nginx
from tests.support.servers import free_port, wait_for

STOCK = "proxy_pass http://127.0.0.1:8000;"
LONG = "This sentence is one of many that come before the end. " * 10
HTTP_STREAMS = ["over_http", "over_sse", "over_cartesia_bytes", "over_cartesia_sse"]


@contextlib.contextmanager
def proxied(settings, server, folder):
    port, settings = free_port(), settings.replace("http://127.0.0.1:8000", server.http_url)
    with nginx(f"server {{ listen 127.0.0.1:{port}; location / {{ {settings} }} }}", port, folder):
        yield SimpleNamespace(http_url=f"http://127.0.0.1:{port}")


@pytest.fixture(scope="module")
def stock(fake_server, tmp_path_factory):
    with proxied(STOCK, fake_server, tmp_path_factory.mktemp("nginx")) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def configured(fake_server, tmp_path_factory):
    with proxied(documented_blocks()[0], fake_server, tmp_path_factory.mktemp("nginx")) as proxy:
        yield proxy


@pytest.mark.parametrize("proxy", ["stock", "configured"])
@pytest.mark.parametrize("protocol", ["over_http", "over_cartesia_bytes"])
def test_a_failure_in_mid_stream_looks_broken(request, fake_server, proxy, protocol):
    proxy = request.getfixturevalue(proxy)
    assert b"".join(LISTENERS[protocol](proxy, LONG)) == b"".join(over_http(fake_server, LONG))
    pieces = LISTENERS[protocol](proxy, f"{LONG} Then nope.")
    assert next(pieces)
    with pytest.raises(ListenerError):
        list(pieces)


@pytest.mark.slow
def test_a_gateway_that_is_killed_looks_broken(tmp_path):
    with serve_pipeline("fake") as server, proxied(STOCK, server, tmp_path) as proxy:
        pieces = over_http(proxy, LONG * 150)
        next(pieces)
        server.children("gateway")[0].kill()
        with pytest.raises(ListenerError):
            list(pieces)


@pytest.mark.parametrize("proxy", ["stock", "configured"])
@pytest.mark.parametrize("protocol", HTTP_STREAMS)
def test_audio_is_not_buffered(request, fake_server, proxy, protocol):
    """A proxy that buffers takes all 90 minutes from us at once, and the stream ends."""
    before_s = fake_server.metrics()("legato_audio_seconds_total")
    with contextlib.closing(LISTENERS[protocol](request.getfixturevalue(proxy), LONG * 150)) as pieces:
        assert next(pieces)
        made = [None]

        def has_stopped():
            made.append(fake_server.metrics()("legato_audio_seconds_total") - before_s)
            return len(made) > 5 and made[-1] == made[-5]

        wait_for(has_stopped, "the stream to wait for its listener")
    assert made[-1] < 600


@pytest.mark.parametrize("protocol", ["over_websocket", "over_cartesia_websocket", "as_a_whole_file"])
def test_the_documented_configuration_carries_the_other_routes(fake_server, configured, protocol):
    assert b"".join(LISTENERS[protocol](configured, LONG)) == b"".join(over_http(fake_server, LONG))


def test_a_page_of_our_own_origin_opens_a_socket_through_the_proxy(configured):
    with Socket(configured, origin=configured.http_url) as session:
        session.send("session.config")
        assert session.say("Hello.")[-1]["outcome"] == "complete"
