from pathlib import Path
from textwrap import dedent

import pytest

OMNI_FILES = Path(__file__).resolve().parents[3] / "shared" / "vllm-omni-deploy"


@pytest.fixture
def write(tmp_path):
    def write(text, name="deploy.yaml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return str(path)

    return write


@pytest.fixture
def omni():
    """The path of one of vLLM-Omni's own deploy files."""
    if not OMNI_FILES.is_dir():
        pytest.skip("vLLM-Omni's deploy files are not beside the checkout")
    return lambda name: str(OMNI_FILES / f"{name}.yaml")
