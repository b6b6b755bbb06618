"""Snake, `x + gain * sin(frequency * x) ** 2`, together with what surrounds it in a causal vocoder.

Signals are [rows, steps, channels], and `frequency`, `gain` and `bias` are [channels].
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from legato.nn.carry import Tail
from legato.nn.convolution import as_picture, as_signal
from legato.nn.kernels.launch import Cost, blocks, launch, nbytes
from legato.nn.kernels.op import Draw, Op
from legato.nn.kernels.signals import item_width, items_per_program

SNAKE_FLOPS = 20
_ITEMS_PER_PROGRAM = 256
_EXAMPLE_VALUES = 1 << 17


def snake(x: Tensor, frequency: Tensor, gain: Tensor) -> Tensor:
    return torch.addcmul(x, (x * frequency).sin_().square_(), gain)


class Snake(Op):
    """Gives `total = x + update + bias`, and its Snake after the steps of `tail`, which it renews.

    `update` is a residual branch, and `bias` that of the convolution before. Without an `update` nobody needs
    the total, and `x` comes back in its place.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels

    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        for rows in (1, 8):
            x, update = draw(2, rows, _EXAMPLE_VALUES // self.channels, self.channels)
            tail = Tail(*draw(2, rows, 18, self.channels))
            yield x, draw(self.channels), draw(self.channels), tail, update

    def torch_form(
        self,
        x: Tensor,
        frequency: Tensor,
        gain: Tensor,
        tail: Tail,
        update: Tensor | None = None,
        bias: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        total = x if update is None else x + update
        if bias is not None:
            total = total + bias
        return x if update is None else total, tail.extend(snake(total, frequency, gain))

    def triton_form(
        self,
        x: Tensor,
        frequency: Tensor,
        gain: Tensor,
        tail: Tail,
        update: Tensor | None = None,
        bias: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        rows, length, channels = x.shape
        x = x.contiguous()
        total = None if update is None else torch.empty_like(x)
        extended = x.new_empty(rows, tail.reach + length, channels)
        width = item_width(channels)
        items = (tail.reach + length) * channels // width
        block = items_per_program(x, items, _ITEMS_PER_PROGRAM)
        moved = nbytes(x, update, bias, frequency, gain, tail.before, tail.after, tail.steps, total, extended)
        launch(
            "snake.snake_after_tail",
            (blocks(items, block), rows),
            Cost(moved, flops=SNAKE_FLOPS * x.numel()),
            x=x,
            update=None if update is None else update.contiguous(),
            bias=bias,
            frequency=frequency,
            gain=gain,
            before=tail.before,
            after=tail.after,
            steps=tail.steps,
            total=total,
            extended=extended,
            length=length,
            reach=tail.reach,
            items_per_step=channels // width,
            tail_stride=tail.before.stride(0),
            WIDTH=width,
            BLOCK=block,
        )
        return x if total is None else total, extended


class DepthwiseSnake(Op):
    """An unpadded convolution of each channel by its own `taps` [kernel, channels], then Snake."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__()
        self.channels, self.kernel = channels, kernel

    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        for rows in (1, 8):
            x = draw(rows, _EXAMPLE_VALUES // self.channels, self.channels)
            yield x, draw(self.kernel, self.channels) / 4, *(draw(self.channels) for _ in range(3)), 3

    def torch_form(
        self, x: Tensor, taps: Tensor, bias: Tensor, frequency: Tensor, gain: Tensor, dilation: int
    ) -> Tensor:
        return snake(depthwise(x, taps, bias, dilation), frequency, gain)

    def triton_form(
        self, x: Tensor, taps: Tensor, bias: Tensor, frequency: Tensor, gain: Tensor, dilation: int
    ) -> Tensor:
        rows, length, channels = x.shape
        activated = x.new_empty(rows, length - (self.kernel - 1) * dilation, channels)
        width = item_width(channels)
        items = activated.shape[1] * channels // width
        block = items_per_program(x, items, _ITEMS_PER_PROGRAM)
        flops = (2 * self.kernel + SNAKE_FLOPS) * activated.numel()
        launch(
            "snake.depthwise_snake",
            (blocks(items, block), rows),
            Cost(nbytes(x, taps, bias, frequency, gain, activated), flops),
            x=x.contiguous(),
            taps=taps,
            bias=bias,
            frequency=frequency,
            gain=gain,
            activated=activated,
            length=activated.shape[1],
            dilation=dilation,
            items_per_step=channels // width,
            KERNEL=self.kernel,
            WIDTH=width,
            BLOCK=block,
        )
        return activated


def depthwise(x: Tensor, taps: Tensor, bias: Tensor, dilation: int = 1) -> Tensor:
    weight = taps.T[:, None, None]
    return as_signal(torch.conv2d(as_picture(x), weight, bias, dilation=(1, dilation), groups=len(bias)))
