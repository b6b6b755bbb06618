import pytest

from tests.support.latent import load_decoder, load_talker


@pytest.fixture(scope="module", params=["voxcpm2", "ming_tts", "ming_tts_moe"])
def pipeline(request):
    return request.param


@pytest.fixture(scope="module")
def folder(tiny_checkpoint, pipeline):
    return tiny_checkpoint(pipeline)


@pytest.fixture(scope="module")
def talker(pipeline, folder):
    return load_talker(pipeline, folder)


@pytest.fixture(scope="module")
def decoder(pipeline, folder):
    return load_decoder(pipeline, folder)
