import functools

import pytest

from legato.contract.pipeline import resolve
from legato.models.registry import PIPELINES
from tests.support.hub import local_hub
from tests.support.servers import ROOT, serve


def pytest_itemcollected(item):
    if "tiny_checkpoint" in item.fixturenames:
        item.add_marker(pytest.mark.torch)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def piper_server():
    """Its budget is generous, so that on a busy machine a test's streams wait rather than be refused."""
    with serve(str(ROOT / "tests/support/patient_piper.yaml")) as server:
        yield server


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    @functools.cache
    def make(pipeline):
        folder = tmp_path_factory.mktemp(pipeline)
        resolve(PIPELINES[pipeline].random_checkpoint)(folder, False)
        return folder

    return make


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty Hugging Face Hub on loopback and an empty cache, in place of the real ones."""
    with local_hub(tmp_path / "hub-cache", monkeypatch) as hub:
        yield hub
