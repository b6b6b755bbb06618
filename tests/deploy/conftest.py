from textwrap import dedent

import pytest

from tests.support.outside import omni_file


@pytest.fixture
def write(tmp_path):
    def write(text, name="deploy.yaml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return str(path)

    return write


@pytest.fixture(params=["ours", "theirs"])
def omni(request):
    """Gives the path of a deploy file in vLLM-Omni's style: ours, and then their own."""
    return lambda name: omni_file(name, theirs=request.param == "theirs")
