import pytest


@pytest.fixture(scope="module", params=["ming_tts", "ming_tts_moe"])
def pipeline(request):
    return request.param
