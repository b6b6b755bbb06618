import pytest

from tests.support.api import SPEECH, body, http_client
from tests.support.deployments import serve_pipeline
from tests.support.guarded_server import KEY, guarded_server
from tests.support.listeners import SEEDED


@pytest.fixture(scope="session")
def http(piper_server):
    with http_client(piper_server) as client:
        yield client


@pytest.fixture(scope="session")
def fake_server():
    """Every protocol of a model that costs nothing, with one seed for all."""
    with serve_pipeline("fake", "--wyoming-port", 0, **SEEDED) as server:
        yield server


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
        for name in {"piper_server", "fake_server", "guarded"} & {*request.fixturenames}
    ]
    starts = [len(server.log) for server in servers]
    yield
    for server, start in zip(servers, starts, strict=True):
        assert "Traceback" not in server.log[start:]
