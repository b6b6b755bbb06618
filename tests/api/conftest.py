import pytest

from tests.support.api import SPEECH, body, http_client
from tests.support.gateways import API_KEYS, reloadable_server
from tests.support.guarded_server import KEY, guarded_server, media_server


@pytest.fixture(scope="session")
def http(piper_server):
    with http_client(piper_server) as client:
        yield client


@pytest.fixture(scope="session")
def fake_server(tmp_path_factory):
    """Every protocol of a model that costs nothing."""
    with reloadable_server(tmp_path_factory.mktemp("fake")) as server:
        yield server


@pytest.fixture(scope="session")
def keyed_server(tmp_path_factory):
    """The same with named keys. It allows pages from its `site`."""
    with media_server() as site:
        origin = f"http://{site.host}"
        folder = tmp_path_factory.mktemp("keyed")
        with reloadable_server(folder, "--allowed-origins", f"{origin}/", api_keys=API_KEYS) as server:
            server.site = origin
            yield server
            assert [key for key in API_KEYS.values() if key["key"] in server.log] == []


@pytest.fixture(scope="module")
def client(fake_server):
    with http_client(fake_server) as client:
        yield client


@pytest.fixture(scope="module")
def speak(client):
    """What OpenAI's route gives."""
    return lambda text, **fields: body(
        client.post(SPEECH, json={"input": text, "response_format": "pcm", **fields})
    )


@pytest.fixture(scope="session")
def guarded(tiny_checkpoint, tmp_path_factory):
    with guarded_server(tiny_checkpoint("cosyvoice3"), tmp_path_factory.mktemp("guarded")) as server:
        yield server


@pytest.fixture(scope="session")
def guarded_http(guarded):
    with http_client(guarded, KEY) as client:
        yield client


@pytest.fixture(autouse=True)
def no_traceback_in_a_log(request):
    servers = [
        request.getfixturevalue(name)
        for name in {"piper_server", "fake_server", "keyed_server", "guarded"} & {*request.fixturenames}
    ]
    starts = [len(server.log) for server in servers]
    yield
    for server, start in zip(servers, starts, strict=True):
        assert "Traceback" not in server.log[start:]
