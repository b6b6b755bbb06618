"""BigVGAN's activation: Snake at twice the rate, between two low-pass filters that keep it from aliasing."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from legato.nn.convolution import as_picture, as_signal
from legato.nn.kernels.launch import Cost, blocks, launch, nbytes
from legato.nn.kernels.op import Draw, Op
from legato.nn.kernels.signals import item_width, items_per_program
from legato.nn.kernels.snake import SNAKE_FLOPS, snake

REACH = 5
"""Steps on each side that an output depends on, through both filters."""
_TAPS = 12
# A thread slides along this many steps. Longer runs repeat fewer sines, and leave fewer threads.
_RUN = 8
_ITEMS_PER_PROGRAM = 128
_EXAMPLE_VALUES = 1 << 19


@cache
def half_band_taps() -> tuple[float, ...]:
    """A symmetric Kaiser-windowed sinc, whose taps sum to 1."""
    attenuation_db = 2.285 * 5 * math.pi * 1.2 + 7.95
    window = torch.kaiser_window(_TAPS, periodic=False, beta=0.1102 * (attenuation_db - 8.7), device="cpu")
    taps = window * torch.sinc((torch.arange(_TAPS, device="cpu") - 5.5) / 2)
    return tuple((taps / taps.sum()).tolist())


class FilteredSnake(Op):
    """Gives `total = x + update + bias` and its activation, both [rows, steps, channels] like `x`.

    `frequency`, `gain` and `bias` are [channels]. Each row ends after its own `steps` [rows], if those are
    given, and its activation is zero from there on, as a convolution's padding would be. Without an `update`
    nobody needs the total, and `x` comes back in its place. The activation is in `dtype`, by default that
    of `x`, and the arithmetic is never narrower than float32.
    """

    up: Tensor
    down: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels
        # As [2, 7] kernels over a picture whose two rows are the even and the odd samples.
        taps = torch.tensor(half_band_taps(), device="cpu")
        down = torch.stack([functional.pad(taps[1::2], (1, 0)), functional.pad(taps[0::2], (0, 1))])
        self.register_buffer("up", 2 * down.flip(0, 1).repeat(channels, 1, 1, 1), persistent=False)
        self.register_buffer("down", down.repeat(channels, 1, 1, 1), persistent=False)

    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        length = _EXAMPLE_VALUES // self.channels
        for rows in (1, 4):
            x = draw(rows, length, self.channels, dtype=torch.float32)
            update = draw(rows, length, self.channels)
            frequency, gain = (draw(self.channels, dtype=torch.float32) for _ in range(2))
            steps = length - 5 * draw.permutation(rows)
            yield x, frequency, gain, steps, update, draw(self.channels), draw.dtype

    def torch_form(
        self,
        x: Tensor,
        frequency: Tensor,
        gain: Tensor,
        steps: Tensor | None = None,
        update: Tensor | None = None,
        bias: Tensor | None = None,
        dtype: torch.dtype | None = None,
    ) -> tuple[Tensor, Tensor]:
        total = x.to(self.up.dtype)
        for term in (update, bias):
            total = total if term is None else total + term
        if steps is None:
            activated = self._halve(_snake_of_picture(self._double(total), frequency, gain))
        else:
            # Beyond its end, a row repeats its last sample: at the lower rate, and again at the higher.
            last = (steps - 1)[:, None, None].expand(-1, 1, self.channels)
            inside = torch.arange(x.shape[1], device=x.device)[:, None] < steps[:, None, None]
            doubled = _snake_of_picture(
                self._double(total.where(inside, total.gather(1, last))), frequency, gain
            )
            held = doubled[:, :, 1:].gather(3, last.mT[..., None])
            activated = self._halve(doubled.where(as_picture(inside), held)).masked_fill_(~inside, 0)
        return x if update is None else total.to(x.dtype), activated.to(dtype or x.dtype)

    def _double(self, x: Tensor) -> Tensor:
        """To [rows, channels, even and odd, steps]."""
        padded = functional.pad(as_picture(x), (3, 3, 0, 0), mode="replicate")
        return functional.conv2d(padded, self.up, padding=(1, 0), groups=self.channels)

    def _halve(self, doubled: Tensor) -> Tensor:
        padded = functional.pad(doubled, (3, 3, 0, 0), mode="replicate")
        # The doubled signal starts on an even sample and ends on an odd one: those are what both rows repeat.
        padded[:, :, 1, :3] = padded[:, :, 0, :3]
        padded[:, :, 0, -3:] = padded[:, :, 1, -3:]
        return as_signal(functional.conv2d(padded, self.down, groups=self.channels))

    def triton_form(
        self,
        x: Tensor,
        frequency: Tensor,
        gain: Tensor,
        steps: Tensor | None = None,
        update: Tensor | None = None,
        bias: Tensor | None = None,
        dtype: torch.dtype | None = None,
    ) -> tuple[Tensor, Tensor]:
        rows, length, channels = x.shape
        x = x.contiguous()
        total = None if update is None else torch.empty_like(x)
        activated = torch.empty_like(x, dtype=dtype)
        width = item_width(channels)
        items = blocks(length, _RUN) * channels // width
        block = items_per_program(x, items, _ITEMS_PER_PROGRAM)
        flops = 2 * (2 * _TAPS + SNAKE_FLOPS) * x.numel() * (_RUN + REACH) // _RUN
        launch(
            "filtered_snake.filtered_snake",
            (blocks(items, block), rows),
            Cost(nbytes(x, update, bias, frequency, gain, steps, total, activated), flops),
            x=x,
            update=None if update is None else update.contiguous(),
            bias=bias,
            frequency=frequency,
            gain=gain,
            steps=steps,
            total=total,
            activated=activated,
            length=length,
            items_per_step=channels // width,
            **{f"H{index}": tap for index, tap in enumerate(half_band_taps()[: _TAPS // 2])},
            RUN=_RUN,
            WIDTH=width,
            BLOCK=block,
        )
        return x if total is None else total, activated


def _snake_of_picture(doubled: Tensor, frequency: Tensor, gain: Tensor) -> Tensor:
    return snake(doubled, frequency[:, None, None], gain[:, None, None])
