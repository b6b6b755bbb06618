"""What a name means, and what happens when it is taken or means nothing. The server has no keys."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import legato
from tests.support.api import SPEECH, VOICES, http_client, refusal
from tests.support.deployments import FAKE_ENV, deploy_file, voice_clip
from tests.support.gateways import fake_gateway, hang_up, reload
from tests.support.listeners import LISTENERS, ListenerError, over_grpc
from tests.support.servers import serve, start

UUID = "71A7AD14-091c-4e8e-a314-022ece01c121"


@pytest.fixture(scope="module")
def running(stages, tmp_path_factory):
    with fake_gateway(tmp_path_factory.mktemp("names"), *stages) as server:
        yield server


@pytest.fixture
def server(running):
    yield running
    assert reload(running) == "in force"


@pytest.fixture
def sdk(server):
    with legato.Client(server.grpc_address) as client:
        yield client


def say(server, voice, listener=over_grpc):
    return b"".join(listener(server, "Hi.", None, voice))


def test_a_name_that_folds_to_a_stored_one_is_replaced_only_if_asked(server, sdk):
    sdk.add_voice("Maß", voice_clip(1))
    first = say(server, "Maß")
    with http_client(server) as http:
        upload = {"data": {"name": "MASS", "consent": "yes"}, "files": {"audio_sample": voice_clip(2)}}
        assert refusal(http.post(VOICES, **upload)) == (409, "name")
    with pytest.raises(legato.AlreadyExistsError, match="replace"):
        sdk.add_voice("mass", voice_clip(2))
    assert say(server, "Maß") == first
    assert sdk.add_voice("MASS", voice_clip(2), replace=True).shared
    assert say(server, "Maß") != first


def test_of_overlapping_uploads_of_one_name_only_one_is_stored(server, sdk):
    def upload(number):
        try:
            return sdk.add_voice("race", voice_clip(number), description=str(number)).description
        except legato.AlreadyExistsError:
            return None

    with ThreadPoolExecutor(6) as pool:
        (winner,) = filter(None, pool.map(upload, range(10, 16)))
    assert [voice.description for voice in sdk.voices() if voice.name == "race"] == [winner]


def test_a_deleted_uuid_speaks_in_no_other_voice_unless_it_is_aliased(server, sdk):
    sdk.add_voice(UUID, voice_clip(3))
    assert say(server, UUID) != say(server, "default")
    sdk.delete_voice(UUID)
    for listener in LISTENERS.values():
        with pytest.raises(ListenerError, match=r"404.*voice_aliases"):
            say(server, UUID, listener)
    assert reload(server, voice_aliases={UUID: "default", "sam": UUID}) == "in force"
    assert say(server, UUID) == say(server, "default")
    with pytest.raises(ListenerError, match="404"):
        say(server, "sam")


@pytest.mark.parametrize(
    ("keys", "asked", "status"),
    [({"default_voice": "ama"}, "alloy", 500), ({"voice_aliases": {"nova": "ama"}}, "nova", 404)],
)
def test_a_setting_that_names_no_voice_yet_is_the_servers_failure(server, sdk, keys, asked, status):
    seen, failed = len(server.log), server.metrics()("legato_requests_total", outcome="error")
    assert reload(server, **keys) == "in force"
    assert f"WARNING {next(iter(keys))}" in server.log[seen:]
    with http_client(server) as http:
        assert refusal(http.post(SPEECH, json={"input": "Hi.", "voice": asked})) == (status, "voice")
    assert server.metrics()("legato_requests_total", outcome="error") == failed + 1
    sdk.add_voice("ama", voice_clip(4))
    assert say(server, asked) == say(server, "ama")
    sdk.delete_voice("ama")


def test_a_setting_that_can_never_name_a_voice_fails_a_reload_and_a_start(tmp_path):
    with serve(deploy_file(tmp_path, "fake", model="cannot-clone"), env=FAKE_ENV) as server:
        deploy_file(tmp_path, "fake", model="cannot-clone", voice_aliases={"nova": "nobody"})
        assert "nova" in hang_up(server)
        assert all(say(server, name) for name in ("nova", UUID, "hpp4J3VqNfWAUOO0d1Us", "aura-2-helena-en"))
    deploy = deploy_file(tmp_path, "fake", model="cannot-clone", default_voice="nobody")
    with start("serve", deploy, "--grpc-port", 0, "--http-port", 0, env=FAKE_ENV) as server:
        server.await_log("Error.*default_voice.*nobody")
        assert server.process.wait(60) == 1


def test_a_deleted_voice_under_an_openai_name_gives_way_to_no_other(server, sdk):
    sdk.add_voice("Onyx", voice_clip(6))
    stored = say(server, "onyx")
    sdk.delete_voice("onyx")
    with pytest.raises(ListenerError, match=r"404.*was deleted.*voice_aliases"):
        say(server, "onyx")
    assert reload(server, voice_aliases={"onyx": "default"}) == "in force"
    assert say(server, "onyx") == say(server, "default") != stored
    assert reload(server) == "in force"
    sdk.add_voice("onyx", voice_clip(6))
    assert say(server, "onyx") == stored
