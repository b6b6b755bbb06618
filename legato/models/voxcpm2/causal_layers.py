"""The AudioVAE's layers: causal, streaming, and laid out as [rows, time, channels].

With channels last, every convolution but the depthwise ones is one matrix product.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from legato.nn.carry import Carry, Tail
from legato.nn.kernels.snake import DepthwiseSnake, Snake, depthwise
from legato.nn.weights import Weights

KERNEL = 7
DILATIONS = (1, 3, 9)


class Layer(nn.Module):
    """A layer that takes a slice of a signal, with the state that the last slice left."""

    state_size = 0
    """Values that the layer keeps for each segment."""


class Chain(Layer):
    """Layers that run one after another."""

    def __init__(self, layers: Iterable[Layer]) -> None:
        super().__init__()
        members = list(layers)
        self.layers = nn.ModuleList(members)
        self.state_size = sum(layer.state_size for layer in members)

    def forward(self, x: Tensor, carry: Carry) -> Tensor:
        for layer in self.layers:
            x = layer(x, carry)
        return x


class Affine(Layer):
    """A scale and a shift for each channel."""

    def __init__(self, scale: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.scale, self.bias = nn.Buffer(scale), nn.Buffer(bias)

    def forward(self, x: Tensor, carry: Carry) -> Tensor:
        return torch.addcmul(self.bias, x, self.scale)


class SnakeWeights(nn.Module):
    def __init__(self, weights: Weights, channels: int) -> None:
        super().__init__()
        self.frequency = nn.Buffer(weights.take("alpha", (1, channels, 1)).flatten().float())
        self.gain = nn.Buffer(1 / (self.frequency + 1e-9))


class Activation(SnakeWeights):
    """The Snake before a convolution, whose tail it keeps."""

    def __init__(self, weights: Weights, channels: int) -> None:
        super().__init__(weights, channels)
        self.snake = Snake(channels)

    def forward(self, x: Tensor, tail: Tail, update: Tensor | None = None) -> tuple[Tensor, Tensor]:
        return self.snake(x, self.frequency, self.gain, tail, update)


class Depthwise(Layer):
    """A causal convolution of each channel on its own."""

    def __init__(self, weights: Weights, channels: int, dilation: int = 1) -> None:
        super().__init__()
        self.taps = nn.Buffer(weights.take("weight", (channels, 1, KERNEL))[:, 0].T.float().contiguous())
        self.bias = nn.Buffer(weights.take("bias", (channels,)).float())
        self.dilation = dilation
        self.reach = (KERNEL - 1) * dilation
        self.state_size = self.reach * channels

    def forward(self, x: Tensor, carry: Carry) -> Tensor:
        return depthwise(carry.extend(x, self.reach), self.taps, self.bias, self.dilation)


class Window(Layer):
    """A linear map from the last `kernel` inputs, every `stride` steps, to `spread` steps of output."""

    def __init__(
        self, weight: Tensor, bias: Tensor, activation: Activation | None, stride: int = 1, spread: int = 1
    ) -> None:
        super().__init__()
        outputs, self._kernel, channels = weight.shape
        self._stride, self._spread = stride, spread
        self.state_size = (self._kernel - stride) * channels
        self.activation = activation
        self.linear = nn.Linear(self._kernel * channels, outputs, device="meta")
        self.linear.weight = nn.Parameter(weight.flatten(1).float(), requires_grad=False)
        self.linear.bias = nn.Parameter(bias.float(), requires_grad=False)

    def forward(self, x: Tensor, carry: Carry) -> Tensor:
        if self.state_size:
            tail = carry.tail(x, self._kernel - self._stride)
            extended = tail.extend(x) if self.activation is None else self.activation(x, tail)[1]
            x = extended.unfold(1, self._kernel, self._stride).transpose(2, 3).flatten(2)
        y: Tensor = self.linear(x.contiguous())
        return y.view(len(y), -1, y.shape[2] // self._spread)


def convolution(
    weights: Weights, inputs: int, outputs: int, kernel: int, stride: int = 1, after: Activation | None = None
) -> Window:
    weight = weights.take("weight", (outputs, inputs, kernel))
    return Window(weight.transpose(1, 2), weights.take("bias", (outputs,)), after, stride)


def upsampling(weights: Weights, inputs: int, outputs: int, stride: int, after: Activation) -> Window:
    """A transposed convolution whose kernel is two strides long.

    Each stride of output is the kernel's first half on this input plus its second half on the one before.
    """
    halves = weights.take("weight", (inputs, outputs, 2 * stride)).unflatten(2, (2, stride)).flip(2)
    weight = halves.permute(3, 1, 2, 0).flatten(0, 1)  # [stride * outputs, 2, inputs]
    return Window(weight, weights.take("bias", (outputs,)).repeat(stride), after, spread=stride)


class ResidualUnit(nn.Module):
    def __init__(self, weights: Weights, channels: int, dilation: int) -> None:
        super().__init__()
        self.first = Activation(weights.under("block.0."), channels)
        self.depthwise = Depthwise(weights.under("block.1."), channels, dilation)
        self.second = SnakeWeights(weights.under("block.2."), channels)
        self.depthwise_snake = DepthwiseSnake(channels, KERNEL)
        self.mix = convolution(weights.under("block.3."), channels, channels, kernel=1)

    def forward(self, x: Tensor, update: Tensor | None, carry: Carry) -> tuple[Tensor, Tensor]:
        """Its input is `x + update`, and its output is the sum of its results, which the next unit adds."""
        conv, second = self.depthwise, self.second
        x, hidden = self.first(x, carry.tail(x, conv.reach), update)
        hidden = self.depthwise_snake(
            hidden, conv.taps, conv.bias, second.frequency, second.gain, conv.dilation
        )
        return x, self.mix(hidden, carry)


class ResidualUnits(Layer):
    """A residual unit for each dilation, numbered from `first` in `weights`."""

    def __init__(self, weights: Weights, first: int, channels: int) -> None:
        super().__init__()
        units = [
            ResidualUnit(weights.under(f"{number}."), channels, dilation)
            for number, dilation in enumerate(DILATIONS, start=first)
        ]
        self.units = nn.ModuleList(units)
        self.state_size = sum(unit.depthwise.state_size for unit in units)

    def forward(self, x: Tensor, carry: Carry) -> Tensor:
        update: Tensor | None = None
        for unit in self.units:
            x, update = unit(x, update, carry)
        return x if update is None else update.add_(x)
