"""Requests from web pages, and the tokens that let them speak. browser/ has those of a real browser."""

import pytest
from websockets.exceptions import InvalidStatus

from legato.deploy.plan import ApiKey
from legato.errors import AuthenticationError, ConfigurationError
from legato_gateway.api.server.origins import Origins
from legato_gateway.keys import ApiKeys, issue_token
from tests.support.api import SPEECH, VOICES, CartesiaSocket, Socket, http_client, new_token, refusal
from tests.support.gateways import ACME

ELSEWHERE = "https://elsewhere.example"


def socket_status(socket):
    try:
        with socket:
            return 101
    except InvalidStatus as refused:
        return refused.response.status_code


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
def test_a_server_without_keys_serves_its_own_origin_alone(client, headers, status):
    assert client.post(SPEECH, json={"input": "Hi."}, headers=headers).status_code == status


def test_sockets_and_forms_from_other_origins_are_refused(fake_server, client):
    for kind in (Socket, CartesiaSocket):
        assert socket_status(kind(fake_server, origin=ELSEWHERE)) == 403
        assert socket_status(kind(fake_server, origin=fake_server.http_url)) == 101
    response = client.post(VOICES, data={"name": "a"}, headers={"Origin": ELSEWHERE})
    assert refusal(response) == (403, None)
    assert "--allowed-origins" in response.text


def test_a_key_passes_from_any_origin_and_a_token_does_not(keyed_server):
    assert socket_status(Socket(keyed_server, ACME, origin=ELSEWHERE)) == 101
    assert socket_status(CartesiaSocket(keyed_server, origin=ELSEWHERE, query=f"?api_key={ACME}")) == 101
    assert socket_status(Socket(keyed_server, new_token(keyed_server, ACME), origin=ELSEWHERE)) == 403
    assert socket_status(Socket(keyed_server, new_token(keyed_server, ACME))) == 101


@pytest.mark.parametrize(
    "route", [f"GET {VOICES}", f"POST {VOICES}", f"DELETE {VOICES}/a", "GET /voices", "POST /access-token"]
)
def test_a_token_does_nothing_but_speak(keyed_server, route):
    with http_client(keyed_server, new_token(keyed_server, ACME)) as client:
        assert refusal(client.request(*route.split())) == (403, None)


@pytest.mark.parametrize("fields", [{"expires_in": 3601}, {"expires_in": -1}, {"grants": {"stt": True}}])
def test_a_token_is_short_lived_and_for_speech(keyed_server, fields):
    with http_client(keyed_server, ACME) as client:
        assert refusal(client.post("/access-token", json=fields)) == (400, *fields)


def test_a_token_holds_wherever_its_key_does_and_cannot_be_extended():
    one, two = {"one": ApiKey("key-1")}, {"two": ApiKey("key-2")}
    token = issue_token(ApiKeys(one | two).identify_key("key-2"), 60)
    assert ApiKeys(two).identify_token(token).name == "two"
    prefix, expiry, signature = token.split(".")
    extended = f"{prefix}.{int(expiry) + 1}.{signature}"
    keyless = issue_token(ApiKeys({}).identify_key(""), 60)
    for keys, offered in [(one, token), (two, extended), (one, keyless)]:
        with pytest.raises(AuthenticationError, match="not issued"):
            ApiKeys(keys).identify_token(offered)


def test_origins_are_read_as_people_write_them():
    written = ["HTTPS://App.example:443/, http://localhost:3000", "*"]
    assert Origins(written).allowed == ["https://app.example", "http://localhost:3000", "*"]
    for wrong in ("app.example", "https://app.example/page", "https://*.example"):
        with pytest.raises(ConfigurationError, match="--allowed-origins"):
            Origins([wrong])
