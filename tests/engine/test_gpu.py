"""The talkers' kernels and the engine's sizing, on a real GPU."""

import pytest
import torch

from legato.nn.kernels.choice import trial
from tests.engine.toy import assert_same, mixed_requests, toy_talker
from tests.support.full_talkers import TALKERS, distinct_ops
from tests.support.talking import talk

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("name", TALKERS)
def test_compiled_kernels_agree_with_pytorch_at_full_size(name):
    device = torch.device("cuda", 0)
    faults = {
        repr(op): trial(op, device, torch.bfloat16, lambda *_: 1.0) for op in distinct_ops(*TALKERS[name]())
    }
    assert faults == dict.fromkeys(faults)


@pytest.mark.parametrize("kernels", ["auto", "triton"])
def test_measured_rows_and_compiled_kernels_say_what_eager_pytorch_does(kernels):
    on_gpu = {"device": "cuda:0", "dtype": "float32"}
    expected = talk(toy_talker(**on_gpu, kernels="torch", enforce_eager=True), mixed_requests())
    talker = toy_talker(**on_gpu, kernels=kernels, auto_max_num_seqs=True, max_num_seqs=32)
    assert talker.max_rows > 8, "a model this small is bound by its launches"
    for (frames, _), (alone, _) in zip(
        talk(talker, mixed_requests(), stagger=1, credit=50), expected, strict=True
    ):
        assert_same(frames, alone)
