"""Kokoro through `docker compose up`, in the default images."""

import shutil

import pytest

from legato import Client
from tests.containers.stack import SERVICES, Stack
from tests.containers.test_compose import SENTENCE, samples, wait_until_healthy
from tests.support.kokoro import kokoro_folder

pytestmark = [pytest.mark.containers, pytest.mark.timeout(3600)]


def test_it_speaks_a_blend(tmp_path):
    shutil.copytree(kokoro_folder(), tmp_path / "checkpoint")  # a link would lead out of the container
    for path in [tmp_path, *tmp_path.rglob("*")]:
        path.chmod(0o755)
    stack = Stack(LEGATO_DEPLOY_DIR=str(tmp_path), LEGATO_DEPLOY="kokoro", LEGATO_MODEL="/deploy/checkpoint")
    with stack.created(*SERVICES):
        stack.compose("up", "--detach", "--no-recreate", "--no-build", *SERVICES)
        wait_until_healthy(stack)
        with Client(stack.published(50051)) as client:
            speech = samples(client.synthesize(SENTENCE, voice="af_bella(2)+af_sky(1)").read())
    assert 3 < len(speech) / 24_000 < 9 and speech.std() > 500
