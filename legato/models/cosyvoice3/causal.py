"""The vocoder's causal residual blocks. Signals are `[rows, time, channels]`."""

import torch
from torch import Tensor, nn

from legato.nn.carry import Carry, Tail
from legato.nn.convolution import Conv
from legato.nn.kernels.snake import Snake


class CausalConv(Conv):
    """A causal convolution, whose last `reach` inputs are carried from one slice to the next."""

    def carried(self, x: Tensor, carry: Carry) -> Tensor:
        return self(carry.extend(x, self.reach))


class Activation(nn.Module):
    """The Snake activation, with learned frequencies."""

    alpha: Tensor
    inverse: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("alpha", torch.empty(channels))
        self.register_buffer("inverse", torch.empty(channels))
        self.snake = Snake(channels)

    def forward(
        self, x: Tensor, tail: Tail, update: Tensor | None, bias: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        return self.snake(x, self.alpha, self.inverse, tail, update, bias)


class Residual(nn.Module):
    def __init__(self, channels: int, kernel: int, dilation: int) -> None:
        super().__init__()
        self.activations1, self.activations2 = Activation(channels), Activation(channels)
        self.convs1 = CausalConv(channels, channels, kernel, dilation=dilation)
        self.convs2 = CausalConv(channels, channels, kernel)

    def forward(
        self, x: Tensor, update: Tensor | None, bias: Tensor | None, carry: Carry
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Its input is `x + update + bias`, and its output is the sum of its results, which the next adds."""
        first, second = self.convs1, self.convs2
        x, hidden = self.activations1(x, carry.tail(x, first.reach), update, bias)
        _, hidden = self.activations2(first.unbiased(hidden), carry.tail(x, second.reach), None, first.bias)
        return x, second.unbiased(hidden), second.bias


class ResBlock(nn.ModuleList):
    """One of HiFT's residual blocks, with three dilations."""

    DILATIONS = (1, 3, 5)

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__(Residual(channels, kernel, dilation) for dilation in self.DILATIONS)

    def forward(self, x: Tensor, carry: Carry) -> Tensor:
        first, *others = self
        x, update, bias = first(x, None, None, carry)
        for residual in others:
            x, update, bias = residual(x, update, bias, carry)
        return update.add_(x).add_(bias)
