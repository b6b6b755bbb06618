import os

import pytest
from filelock import FileLock

from legato.contract.pipeline import resolve
from legato.models.registry import PIPELINES
from tests.support.hub import local_hub
from tests.support.servers import ROOT, serve

_IN_A_WORKER = "PYTEST_XDIST_WORKER" in os.environ
# Each fixture's group. Many files of tests/api use more than one of theirs.
_COSTLY_SERVERS = {"guarded": "api", "fake_server": "api", "keyed_server": "api", "_fake_services": "fake"}


@pytest.hookimpl(tryfirst=True)  # pytest-xdist reads the groups in the same hook
def pytest_collection_modifyitems(items):
    """Keep tests that share fixtures on one worker: a file, a model's folder, or a costly server's files."""
    if not _IN_A_WORKER:
        return
    groups = {
        item.path: _COSTLY_SERVERS[name]
        for item in items
        for name in _COSTLY_SERVERS.keys() & item.fixturenames
    }
    for item in items:
        unit = item.path.parent if item.path.parent.parent == ROOT / "tests/models" else item.path
        item.add_marker(pytest.mark.xdist_group(groups.get(item.path, f"{unit.parent.name}.{unit.stem}")))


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
    """Gives the folder of a pipeline's random checkpoint, which the first worker to ask writes for all."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if _IN_A_WORKER else base

    def make(pipeline):
        folder, draft = shared / pipeline, shared / f"{pipeline}.draft"
        with FileLock(shared / f"{pipeline}.lock"):
            if not folder.exists():
                draft.mkdir(exist_ok=True)
                resolve(PIPELINES[pipeline].random_checkpoint)(draft, False)
                draft.rename(folder)
        return folder

    return make


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty Hugging Face Hub on loopback and an empty cache, in place of the real ones."""
    with local_hub(tmp_path / "hub-cache", monkeypatch) as hub:
        yield hub
