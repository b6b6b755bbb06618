import pytest

from tests.support.latent import load_decoder, load_talker


@pytest.fixture(scope="module")
def folder(tiny_checkpoint):
    return tiny_checkpoint("voxcpm2")


@pytest.fixture(scope="module")
def talker(folder):
    return load_talker("voxcpm2", folder)


@pytest.fixture(scope="module")
def decoder(folder):
    return load_decoder("voxcpm2", folder)
