import inspect

import pytest

from legato import AsyncAudioStream, AsyncClient, Client
from tests.support.scripted_speech import background_loop, scripted_speech


class Blocking:
    """Gives an async client, or one of its streams, the sync one's manners, so that each test covers both."""

    def __init__(self, wrapped, run):
        self._wrapped, self._run = wrapped, run

    def __getattr__(self, name):
        member = getattr(self._wrapped, name)
        if not callable(member):
            return member

        async def call(*args, **kwargs):
            value = member(*args, **kwargs)
            value = await value if inspect.iscoroutine(value) else value
            is_stream = isinstance(value, AsyncAudioStream | AsyncClient) or inspect.isasyncgen(value)
            return Blocking(value, self._run) if is_stream else value

        return lambda *args, **kwargs: self._run(call(*args, **kwargs))

    def __enter__(self):
        return self.__aenter__()

    def __exit__(self, *details):
        self.__aexit__(*details)

    def __iter__(self):
        return self

    def __next__(self):
        async def step():
            return await anext(self._wrapped, None)

        if (chunk := self._run(step())) is None:
            raise StopIteration
        return chunk


@pytest.fixture(scope="module")
def run():
    with background_loop() as run:
        yield run


@pytest.fixture
def scripted(run):
    with scripted_speech(run) as service:
        yield service


@pytest.fixture(params=["sync", "async"])
def connect(request, run):
    clients = []

    def connect(address, **settings):
        settings.setdefault("connect_timeout_s", 60)
        if request.param == "sync":
            clients.append(Client(address, **settings))
        else:
            clients.append(Blocking(AsyncClient(address, **settings), run))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.fixture
def client(connect, scripted):
    return connect(scripted.address)
