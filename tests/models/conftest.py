"""A full-size model runs on packed layers, so that is what the tiny ones must prove.

These hooks cover fixtures of every scope. A session's fixture would also reach whatever a worker runs next.
"""

import pytest

from legato.nn import packing
from tests.support.latent import load_decoder, load_talker

_patch = pytest.MonkeyPatch()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    _patch.setattr(packing, "_MIN_WEIGHTS", 0)


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown():
    _patch.undo()


@pytest.fixture(scope="module")
def folder(tiny_checkpoint, pipeline):
    """The tiny checkpoint of the `pipeline` that a folder's own conftest names."""
    return tiny_checkpoint(pipeline)


@pytest.fixture(scope="module")
def talker(pipeline, folder):
    return load_talker(pipeline, folder)


@pytest.fixture(scope="module")
def decoder(pipeline, folder):
    return load_decoder(pipeline, folder)
