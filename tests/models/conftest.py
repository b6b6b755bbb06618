"""A full-size model runs on packed layers, so that is what the tiny ones must prove.

These hooks cover fixtures of every scope. A session's fixture would also reach whatever a worker runs next.
"""

import pytest

from legato.nn import packing

_patch = pytest.MonkeyPatch()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    _patch.setattr(packing, "_MIN_WEIGHTS", 0)


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown():
    _patch.undo()
