"""A causal layer gives the same output however its signal is cut, padded or batched."""

import pytest
import torch

from legato.nn.carry import Carry
from legato.nn.convolution import Conv
from legato.nn.state_pool import StatePool, StateRow

RATE = 3


@pytest.fixture(scope="module")
def layers():
    torch.manual_seed(0)
    return Conv(2, 2 * RATE, 4, dilation=2).requires_grad_(False), Conv(2, 1, 7).requires_grad_(False)


def blank(layers):
    return torch.zeros(1, sum(conv.reach * conv.in_channels for conv in layers))


def run(layers, x, carry):
    """The second layer runs at `RATE` steps a frame."""
    first, second = layers
    hidden = first(carry.extend(x, first.reach)).reshape(len(x), -1, 2)
    return second(carry.extend(hidden, second.reach))


def whole(layers, signal):
    return run(layers, signal[None], Carry(blank(layers)))[0]


@pytest.mark.parametrize("chunk", [1, 4, 15])
def test_chunked_equals_whole(layers, chunk):
    signal, state, parts = torch.randn(20, 2), blank(layers), []
    for part in signal.split(chunk):
        carry = Carry(state)
        parts.append(run(layers, part[None], carry)[0])
        state = carry.next_state
    torch.testing.assert_close(torch.cat(parts), whole(layers, signal))


def test_pooled_streams_of_any_age_share_a_padded_batch_and_reuse_each_other_s_rows(layers):
    pool, width = StatePool([blank(layers)], capacity=2), 5
    for sizes in ([5, 1], [2, 4]):
        rows = [pool.take(), pool.take()]
        assert not pool.available
        signals, parts = [torch.randn(4 * size, 2) for size in sizes], [[], []]
        for step in range(4):
            x = torch.full((3, width, 2), 1e3)
            for row, size in enumerate(sizes):
                x[row, :size] = signals[row].split(size)[step]
            sources, targets = torch.tensor([row.advance() for row in (*rows, StateRow())]).T
            carry = Carry(*pool.read(sources), torch.tensor([*sizes, width]), width)
            output = run(layers, x, carry)
            pool.write(targets, [carry.next_state])
            for row, size in enumerate(sizes):
                parts[row].append(output[row, : RATE * size])
        for row, signal, heard in zip(rows, signals, parts, strict=True):
            torch.testing.assert_close(torch.cat(heard), whole(layers, signal), atol=1e-4, rtol=0)
            pool.give_back(row)
