import threading

import numpy as np
import pytest
import torch

from legato.nn.graphs import Graphed
from legato.nn.ladders import doublings, ladder, rung
from tests.engine.toy import assert_same, mixed_requests, toy_talker
from tests.support.graphs import imitated_graphs
from tests.support.talking import talk, talk_alone

CPU = torch.device("cpu")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda":
        yield torch.device("cuda", 0)
    else:
        with imitated_graphs():
            yield CPU


def test_ladders():
    assert ladder(1) == (1,)
    assert ladder(6) == (1, 2, 4, 6)
    assert ladder(32) == (1, 2, 4, 8, 16, 24, 32)
    assert ladder(200)[-8:] == (64, 80, 96, 112, 128, 160, 192, 200)
    assert doublings(64, 300) == (64, 128, 256, 300)
    assert [rung(ladder(32), size) for size in (1, 3, 8, 9, 32)] == [1, 4, 8, 16, 32]


def test_each_call_has_its_side_effects_once(device):
    total = torch.zeros((), device=device)
    add = Graphed(lambda x: total.add_(x.sum()) * 2, device)
    assert [add(torch.ones(size)).item() for size in (1, 1, 3, 1, 3)] == [2, 4, 10, 12, 18]


def test_a_graph_keeps_the_tensor_that_it_saw(device):
    first = torch.tensor(1.0, device=device)
    held = [first]
    scale = Graphed(lambda x: x * held[0], device)
    scale(torch.ones(()))
    held[0] = torch.tensor(5.0, device=device)
    assert scale(torch.ones(())).item() == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * x.sum().item(),
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x[x > 0],
        lambda x: x + torch.tensor([1.0]),
    ],
)
def test_the_imitation_refuses_what_a_capture_would(function):
    with imitated_graphs(), pytest.raises(RuntimeError, match="cannot be captured"):
        Graphed(function, CPU)(torch.ones(2))


@pytest.mark.gpu
def test_cuda_graphs_equal_eager_while_another_thread_allocates():
    eager = toy_talker(device="cuda:0", dtype="float32", enforce_eager=True)
    expected = [talk_alone(eager, one) for one in mixed_requests()]
    graphed = toy_talker(device="cuda:0", dtype="float32", max_num_seqs=4)
    done, failures = threading.Event(), []

    def prepare_voices():
        try:
            while not done.is_set():
                torch.ones(np.random.default_rng().integers(1, 1 << 22), device="cuda:0").sum().item()
        except RuntimeError as error:
            failures.append(error)

    worker = threading.Thread(target=prepare_voices)
    worker.start()
    try:
        together = talk(graphed, mixed_requests(), stagger=1, credit=50)
    finally:
        done.set()
        worker.join()
    assert not failures
    for (frames, _), alone in zip(together, expected, strict=True):
        assert_same(frames, alone)


@pytest.mark.gpu
def test_bfloat16_stays_finite():
    for frames, _ in talk(toy_talker(device="cuda:0", dtype="bfloat16"), mixed_requests(), stagger=1):
        assert len(frames) == 24
        assert np.isfinite(frames.latents).all()
