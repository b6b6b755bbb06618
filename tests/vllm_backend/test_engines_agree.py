"""A real vLLM engine beside the native one, on each model's tiny checkpoint."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from legato.errors import OverloadedError
from tests.support.talking import talk, talk_alone
from tests.vllm_backend.talkers import FRAMES, PIPELINES, assert_same, load_talker, requests_for

pytestmark = pytest.mark.vllm


@pytest.fixture(scope="module", params=PIPELINES)
def model(request, tiny_checkpoint):
    folder = tiny_checkpoint(request.param)
    native = load_talker(request.param, folder, "native")
    requests = requests_for(native, 5)
    expected = [talk_alone(native, one) for one in requests]
    vllm = load_talker(request.param, folder, "vllm")
    yield SimpleNamespace(vllm=vllm, core=vllm.engine.runner._core, requests=requests, expected=expected)
    vllm.shutdown()


def test_the_first_fifty_frames_equal_the_native_engines(model):
    longest = max(range(5), key=lambda number: len(model.expected[number]))
    frames = talk_alone(model.vllm, model.requests[longest])
    assert len(frames) == FRAMES
    assert_same(frames, model.expected[longest])


def test_streams_that_join_and_run_out_of_credit_equal_their_solo_runs(model):
    def no_credit(number, step):
        return (number == 0 and 10 <= step < 40) or (number + step) % 7 == 0

    together = talk(model.vllm, model.requests, stagger=2, sits_out=no_credit)
    for (frames, _), expected in zip(together, model.expected, strict=True):
        assert_same(frames, expected)
    assert model.core.blocks_in_use == 0


@pytest.mark.parametrize("made", [1, 4])
def test_a_resumed_stream_continues_exactly(model, made):
    rest = talk_alone(model.vllm, replace(model.requests[1], resume=model.expected[1][:made]))
    assert_same(rest, model.expected[1][made:])


@pytest.mark.parametrize("steps", [0, 1, 7])
def test_a_cancel_frees_the_request_before_during_and_after_its_prefill(model, steps):
    slot = model.vllm.open(model.vllm.prompt(model.requests[4]))
    for _ in range(steps):
        model.vllm.step([(slot, 1)])
    assert model.vllm.memory().used_bytes > 0
    assert (model.core.blocks_in_use > 0) == (steps > 0)
    model.vllm.close(slot)
    assert model.vllm.memory().used_bytes == model.core.blocks_in_use == 0


def test_a_full_cache_refuses_a_newcomer_and_preempts_nobody(model):
    prompt, slots = model.vllm.prompt(replace(model.requests[0], max_frames=2)), []
    with pytest.raises(OverloadedError):
        while True:
            slots.append(model.vllm.open(prompt))
    made = {slot: [] for slot in slots}
    while unfinished := [slot for slot in slots if len(made[slot]) < 2]:
        for slot, spoken in zip(unfinished, model.vllm.step([(slot, 1) for slot in unfinished]), strict=True):
            made[slot] += [spoken.frames] * len(spoken.frames)
    for slot in slots:
        assert_same(made[slot][1], model.expected[0][1:2])
        model.vllm.close(slot)
