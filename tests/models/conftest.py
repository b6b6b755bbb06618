import pytest

from legato.nn import packing


@pytest.fixture(scope="session", autouse=True)
def _pack_tiny_layers_too():
    """A full-size model runs on packed layers, so that is what the tiny ones must prove."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_MIN_WEIGHTS", 0)
        yield
