"""What the pretend device counts, against figures worked out by hand."""

import pytest
import torch
from torch.nn import functional

from benchmarks.pretend import pretend_cuda
from legato.nn.graphs import Graphed
from legato.nn.kernels.paged_attention import PagedAttention, PageTable

CUDA = torch.device("cuda", 0)


def half(*shape):
    return torch.empty(shape, dtype=torch.bfloat16, device=CUDA)


def ids(count):
    return torch.empty(count, dtype=torch.int64, device=CUDA)


CASES = {
    "views": (lambda: half(4, 8).T[1:].unsqueeze(0).to(torch.bfloat16), (0, 0, 0)),
    "a reshape that copies": (lambda: half(4, 8).T.reshape(-1), (1, 0, 2 * 64)),
    "a broadcast is read once": (lambda: half(4, 8) + half(8).expand(4, 8), (1, 0, 2 * (32 + 8 + 32))),
    "linear": (lambda: functional.linear(half(2, 3, 8), half(5, 8), half(5)), (1, 480, 2 * (48 + 45 + 30))),
    "norm": (lambda: functional.rms_norm(half(4, 8), (8,), half(8)), (1, 0, 2 * (32 + 8 + 32))),
    "attention": (
        lambda: functional.scaled_dot_product_attention(half(1, 2, 3, 8), *[half(1, 2, 5, 8)] * 2),
        (1, 4 * 2 * 3 * 5 * 8, 2 * (48 + 160 + 48)),
    ),
    "a convolution and its bias": (
        lambda: functional.conv1d(half(1, 4, 10), half(6, 4, 3), half(6)),
        (2, 2 * 48 * 12, 2 * (40 + 72 + 6 + 48) + 2 * 2 * 48),
    ),
    "a gather reads only its rows": (lambda: half(100, 8).index_select(0, ids(3)), (1, 0, 48 + 24 + 48)),
    "a scatter writes only its rows": (
        lambda: half(100, 8).index_copy_(0, ids(3), half(3, 8)),
        (1, 0, 48 + 24 + 48),
    ),
    "idle experts are not read": (
        lambda: functional.grouped_mm(half(2, 8), half(64, 8, 16), offs=ids(64).view(torch.int32)[:64]),
        (1, 2 * 2 * 8 * 16, 2 * (16 + 2 * 128 + 32) + 256),
    ),
}


@pytest.mark.parametrize(("work", "expected"), CASES.values(), ids=CASES)
def test_kernels_flops_and_bytes(work, expected):
    with pretend_cuda() as device, torch.inference_mode():
        for _ in range(2):  # the second time is from memory
            with device.trace() as trace:
                work()
            assert (trace.totals.kernels, trace.totals.flops, trace.totals.nbytes) == expected


def test_a_replay_reads_as_much_of_the_cache_as_its_new_lengths_say():
    attention = PagedAttention(heads=4, kv_heads=2, head_size=16, page_size=32, causal=True)
    with pretend_cuda() as device, torch.inference_mode():
        q, (keys, values), pages = half(2, 1, 4, 16), half(2, 9, 32, 2, 16), ids(8).view(2, 4)
        step = Graphed(lambda last: attention.triton_form(q, keys, values, PageTable(pages, last + 1)), CUDA)
        step(torch.tensor([0, 0]))
        moved = []
        for positions in ([9, 29], [109, 29]):
            with device.trace() as trace:
                step(torch.tensor(positions))
            moved.append(trace.totals.nbytes)
    assert moved[1] - moved[0] == 100 * 2 * (2 * 16) * 2


def test_events_give_the_modelled_time():
    with pretend_cuda(), torch.inference_mode():
        start, end = torch.cuda.Event(), torch.cuda.Event()
        square = half(10_000, 10_000)
        start.record()
        square @ square
        end.record()
    assert start.elapsed_time(end) == pytest.approx(1000 * (2e12 / 600e12 + 3e-6))
