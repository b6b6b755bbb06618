import pytest

from tests.support.piper import export_tiny_voice, load_stages


@pytest.fixture(scope="package")
def tiny_voice(tmp_path_factory):
    return export_tiny_voice(tmp_path_factory.mktemp("piper"))


@pytest.fixture(scope="package")
def tiny(tiny_voice):
    return load_stages(tiny_voice)


@pytest.fixture(scope="package")
def medium():
    return load_stages("en_US-ljspeech-medium")


@pytest.fixture(scope="package")
def high():
    """Its level does not matter to the tests, and would take seconds to find."""
    return load_stages("en_GB-cori-high", calibrated=False)


@pytest.fixture
def stages(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="package")
def john():
    """A voice that begins with silence."""
    return load_stages("en_US-john-medium")
