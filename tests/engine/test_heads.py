"""What running a step ahead asks of each model's head."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from legato.contract.frames import Frames
from tests.support.talking import talk
from tests.vllm_engine.talkers import assert_same, load_talker, never_stopping, requests_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["cosyvoice3", "indextts2", "ming_tts_moe", "voxcpm2"])
def model(request, tiny_checkpoint):
    talker = load_talker(request.param, tiny_checkpoint(request.param), "native")
    return talker, [replace(one, max_frames=6) for one in requests_for(talker, 2)]


@pytest.mark.parametrize("made", [1, 2, 13])
def test_the_device_completes_inputs_that_the_host_derived_without_the_newest_frame(model, made):
    talker, requests = model
    head, derive = talker.engine.head, talker.prompt(requests[0]).prompt.head_inputs
    random = np.random.default_rng(0)
    tokens = random.integers(2, 999, (made, head.token_width), np.int32)
    latents = random.standard_normal((made, head.latent_width), np.float32)
    expected = derive(Frames(tokens.copy(), latents.copy()))

    newest = torch.tensor(tokens[-1:]).long(), torch.tensor(latents[-1:])
    tokens[-1], latents[-1] = 0, 0
    inputs = {
        name: torch.tensor(np.array([value])) for name, value in derive(Frames(tokens, latents)).items()
    }
    inputs |= head.with_newest(inputs, *newest)
    np.testing.assert_equal({name: value[0].numpy() for name, value in inputs.items()}, dict(expected))


def test_running_ahead_changes_no_frame(model, monkeypatch):
    talker, requests = model
    with never_stopping():
        expected = talk(talker, requests, stagger=1)
        monkeypatch.setattr(talker.engine.runner, "runs_ahead", True)
        ahead = talk(talker, requests, stagger=1, credit=6)
    for (frames, _), (alone, _) in zip(ahead, expected, strict=True):
        assert len(frames) == 6
        assert_same(frames, alone)
