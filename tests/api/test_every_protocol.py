"""What must hold whichever protocol a client speaks."""

import contextlib

import pytest
from starlette.routing import Route, WebSocketRoute

from legato import AuthenticationError, Client
from legato.deploy import load_plan
from legato.transport.launch import GatewayLaunch
from legato_gateway.api.app import create_app
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.gateway import Gateway
from tests.support.api import SPEECH, CartesiaSocket, Socket, await_no_streams, http_client, kinds, refusal
from tests.support.gateways import ACME as KEY
from tests.support.gateways import reconfigured
from tests.support.listeners import LISTENERS, ListenerError, over_grpc, over_http
from tests.support.servers import wait_for

TEXT = "It costs **$5**, she said, and left. Bye!"
LONG = "This sentence is one of very many that make up a long speech. " * 15
every_protocol = pytest.mark.parametrize("listener", LISTENERS.values())
STREAMING = [listener for name, listener in LISTENERS.items() if name != "as_a_whole_file"]


@pytest.fixture(scope="module")
def strict(keyed_server):
    limits = {"max_text_chars": 7000, "max_reference_bytes": 1000, "max_open_streams": 2}
    with reconfigured(keyed_server, limits=limits) as server:
        yield server


def failure(pieces):
    with pytest.raises(ListenerError) as raised:
        list(pieces)
    return raised.value.status


@every_protocol
def test_one_seed_gives_one_audio(fake_server, listener):
    assert b"".join(listener(fake_server, TEXT)) == b"".join(over_grpc(fake_server, TEXT))


@every_protocol
def test_errors_keep_their_kind(strict, listener):
    assert failure(listener(strict, TEXT, KEY, voice="nobody")) == 404
    assert failure(listener(strict, "a " * 3501, KEY)) == 400
    assert failure(listener(strict, "It said nope.", KEY)) == 500
    assert failure(listener(strict, "One is fine. " * 20 + "It said nope.", KEY)) in (500, None)


@pytest.mark.parametrize("number", ["NaN", "[-Infinity]", "1e999"])
def test_a_number_that_is_not_finite_does_not_reach_the_model(client, number):
    reply = client.post(
        "/v1/audio/speech", content=f'{{"input": "Hi.", "extra_params": {{"timed": {number}}}}}'
    )
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, "extra_params")


def test_every_route_is_guarded_unless_it_is_listed_as_open(strict, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    plan = load_plan("piper")
    app = create_app(Gateway(plan, Fleet(plan, (), (), None)), GatewayLaunch())
    paths = {route.path for route in app.routes if isinstance(route, Route | WebSocketRoute)}
    with http_client(strict) as client:
        open_paths = {path for path in [*paths, "/added-later"] if client.get(path).status_code != 401}
    assert len(paths) > 15
    assert open_paths == {"/", "/health", "/metrics", "/openapi.json"}


@pytest.mark.parametrize("path", [SPEECH, "/tts/bytes", "/tts/sse", "/access-token", f"/openwebui{SPEECH}"])
def test_a_body_is_bounded(strict, path):
    with http_client(strict) as client:
        assert refusal(client.post(path, content=bytes(200_000), headers={"X-API-Key": KEY})) == (413, None)


def test_a_token_is_no_key_to_grpc(strict):
    with http_client(strict, KEY) as client:
        token = client.post("/access-token").json()["token"]
    with Client(strict.grpc_address, api_key=token) as sdk, pytest.raises(AuthenticationError):
        sdk.voices()


@pytest.mark.parametrize("listener", STREAMING)
def test_hanging_up_frees_the_stream(fake_server, listener):
    before = fake_server.metrics()("legato_requests_total", outcome="cancelled")
    with contextlib.closing(listener(fake_server, LONG * 100)) as pieces:
        next(filter(None, pieces))
    await_no_streams(fake_server)
    assert fake_server.metrics()("legato_requests_total", outcome="cancelled") == before + 1


def test_a_full_server_refuses_new_streams_but_not_a_sockets_next_turn(strict):
    def served():
        with contextlib.suppress(ListenerError):
            return b"".join(over_http(strict, "Hi.", KEY))

    with Socket(strict, KEY) as openai, CartesiaSocket(strict, KEY) as cartesia:
        openai.send("session.config")
        for turn in ("first", "later"):
            assert openai.say("Hello.")[-1]["outcome"] == "complete"
            cartesia.push(turn, "Hello.")
            assert set(kinds(cartesia.until("done"))) == {"chunk", "done"}
            assert {failure(listener(strict, TEXT, KEY)) for listener in LISTENERS.values()} == {429}

        cartesia.push("interrupted", LONG, more=True)
        cartesia.until("chunk")
        cartesia.push("overlapping", "Hello.")
        error = cartesia.until("error")[-1]
        assert (error["context_id"], error["status_code"]) == ("overlapping", 429)
        cartesia.cancel("interrupted")
        cartesia.push("next", "Hello.")
        assert "error" not in kinds(cartesia.until("done"))
    wait_for(served, "the sockets' places to be freed")
