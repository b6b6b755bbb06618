"""What several steps in one call ask of each model's head."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from legato.contract.frames import Frames
from tests.support.talking import talk
from tests.vllm_engine.talkers import assert_same, load_talker, never_stopping, requests_for

PIPELINES = ["cosyvoice3", "indextts2", "ming_tts_moe", "voxcpm2"]
SLOW, KERNELS = pytest.mark.slow, pytest.mark.kernels


@pytest.fixture(scope="module", params=PIPELINES)
def model(request, tiny_checkpoint):
    talker = load_talker(request.param, tiny_checkpoint(request.param), "native")
    return talker, requests_for(talker, 1)


@SLOW
@pytest.mark.parametrize("made", [1, 2, 13])
def test_the_device_advances_the_heads_inputs_to_those_that_the_host_would_derive(model, made):
    talker, requests = model
    head, derive = talker.engine.head, talker.prompt(requests[0]).prompt.head_inputs
    random = np.random.default_rng(0)
    frames = Frames(
        random.integers(2, 999, (made, head.token_width), np.int32),
        random.standard_normal((made, head.latent_width), np.float32),
    )
    inputs = {name: torch.tensor(np.array([value])) for name, value in derive(frames[:-1]).items()}
    inputs |= head.advance(inputs, torch.tensor(frames.tokens[-1:]).long(), torch.tensor(frames.latents[-1:]))
    np.testing.assert_equal({name: value[0].numpy() for name, value in inputs.items()}, dict(derive(frames)))


@pytest.mark.parametrize(
    "kernels", [pytest.param("torch", marks=SLOW), pytest.param("triton", marks=KERNELS)]
)
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_a_seeds_frames_do_not_depend_on_the_steps_in_a_call(tiny_checkpoint, pipeline, kernels):
    talker = load_talker(
        pipeline, tiny_checkpoint(pipeline), "native", kernels=kernels, max_num_batched_tokens=512
    )
    first, second = (replace(one, text="Hello there.", max_frames=4) for one in requests_for(talker, 2))
    with never_stopping():
        (expected, _), (other, _) = talk(talker, [first, second])
        talker.engine.runner.queues_steps = True  # as on a GPU

        slot, cancelled = (talker.open(talker.prompt(one)) for one in (first, second))
        start, before_cancel = talker.step([(slot, 3), (cancelled, 2)])
        talker.close(cancelled)
        resumed = talker.open(talker.prompt(replace(second, resume=before_cancel.frames)))
        after_cancel, rest = talker.step([(resumed, 9), (slot, 9)])
    assert (len(expected), len(start.frames), len(before_cancel.frames)) == (4, 3, 2)
    assert_same(Frames.join([start.frames, rest.frames]), expected)
    assert_same(Frames.join([before_cancel.frames, after_cancel.frames]), other)
