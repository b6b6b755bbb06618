import pytest


@pytest.fixture(scope="module", params=["voxcpm2", "ming_tts", "ming_tts_moe"])
def pipeline(request):
    return request.param
