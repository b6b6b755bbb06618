import pytest

from tests.support.gateways import fake_stages


@pytest.fixture(scope="session")
def stages():
    with fake_stages() as flags:
        yield flags
