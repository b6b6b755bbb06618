"""Web pages on other origins, and the tokens that let them speak."""

from types import SimpleNamespace

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from legato.deploy.plan import ApiKey
from legato.errors import AuthenticationError, ConfigurationError
from legato_gateway.api.server.origins import Origins
from legato_gateway.keys import ApiKeys, issue_token
from tests.support.api import SPEECH, VOICES, CartesiaSocket, Socket, http_client, refusal
from tests.support.browser import chromium
from tests.support.deployments import serve_pipeline
from tests.support.guarded_server import media_server
from tests.support.listeners import bearer

KEY = "the-key"
ELSEWHERE = "https://elsewhere.example"
_SPEAK = """async ([server, token]) => {
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const body = JSON.stringify({ input: "Hello." });
    const fetched = await fetch(`${server}/v1/audio/speech`, { method: "POST", headers, body }).then(
        async (reply) => {
            if (!reply.ok) return (await reply.json()).error.message;
            const context = new OfflineAudioContext(1, 1, 24000);
            const sound = await context.decodeAudioData(await reply.arrayBuffer());
            return sound.duration > 0.2 && reply.headers.has("X-Request-Id") ? "spoke" : "wrong";
        },
        () => "refused",
    );
    const socket = new WebSocket(`${server.replace("http", "ws")}/tts/websocket?access_token=${token}`);
    socket.onopen = () => socket.send(JSON.stringify({ context_id: "a", transcript: "Hello." }));
    return [fetched, await new Promise((resolve) => {
        socket.onmessage = (event) => resolve(JSON.parse(event.data).data ? "spoke" : "wrong");
        socket.onerror = () => resolve("refused");
    })];
}"""


@pytest.fixture(scope="module")
def sites():
    with media_server() as allowed, media_server() as other:
        yield SimpleNamespace(allowed=f"http://{allowed.host}", other=f"http://{other.host}")


@pytest.fixture(scope="module")
def server(sites):
    with serve_pipeline("fake", "--api-key", KEY, "--allowed-origins", f"{sites.allowed}/") as server:
        yield server
        assert "Traceback" not in server.log


def new_token(server, **fields):
    with http_client(server, KEY) as client:
        return client.post("/access-token", json=fields).raise_for_status().json()["token"]


def socket_status(socket):
    try:
        with socket:
            return 101
    except InvalidStatus as refused:
        return refused.response.status_code


def test_in_a_browser_only_an_allowed_page_with_a_live_token_speaks(server, fake_server, sites):
    def speak(site, target, token):
        page.goto(f"{site}/metrics" if site == target.http_url else f"{site}/page.html")
        return page.evaluate(_SPEAK, [target.http_url, token])

    live, expired = new_token(server, grants={"tts": True}), new_token(server, expires_in=0.001)
    with chromium() as browser, browser.new_page() as page:
        assert speak(sites.allowed, server, live) == ["spoke", "spoke"]
        assert speak(sites.allowed, server, expired) == ["the token has expired", "refused"]
        assert speak(sites.other, server, live) == ["refused", "refused"]

        before = fake_server.metrics()("legato_requests_total")
        assert speak(sites.other, fake_server, "") == ["refused", "refused"]
        assert fake_server.metrics()("legato_requests_total") == before, (
            "it spoke, though the page could not hear"
        )
        assert speak(fake_server.http_url, fake_server, "") == ["spoke", "spoke"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": ELSEWHERE}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": ELSEWHERE, "Authorization": "Bearer any"}, 403),
        ({"Origin": ELSEWHERE, "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://tts.example:81", "Host": "tts.example"}, 403),
        ({"Origin": "https://tts.example", "Host": "TTS.example:443"}, 200),
        ({"Origin": "https://tts.example", "X-Forwarded-Host": "tts.example, inner"}, 200),
        ({"Origin": "https://tts.example", "Forwarded": 'for=inner;host="tts.example";proto=https'}, 200),
        ({"Origin": "https://tts.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://tts.example", "X-Legato-Playground": "1"}, 200),
    ],
    ids=str,
)
def test_a_server_without_keys_serves_its_own_origin_alone(fake_server, headers, status):
    assert (
        httpx.post(fake_server.http_url + SPEECH, json={"input": "Hi."}, headers=headers).status_code
        == status
    )


def test_sockets_and_forms_from_other_origins_are_refused(fake_server):
    for kind in (Socket, CartesiaSocket):
        assert socket_status(kind(fake_server, origin=ELSEWHERE)) == 403
        assert socket_status(kind(fake_server, origin=fake_server.http_url)) == 101
    response = httpx.post(fake_server.http_url + VOICES, data={"name": "a"}, headers={"Origin": ELSEWHERE})
    assert refusal(response) == (403, None)
    assert "--allowed-origins" in response.text


def test_a_key_passes_from_any_origin_and_a_token_does_not(server):
    assert socket_status(Socket(server, KEY, origin=ELSEWHERE)) == 101
    assert socket_status(CartesiaSocket(server, origin=ELSEWHERE, query=f"?api_key={KEY}")) == 101
    assert socket_status(Socket(server, new_token(server), origin=ELSEWHERE)) == 403
    assert socket_status(Socket(server, new_token(server))) == 101


@pytest.mark.parametrize(
    "route", [f"GET {VOICES}", f"POST {VOICES}", f"DELETE {VOICES}/a", "GET /voices", "POST /access-token"]
)
def test_a_token_does_nothing_but_speak(server, route):
    method, path = route.split()
    assert refusal(httpx.request(method, server.http_url + path, headers=bearer(new_token(server)))) == (
        403,
        None,
    )


@pytest.mark.parametrize("fields", [{"expires_in": 3601}, {"expires_in": -1}, {"grants": {"stt": True}}])
def test_a_token_is_short_lived_and_for_speech(server, fields):
    with http_client(server, KEY) as client:
        assert refusal(client.post("/access-token", json=fields)) == (400, *fields)


def test_a_token_holds_wherever_its_key_does_and_cannot_be_extended():
    one, two = {"one": ApiKey("key-1")}, {"two": ApiKey("key-2")}
    token = issue_token(ApiKeys(one | two).identify_key("key-2"), 60)
    assert ApiKeys(two).identify_token(token).name == "two"
    prefix, expiry, signature = token.split(".")
    extended, keyless = (
        f"{prefix}.{int(expiry) + 1}.{signature}",
        issue_token(ApiKeys({}).identify_key(""), 60),
    )
    for keys, offered in [(one, token), (two, extended), (one, keyless)]:
        with pytest.raises(AuthenticationError, match="not issued"):
            ApiKeys(keys).identify_token(offered)


def test_origins_are_read_as_people_write_them():
    written = ["HTTPS://App.example:443/, http://localhost:3000", "*"]
    assert Origins(written).allowed == ["https://app.example", "http://localhost:3000", "*"]
    for wrong in ("app.example", "https://app.example/page", "https://*.example"):
        with pytest.raises(ConfigurationError, match="--allowed-origins"):
            Origins([wrong])
