import pytest

from tests.support.releases import RELEASES, extract


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    return extract(request.param, tmp_path_factory.mktemp("release"))
