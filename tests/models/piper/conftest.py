from types import SimpleNamespace

import pytest

from legato.contract.settings import StageSettings
from legato.models.piper import decoder, talker
from legato.models.piper.voice import find_voice
from tests.support.piper import export_tiny_voice


def _stages(model):
    settings = StageSettings("piper", str(model))
    stages = SimpleNamespace(
        talker=talker.load(settings), decoder=decoder.load(settings), path=find_voice(str(model)).model
    )
    yield stages
    stages.talker.shutdown()
    stages.decoder.shutdown()


@pytest.fixture(scope="package")
def tiny_voice(tmp_path_factory):
    return export_tiny_voice(tmp_path_factory.mktemp("piper"))


@pytest.fixture(scope="package")
def tiny(tiny_voice):
    yield from _stages(tiny_voice)


@pytest.fixture(scope="package")
def medium():
    yield from _stages("en_US-ljspeech-medium")


@pytest.fixture(scope="package")
def high():
    yield from _stages("en_GB-cori-high")


@pytest.fixture
def stages(request):
    return request.getfixturevalue(request.param)
