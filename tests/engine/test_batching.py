from dataclasses import replace
from unittest.mock import patch

import pytest
import torch

from legato.contract.talker import Finish, TalkRequest
from legato.engine.head import Prefix
from legato.engine.native import passes
from legato.engine.native.kv_pool import KvPool
from legato.errors import ConfigurationError, InvalidRequestError, SynthesisError
from legato.nn.backbone import KvShape
from legato.nn.llama import LlamaStack
from tests.engine.toy import POISON, assert_same, mixed_requests, request, toy_talker
from tests.support.graphs import TapeRecorder, imitated_graphs
from tests.support.talking import talk, talk_alone


@pytest.fixture(scope="module")
def talker():
    return toy_talker()


@pytest.fixture(scope="module")
def solo(talker):
    return [talk_alone(talker, one) for one in mixed_requests()]


def test_streams_that_join_pause_and_leave_equal_their_solo_runs(talker, solo):
    together = talk(
        talker, mixed_requests(), stagger=2, sits_out=lambda number, step: (number + step) % 5 == 0
    )
    for (frames, finish), expected in zip(together, solo, strict=True):
        assert (len(frames), finish) == (24, Finish.CAPPED)
        assert_same(frames, expected)
    assert talker.memory().used_bytes == 0


@pytest.fixture(scope="module")
def graphed():
    """As on a GPU: padded to its graphs, and reading its results when a call ends."""
    with imitated_graphs():
        return toy_talker(max_num_seqs=4, max_num_batched_tokens=100)


@pytest.mark.parametrize(("credit", "pause"), [(1, 1000), (2, 3), (7, 3), (50, 1000)])
def test_padded_graphs_equal_eager_and_capture_nothing(graphed, solo, credit, pause):
    with patch.object(TapeRecorder, "record", side_effect=AssertionError("captured after ready")):
        together = talk(
            graphed,
            mixed_requests(),
            stagger=1,
            credit=credit,
            sits_out=lambda n, step: (n + step) % pause == 2,
        )
    for (frames, finish), expected in zip(together, solo, strict=True):
        assert finish is Finish.CAPPED
        assert_same(frames, expected)
    assert graphed.memory().used_bytes == 0


def test_a_row_longer_than_any_graph_runs_without_one(solo):
    with imitated_graphs(), patch.object(passes, "_LENGTHS_GATHERED", (256,)):
        talker = toy_talker(max_num_seqs=1, max_num_batched_tokens=64)
    with patch.object(TapeRecorder, "record", side_effect=AssertionError("captured after ready")):
        [(frames, _)] = talk(talker, mixed_requests()[4:5], credit=2)
    assert_same(frames, solo[4])


def test_each_row_gets_its_own_number_of_frames_from_a_shrinking_batch_and_one_fetch(graphed, solo):
    runner, numbers = graphed.engine.runner, {0: 5, 1: 1, 5: 3}
    slots = [graphed.open(graphed.prompt(mixed_requests()[number])) for number in numbers]
    with (
        patch.object(runner, "decode", wraps=runner.decode) as decode,
        patch.object(runner.state, "fetch", wraps=runner.state.fetch) as fetch,
    ):
        results = graphed.step(list(zip(slots, numbers.values(), strict=True)))
    assert [len(call.args[0]) for call in decode.call_args_list] == [3, 2, 2, 1, 1]
    assert fetch.call_count == 1
    for slot, spoken, (number, count) in zip(slots, results, numbers.items(), strict=True):
        assert_same(spoken.frames, solo[number][:count])
        graphed.close(slot)


def test_a_row_that_stops_in_mid_call_harms_neither_neighbour_nor_successor(graphed, solo):
    stopping = replace(mixed_requests()[1], params={"stop_at": 5})
    (stopped, finish), (neighbour, _) = talk(graphed, [stopping, mixed_requests()[5]], credit=50)
    assert finish is Finish.STOPPED
    assert_same(stopped, solo[1][:5])
    assert_same(neighbour, solo[5])
    assert_same(talk_alone(graphed, mixed_requests()[2]), solo[2])


def test_frames_before_an_overflow_in_mid_call_are_delivered_first(solo):
    talker = toy_talker()
    talker.engine.runner.queues_steps = True
    talker.engine.head.positions.weight[2] = torch.nan  # the input that follows frame 2
    slot = talker.open(talker.prompt(mixed_requests()[5]))
    [spoken] = talker.step([(slot, 8)])
    assert_same(spoken.frames, solo[5][:3])
    assert spoken.finish is None
    assert isinstance(talker.step([(slot, 8)])[0], SynthesisError)


def test_a_cpu_makes_no_step_after_a_stop(talker):
    with patch.object(talker.engine.runner, "decode", wraps=talker.engine.runner.decode) as decode:
        talk(talker, [request(4, params={"stop_at": 5})], credit=50)
    assert decode.call_count == 6


def test_newcomers_share_one_prefill_and_speak_in_the_same_step(talker, monkeypatch):
    requests = [request(length, 1, seed) for seed, length in enumerate((2, 16, 17, 18, 33, 5, 40, 9))]
    expected = [talk_alone(talker, one) for one in requests]
    shapes, forward = [], LlamaStack.forward
    monkeypatch.setattr(
        LlamaStack, "forward", lambda self, x, *rest: shapes.append(x.shape[:2]) or forward(self, x, *rest)
    )
    for (frames, _), alone in zip(talk(talker, requests), expected, strict=True):
        assert_same(frames, alone)
    assert shapes == [(12, 16), (8, 1)]


@pytest.mark.parametrize("made", [0, 1, 2, 23])
def test_a_resumed_stream_continues_exactly(solo, made):
    talker = toy_talker(max_num_batched_tokens=10)
    for number in (0, 2):
        rest = talk_alone(talker, replace(mixed_requests()[number], resume=solo[number][:made]))
        assert_same(rest, solo[number][made:])


def test_a_stream_resumed_at_its_cap_ends_at_once(talker, solo):
    [(frames, finish)] = talk(talker, [replace(mixed_requests()[1], resume=solo[1])])
    assert (len(frames), finish) == (0, Finish.CAPPED)


def test_the_seed_changes_the_frames(talker):
    first, second = (talk_alone(talker, TalkRequest("same text", seed, max_frames=20)) for seed in (1, 2))
    assert (first.tokens != second.tokens).any()


@pytest.mark.parametrize(("keeps", "length"), [(False, 5), (True, 6)])
def test_the_head_decides_whether_the_stopping_frame_is_audio(keeps, length):
    talker = toy_talker()
    talker.engine.head.keeps_last_frame = keeps
    [(frames, finish)] = talk(talker, [request(4, frames=6, params={"stop_at": 5})])
    assert (len(frames), finish) == (length, Finish.STOPPED)


@pytest.mark.parametrize(
    ("settings", "length"), [({"sampling": {"max_tokens": 3}}, 3), ({"max_model_len": 14}, 5)]
)
def test_the_deploy_files_caps_are_flagged(settings, length):
    [(frames, finish)] = talk(toy_talker(**settings), [request(10)])
    assert (len(frames), finish) == (length, Finish.CAPPED)


def test_a_prompt_longer_than_the_model_is_refused_by_name(talker):
    with pytest.raises(InvalidRequestError, match="601 positions"):
        talker.prompt(request(601))


def test_a_long_prefill_is_sliced_and_its_neighbour_gets_a_frame_every_step(talker):
    speaking, starting = (talker.open(talker.prompt(request(length))) for length in (1, 500))
    counts = [
        [len(spoken.frames) for spoken in talker.step([(starting, 1), (speaking, 1)])] for _ in range(8)
    ]
    assert counts == [[0, 1]] * 7 + [[1, 1]]
    talker.close(speaking)
    talker.close(starting)


def test_a_shared_prefix_is_prefilled_once_and_changes_nothing(solo):
    talker = toy_talker(max_num_batched_tokens=50)
    shared = replace(mixed_requests()[3], params={"prefix": Prefix("voice", 270)})
    assert_same(talk_alone(talker, shared), solo[3])
    again = talker.open(talker.prompt(shared))
    assert_same(talker.step([(again, 1)])[0].frames, solo[3][:1])


def test_a_cache_that_the_device_cannot_hold_fails_at_start():
    with (
        patch.object(torch, "empty", side_effect=torch.OutOfMemoryError),
        pytest.raises(ConfigurationError, match="lower gpu_memory_utilization"),
    ):
        KvPool(KvShape(1, 1, 8), torch.float32, torch.device("cpu"), 1 << 30)


def test_auto_rows_on_a_cpu_are_few_and_a_files_own_number_is_kept():
    assert toy_talker(auto_max_num_seqs=True, max_num_seqs=512).max_rows == 8
    assert toy_talker(max_num_seqs=20).max_rows == 20


def test_an_overflow_fails_one_stream_and_reaches_neither_neighbour_nor_successor(solo):
    talker = toy_talker()
    bad, good = (
        talker.open(talker.prompt(one)) for one in (TalkRequest(POISON * 60, 0), mixed_requests()[0])
    )
    failed, spoken = talker.step([(bad, 1), (good, 1)])
    assert isinstance(failed, SynthesisError)
    assert_same(spoken.frames, solo[0][:1])
    talker.close(bad)
    assert_same(talk_alone(talker, mixed_requests()[5]), solo[5])


def test_no_decode_step_has_more_rows_than_max_num_seqs(monkeypatch):
    rows, forward = [], LlamaStack.forward
    monkeypatch.setattr(
        LlamaStack, "forward", lambda self, x, *rest: rows.append(len(x)) or forward(self, x, *rest)
    )
    talk(toy_talker(max_num_seqs=2), [request(1, 2, seed) for seed in range(5)])
    assert max(rows) == 2


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"tensor_parallel_size": 2}, "engine: vllm"),
        ({"engine": "vllm"}, "engine: native"),
        ({"kv_cache_memory_bytes": 100}, "kv_cache_memory_bytes"),
        ({"memory_fraction": 1e-9}, "gpu_memory_utilization"),
    ],
)
def test_impossible_settings_fail_at_start_and_say_what_to_do(settings, advice):
    with pytest.raises(ConfigurationError, match=advice):
        toy_talker(**settings)
