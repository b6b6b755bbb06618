from types import SimpleNamespace

import pytest

from legato.contract.settings import StageSettings
from legato.models.kokoro import decoder, talker
from tests.support.kokoro import kokoro_folder


@pytest.fixture(scope="session")
def folder():
    return kokoro_folder()


@pytest.fixture(scope="session")
def kokoro():
    settings = StageSettings("kokoro", str(kokoro_folder()))
    return SimpleNamespace(talker=talker.load(settings), decoder=decoder.load(settings))
