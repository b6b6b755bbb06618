"""Named keys and a client's own request id, on every protocol; and reading the deploy file again."""

import contextlib
import re
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import websockets.sync.client

from legato import AuthenticationError, Client
from legato.v1 import speech_pb2 as pb
from legato.v1.speech_pb2_grpc import SpeechStub
from tests.support import gateways
from tests.support.api import SPEECH, CartesiaSocket, Socket, await_no_streams, http_client, kinds
from tests.support.certificates import self_signed
from tests.support.deployments import FAKE_ENV, deploy_file, voice_clip
from tests.support.gateways import API_KEYS, hang_up
from tests.support.listeners import LISTENERS, ListenerError, over_grpc, over_http, socket_url
from tests.support.servers import serve, wait_for

TEXT = "Here is one turn. It has two sentences."
KEYED = [listener for name, listener in LISTENERS.items() if name != "over_wyoming"]


@pytest.fixture
def server(keyed_server):
    """For a test that changes its settings."""
    yield keyed_server
    assert reload(keyed_server) == "in force"


def reload(server, **keys):
    return gateways.reload(server, **{"api_keys": API_KEYS, **keys})


def status(pieces):
    try:
        list(pieces)
    except ListenerError as error:
        return error.status
    return 200


@pytest.mark.parametrize("listener", KEYED)
def test_a_named_key_is_counted_and_limited(keyed_server, listener):
    def spoken_s():
        return keyed_server.metrics("boss-key")("legato_key_audio_seconds_total", key="acme")

    before_s = spoken_s()
    assert status(listener(keyed_server, TEXT, "acme-key")) == 200
    assert spoken_s() > before_s + 2
    with contextlib.closing(over_http(keyed_server, TEXT * 500, "solo-key")) as holding:
        next(holding)
        assert status(listener(keyed_server, TEXT, "solo-key")) == 429
    await_no_streams(keyed_server)


def test_a_listing_code_lists_its_own_keys_voices_and_does_nothing_else(server):
    with Client(server.grpc_address, api_key="acme-key") as sdk:
        sdk.add_voice("Esi", voice_clip(5))
    with http_client(server, "acme-key") as acme, http_client(server, "solo-key") as solo:
        ours, theirs = (client.get("/openwebui/base-path").json()["base_path"] for client in (acme, solo))
        assert acme.post(f"{ours}/audio/speech", json={"input": "Hi.", "voice": "Esi"}).status_code == 200
        with http_client(server, acme.post("/access-token").json()["token"]) as page:
            assert page.post(f"{ours}/audio/speech", json={"input": "Hi."}).status_code == 200
        with http_client(server) as keyless:
            assert "Esi" in keyless.get(f"{ours}/audio/voices").text
            assert keyless.get(f"{theirs}/audio/voices").json() == {
                "voices": [{"id": "plain", "name": "plain"}]
            }
            assert {"id": "tts-1"} in keyless.get(f"{ours}/audio/models").json()["models"]
            assert keyless.post(f"{ours}/audio/speech", json={"input": "Hi."}).status_code == 401
            assert reload(server, api_keys={"acme": API_KEYS["acme"]}) == "in force"
            assert keyless.get(f"{theirs}/audio/voices").status_code == 401
        acme.delete("/voices/Esi")


def test_a_batch_takes_only_the_streams_that_its_key_has_room_for(keyed_server):
    def statuses():
        reply = client.post(f"{SPEECH}/batch", json={"items": [{"input": "Hi."}] * 10}).json()
        return {result.get("code", 200) for result in reply["results"]}

    with http_client(keyed_server, "solo-key") as client:
        assert statuses() == {200}
        with contextlib.closing(over_http(keyed_server, TEXT * 500, "solo-key")) as holding:
            next(holding)
            logged = len(keyed_server.log)
            assert statuses() == {429}
    await_no_streams(keyed_server)
    assert keyed_server.log[logged:].count(" refused (") < 10


def test_a_key_is_needed_and_each_401_is_counted_but_not_a_scrape_without_a_key(keyed_server):
    before = keyed_server.metrics()("legato_unauthorized_total")
    assert {status(listener(keyed_server, TEXT, key)) for listener in KEYED for key in (None, "wrong")} == {
        401
    }
    assert keyed_server.metrics()("legato_unauthorized_total") == before + 2 * len(KEYED)


def test_a_page_may_send_its_key_as_a_subprotocol(keyed_server):
    url = socket_url(keyed_server, "/v1/speak")
    with websockets.sync.client.connect(url, subprotocols=["token", "acme-key"]) as connection:
        assert connection.subprotocol == "token"
    with pytest.raises(websockets.InvalidStatus, match="401"):
        websockets.sync.client.connect(url, subprotocols=["token", "wrong"])


def test_a_token_counts_against_its_key(keyed_server):
    with http_client(keyed_server, "solo-key") as client:
        token = client.post("/access-token").json()["token"]
    with contextlib.closing(over_http(keyed_server, TEXT * 500, token)) as holding:
        next(holding)
        assert status(over_http(keyed_server, TEXT, "solo-key")) == 429
    await_no_streams(keyed_server)


def test_a_clients_request_id_comes_back_and_is_in_the_log(keyed_server):
    with http_client(keyed_server, "acme-key") as client:
        for name, path, fields in [
            ("openai-1", SPEECH, {"input": "Hi."}),
            ("cartesia-2", "/tts/bytes", {"transcript": "Hi."}),
            ("refused-3", SPEECH, {}),
        ]:
            assert (
                client.post(path, json=fields, headers={"X-Request-Id": name}).headers["x-request-id"] == name
            )
        odd = client.post(SPEECH, json={"input": "Hi."}, headers={"X-Request-Id": b"%s \xe9\t" + b"x" * 500})
        assert odd.headers["x-request-id"] == "%s ??" + "x" * 123
    with grpc.insecure_channel(keyed_server.grpc_address) as channel:
        metadata = [("authorization", "Bearer acme-key"), ("x-request-id", "grpc-4")]
        *_, last = SpeechStub(channel).Synthesize(pb.SynthesizeRequest(text="Hi."), metadata=metadata)
        assert last.finished.request_id == "grpc-4"
    with Socket(keyed_server, "acme-key", headers={"X-Request-Id": "socket-5"}) as session:
        session.send("session.config")
        session.say("Hi.")
    for name in ("openai-1", "cartesia-2", "grpc-4", "socket-5"):
        keyed_server.await_log(f"gateway INFO request {name} complete")


def test_changes_under_traffic_lose_and_change_no_request(server):
    def keep_asking(listener):
        heard = set()
        while not finished.is_set() or not heard:
            heard.add(b"".join(listener(server, TEXT, "acme-key")))
        return heard

    expected, finished = b"".join(over_http(server, TEXT, "acme-key")), threading.Event()
    with ThreadPoolExecutor(len(KEYED)) as pool:
        try:
            calls = [pool.submit(keep_asking, listener) for listener in KEYED[::2]]
            assert status(over_http(server, TEXT, "acme-key", "sam")) == 404
            keys = {"acme": API_KEYS["acme"], "new": {"key": "new-key"}}
            changes = {"api_keys": keys, "voice_aliases": {"sam": "plain"}, "limits": {"max_text_chars": 50}}
            assert reload(server, **changes) == "in force"
            for _ in range(2):
                assert status(over_grpc(server, TEXT, "new-key", "sam")) == 200
                assert status(over_grpc(server, TEXT, "solo-key", "sam")) == 401
                assert status(over_http(server, TEXT * 2, "new-key")) == 400
                (server.folder / "deploy.yaml").write_text("pipeline: [fake")
                assert "deploy.yaml" in hang_up(server)
            assert "scheduling" in reload(server, scheduling="fifo")
            assert "api_keys" in reload(server, api_keys={})
            assert status(over_http(server, TEXT)) == 401
        finally:
            finished.set()
        assert [call.result() == {expected} for call in calls] == [True] * len(calls)


def test_a_revoked_key_finishes_its_turn_and_gets_no_other(server):
    with (
        Socket(server, "acme-key") as openai,
        CartesiaSocket(server, "acme-key") as cartesia,
        Client(server.grpc_address, api_key="acme-key") as client,
        client.live() as live,
    ):
        openai.send("session.config")
        openai.send("input.text", text=f"{TEXT} {TEXT} {TEXT} And")
        openai.until("audio.done")
        cartesia.push("a", f"{TEXT} {TEXT} {TEXT} And", more=True)
        cartesia.until("chunk")
        live.push(f"{TEXT} {TEXT}")
        live.flush()
        assert list(live.until_flushed())
        assert reload(server, api_keys={"solo": API_KEYS["solo"]}) == "in force"

        assert openai.say(" the rest.")[-1]["outcome"] == "complete"
        openai.send("input.text", text="Again.")
        assert openai.receive()["code"] == 401
        cartesia.push("a", " the rest.")
        assert "error" not in kinds(cartesia.until("done"))
        cartesia.push("b", "Again.")
        assert cartesia.receive()["status_code"] == 401
        with pytest.raises(AuthenticationError):
            live.push("Again.")
            live.flush()
            list(live.until_flushed())


@pytest.mark.parametrize("keys", [{"solo": "solo-key"}, {"acme": "new-key"}, {"renamed": "acme-key"}])
def test_a_session_that_has_been_silent_begins_no_turn_once_its_key_is_gone(server, keys):
    with (
        CartesiaSocket(server, "acme-key") as cartesia,
        Client(server.grpc_address, api_key="acme-key") as client,
        client.live() as live,
    ):
        cartesia.push("blank", " ", more=True)
        cartesia.push("proof-of-receipt", " ")
        cartesia.until("done")
        wait_for(lambda: server.metrics()("legato_open_streams") == 1, "the gRPC stream to open")
        turns = server.metrics()("legato_playbacks_total")
        assert reload(server, api_keys=keys) == "in force"

        cartesia.push("blank", "Hello.")
        assert cartesia.receive()["status_code"] == 401
        live.push("Hello.")
        live.end()
        with pytest.raises(AuthenticationError):
            next(live)
    assert server.metrics()("legato_playbacks_total") == turns


def test_only_an_admin_is_shown_the_series_that_name_keys(keyed_server):
    with http_client(keyed_server, "boss-key") as client:
        token = client.post("/access-token").json()["token"]
        assert 'key="acme"' in client.get("/metrics").text
    for key in (None, "wrong", "acme-key", token):
        with http_client(keyed_server, key) as client:
            shown = client.get("/metrics").text
        assert "legato_requests_total" in shown and "legato_key_" not in shown and "acme" not in shown


def test_each_change_to_a_voice_is_logged_with_its_key(keyed_server):
    logged = len(keyed_server.log)
    with Client(keyed_server.grpc_address, api_key="acme-key") as client:
        client.add_voice("Ama", voice_clip(1))
        client.add_voice("Ama", voice_clip(2), replace=True)
        client.delete_voice("Ama")
    actions = re.findall(r"key 'acme' (\w+) the private voice 'Ama'", keyed_server.log[logged:])
    assert actions == ["added", "replaced", "deleted"]


def test_a_renewed_certificate_is_used_by_both_ports(tmp_path):
    def trusts(certificate):
        context, trusted = ssl.create_default_context(cadata=certificate), []
        context.set_alpn_protocols(["h2", "http/1.1"])
        for url in (server.http_url, server.grpc_address):
            with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as link:
                try:
                    context.wrap_socket(link, server_hostname="127.0.0.1").close()
                    trusted.append(True)
                except ssl.SSLCertVerificationError:
                    trusted.append(False)
        return trusted

    cert, key = self_signed(tmp_path)
    with serve(deploy_file(tmp_path, "fake"), "--tls-cert", cert, "--tls-key", key, env=FAKE_ENV) as server:
        old = cert.read_text()
        key.write_text("half-written")
        assert "--tls-key" in hang_up(server)
        assert trusts(old) == [True, True]
        self_signed(tmp_path)
        assert hang_up(server) == "in force"
        assert (trusts(old), trusts(cert.read_text())) == ([False, False], [True, True])
