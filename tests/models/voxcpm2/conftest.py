import pytest


@pytest.fixture(scope="module")
def pipeline():
    return "voxcpm2"
