"""How the kernels for signals [rows, steps, channels] share out their work.

A thread takes an *item*: a few adjacent channels, which it loads at once. The number of items in a step is a
run-time argument, so one compiled kernel serves every width.
"""

import math

from torch import Tensor

from legato.nn.kernels.launch import power_of_two

_WIDEST_ITEM = 4


def item_width(channels: int) -> int:
    return math.gcd(channels, _WIDEST_ITEM)


def items_per_program(signal: Tensor, items: int, on_a_gpu: int) -> int:
    """The interpreter's time goes by the number of programs, so it gets two."""
    return min(max(1, power_of_two(items) // 2), 1 << 16) if signal.is_cpu else on_a_gpu
