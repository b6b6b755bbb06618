from dataclasses import replace

import pytest
import torch

from legato.contract.talker import Finish, TalkRequest
from legato.engine.head import Prefix
from legato.errors import ConfigurationError, InvalidRequestError, OverloadedError, SynthesisError
from legato.nn.llama import LlamaStack
from tests.engine.toy import CONFIG, POISON, assert_same, mixed_requests, request, toy_talker
from tests.support.graphs import imitated_graphs
from tests.support.talking import talk, talk_alone

POSITION_BYTES = 2 * CONFIG.layers * CONFIG.kv_heads * CONFIG.head_size * 4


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


def test_padded_graphs_equal_eager_while_the_pool_grows_under_them(solo):
    with imitated_graphs():
        graphed = toy_talker(max_num_seqs=4, max_num_batched_tokens=100)
        pool = graphed.engine.runner._pool
        first_size = len(pool.layers[0])
        idle = []

        def crowd(number, step):
            if number == 0 and step in (5, 15):
                idle.extend(graphed.open(graphed.prompt(request(100, 400))) for _ in range(8))
            return False

        together = talk(graphed, mixed_requests(), stagger=1, sits_out=crowd)
    assert len(pool.layers[0]) > first_size
    for (frames, _), expected in zip(together, solo, strict=True):
        assert_same(frames, expected)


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


def test_a_full_cache_refuses_newcomers_and_spares_those_running(solo):
    talker = toy_talker(kv_cache_memory_bytes=128 * POSITION_BYTES)
    prompt = talker.prompt(mixed_requests()[1])
    running, other = talker.open(prompt), talker.open(prompt)
    with pytest.raises(OverloadedError):
        talker.open(prompt)
    assert talker.memory().used_bytes == talker.memory().limit_bytes == 128 * POSITION_BYTES

    talker.close(other)
    assert_same(talk_alone(talker, mixed_requests()[1]), solo[1])
    assert_same(talker.step([(running, 1)])[0].frames, solo[1][:1])


def test_a_device_out_of_memory_refuses_the_newcomer_and_keeps_the_cache(solo, monkeypatch):
    talker = toy_talker()
    running = talker.open(talker.prompt(mixed_requests()[1]))
    talker.step([(running, 1)])
    allocate, allowed = torch.Tensor.new_zeros, iter([True, False])

    def scarce(tensor, *shape):
        if not next(allowed):
            raise torch.OutOfMemoryError
        return allocate(tensor, *shape)

    with monkeypatch.context() as patch, pytest.raises(OverloadedError):
        patch.setattr(torch.Tensor, "new_zeros", scarce)
        talker.open(talker.prompt(request(300)))
    assert_same(talk_alone(talker, mixed_requests()[3]), solo[3])
    assert_same(talker.step([(running, 1)])[0].frames, solo[1][1:2])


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


def test_no_pass_has_more_rows_than_max_num_seqs(monkeypatch):
    rows, forward = [], LlamaStack.forward
    monkeypatch.setattr(
        LlamaStack, "forward", lambda self, x, *rest: rows.append(len(x)) or forward(self, x, *rest)
    )
    talk(toy_talker(max_num_seqs=2), [request(3, 2, seed) for seed in range(5)])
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
