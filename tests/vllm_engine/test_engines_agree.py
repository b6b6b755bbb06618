"""A real vLLM engine beside the native one, on each model's tiny checkpoint."""

from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from legato.engine import paging
from legato.errors import OverloadedError
from legato.nn.graphs import Graphed
from tests.support.graphs import imitated_graphs
from tests.support.talking import talk, talk_alone
from tests.vllm_engine.talkers import (
    FRAMES,
    PIPELINES,
    assert_same,
    load_talker,
    never_stopping,
    requests_for,
)

pytestmark = pytest.mark.vllm


@pytest.fixture(scope="module", params=PIPELINES)
def model(request, tiny_checkpoint):
    folder = tiny_checkpoint(request.param)
    native = load_talker(request.param, folder, "native")
    requests = requests_for(native, 5)
    expected = [talk_alone(native, one) for one in requests]
    vllm = load_talker(request.param, folder, "vllm")
    yield SimpleNamespace(
        native=native, vllm=vllm, core=vllm.engine.runner._core, requests=requests, expected=expected
    )
    vllm.shutdown()


def test_the_first_fifty_frames_equal_the_native_engines_alone_and_batched(model):
    with never_stopping():
        expected = [talk_alone(model.native, one) for one in model.requests[:2]]
        assert [len(frames) for frames in expected] == [FRAMES, FRAMES]
        assert_same(talk_alone(model.vllm, model.requests[0]), expected[0])
        for (frames, _), alone in zip(talk(model.vllm, model.requests[:2]), expected, strict=True):
            assert_same(frames, alone)


def test_the_comparison_would_notice_a_wrong_backbone(model):
    stack = model.core._core.model_executor.driver_worker.get_model().model
    first_matrix = next(
        value for name, value in stack.named_parameters() if ".0." in name and value.dim() == 2
    )
    first_matrix.data.neg_()
    try:
        with pytest.raises(AssertionError):
            assert_same(talk_alone(model.vllm, model.requests[0]), model.expected[0])
    finally:
        first_matrix.data.neg_()


def test_streams_that_join_and_run_out_of_credit_equal_their_solo_runs(model):
    def no_credit(number, step):
        return (number == 0 and 4 <= step < 12) or (number + step) % 7 == 0

    together = talk(model.vllm, model.requests, stagger=2, credit=3, sits_out=no_credit)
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


def test_the_heads_padded_graphs_change_nothing(model, monkeypatch):
    runner = model.vllm.engine.runner
    with imitated_graphs():
        monkeypatch.setattr(runner, "_speak", Graphed(runner._speak_pass, runner.device))
        monkeypatch.setattr(runner, "_batch_sizes", (3,))
    requests = [replace(one, max_frames=4) for one in model.requests[:2]]
    for (frames, _), expected in zip(talk(model.vllm, requests), model.expected, strict=False):
        assert_same(frames, expected[:4])


def test_streams_that_outgrow_the_cache_are_preempted_and_say_the_same(model, monkeypatch):
    engine, requests = model.vllm.engine, model.requests[:2]
    longest = max(len(model.vllm.prompt(one).prompt.inputs) for one in requests) + FRAMES
    monkeypatch.setattr(paging, "_HEADROOM", 1)
    monkeypatch.setattr(engine.runner, "page_size", 16)  # so that our count runs out before vLLM's own
    monkeypatch.setattr(engine.runner, "pages", 2 * (longest - FRAMES) // 16 + 2)
    monkeypatch.setattr(engine, "_paging", paging.Paging(engine.runner))
    with never_stopping(), patch.object(model.core, "add", wraps=model.core.add) as add:
        together = talk(model.vllm, requests, credit=4)
        for (frames, _), one in zip(together, requests, strict=True):
            assert_same(frames, talk_alone(model.native, one))
    assert add.call_count > len(requests)
    assert model.core.blocks_in_use == 0


def test_a_full_cache_refuses_a_newcomer_and_serves_all_that_it_admitted(model):
    prompt, slots = model.vllm.prompt(replace(model.requests[0], max_frames=None)), []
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
