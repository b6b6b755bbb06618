"""Random numbers that are a pure function of a seed and a position.

There is no generator state, so a segment draws the same numbers in any batch, in any slicing and on any
replica. Only elementwise tensor operations are used: nothing waits for the host, and a CUDA graph can hold
a draw. The hash is SplitMix64's two multiplying rounds, on int64 arithmetic that wraps. Its closing shift
is left out: that alters only low bits, which are either mixed again or dropped.
"""

import math

import torch
from torch import Tensor

_BITS = 23  # so that a count plus one half is exact in float32


def _signed(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63


_GOLDEN = _signed(0x9E3779B97F4A7C15)
_ROUNDS = ((30, _signed(0xBF58476D1CE4E5B9)), (27, _signed(0x94D049BB133111EB)))


def uniform(seeds: Tensor, positions: Tensor, width: int, salt: int = 0) -> Tensor:
    """Float32 `[..., width]`, strictly between 0 and 1, from int64 seeds and positions that broadcast.

    `salt` separates the uses of one seed. A wider draw begins with the narrower one.
    """
    key = _mix(_mix(seeds + _signed((salt + 1) * _GOLDEN)) + positions * _GOLDEN)
    columns = torch.arange(1, width + 1, device=key.device) * _GOLDEN
    counts = _shift_right(_mix(key.unsqueeze(-1) + columns), 64 - _BITS)
    return counts.float().add_(0.5).mul_(2.0**-_BITS)


def normal(seeds: Tensor, positions: Tensor, width: int, salt: int = 0) -> Tensor:
    """Standard normal draws, shaped and indexed as `uniform`'s."""
    return to_normal(uniform(seeds, positions, width, salt))


def to_normal(draws: Tensor) -> Tensor:
    """Turns uniform draws into normal ones, in place."""
    return draws.mul_(2).sub_(1).erfinv_().mul_(math.sqrt(2))


def _mix(value: Tensor) -> Tensor:
    for shift, factor in _ROUNDS:
        value = _shift_right(value, shift).bitwise_xor_(value).mul_(factor)
    return value


def _shift_right(value: Tensor, bits: int) -> Tensor:
    """A logical shift: torch's own keeps the sign."""
    return (value >> bits).bitwise_and_((1 << (64 - bits)) - 1)
